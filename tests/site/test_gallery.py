import re

import pytest

from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import voting
from cytoquorum.annotate.models.items import Flag
from tests.build import make_observer
from tests.questions import GRADE, TUMOUR, answer_all, make_study_of
from tests.site.results import cast, opened, quick_charts, text_of  # noqa: F401

GALLERY = "/studies/pilot/gallery/"


@pytest.fixture
def voted(study):
    """Items 0 to 5 are unanimous, split 4:1, split 3:2, unanimous, tied 1:1, and without a vote."""
    study.items.filter(name__in=["cell_1.png", "cell_3.png"]).update(group="slide A")
    study.items.filter(name="cell_3.png").update(file="")
    cast(study, {"ann": "yynny", "bo": "yynnn", "cy": "yynn", "di": "yyyn", "<ed>": "ynyn"})
    Flag.objects.create(item=study.items.get(name="cell_0.png"), observer=study.observers.first(), note="<b>blurred")
    return study


def numbers(page):
    return "".join(re.findall(r'class="name">cell_(\d)\.png', page))


def test_the_most_disputed_come_first_and_filters_combine(signed_in, voted):
    yes = voted.labels.get(name="yes").pk
    for query, expected in {
        "": "421035",
        "show=unanimous": "03",
        "show=consensus": "03",
        "show=disputed": "421",
        "show=flagged": "0",
        f"label={yes}": "410",
        f"label={yes}&show=split&group=slide+A": "1",
        "group=nowhere": "",
        "search=L_2": "2",
    }.items():
        assert numbers(opened(signed_in, f"{GALLERY}?{query}")) == expected, query


def test_a_card_has_the_votes_the_estimate_and_the_flags(signed_in, voted):
    card = text_of(opened(signed_in, f"{GALLERY}?search=cell_1.png"))
    assert re.search(r"4 × yes 1 × no Disputed Estimate: “yes”, (over )?\d\d% ", card)
    assert "yes : ann, bo, cy and di no : <ed>" in card
    assert "Flag <b>blurred (ann)" in text_of(opened(signed_in, f"{GALLERY}?show=flagged"))
    assert "No image" in opened(signed_in, f"{GALLERY}?search=cell_3.png")
    assert "Estimate:" not in opened(signed_in, f"{GALLERY}?search=cell_5.png")


def test_an_excluded_item_leaves_the_gallery_and_keeps_its_votes(signed_in, voted):
    opened(signed_in, GALLERY)
    details.exclude(item=voted.items.get(name="cell_2.png"), by=None, reason="two cells")
    assert "Put back" in signed_in.get(GALLERY).text  # at once, while the index is still the old one
    assert numbers(opened(signed_in, GALLERY)) == "41035"
    assert numbers(opened(signed_in, f"{GALLERY}?search=L_2")) == "2"
    page = opened(signed_in, f"{GALLERY}?show=excluded")
    assert numbers(
        page
    ) == "2" and "Image excluded, so outside the tally: yes : di and <ed> no : ann, bo and cy" in text_of(page)


@pytest.mark.parametrize("query", ["show=id", "label=x", "search=%00", "label=999999999999999999999", "page=-4"])
def test_odd_filters_break_nothing(signed_in, voted, query):
    opened(signed_in, GALLERY)
    assert signed_in.get(f"{GALLERY}?{query}").status_code in (200, 400)


def test_an_answer_that_a_correction_took_back_is_not_called_cannot_judge(signed_in, coordinator):
    ann = make_observer(make_study_of(coordinator, TUMOUR, GRADE, items=1), "ann")
    [turn] = answer_all(ann, lambda item: {"tumour": "yes", "grade": "low"})
    voting.undo(observer=ann, token=turn.token)
    answer_all(ann, lambda item: {"tumour": "no"})
    page = opened(signed_in, f"{GALLERY}?question=grade")
    assert "No answer" in page and "Cannot judge" not in page

"""Results for several questions, numbers and rounds."""

import re

import pytest

from cytoquorum.analysis.figures.chart import render
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import RoundItem
from cytoquorum.annotate.models.votes import Vote
from cytoquorum.annotate.results.for_the_report import counts_of, findings_of
from cytoquorum.annotate.views.results.dashboard import TABS
from tests.build import make_observer, run_jobs
from tests.questions import PERCENT, TUMOUR, make_study_of
from tests.site.results import opened, quick_charts, text_of  # noqa: F401

# Six targets by four judges, whose ICC(2,1) is 0.29 (Shrout and Fleiss, 1979).
SCORES = {"a": [9, 6, 8, 7, 10, 6], "b": [2, 1, 4, 1, 5, 2], "c": [5, 3, 6, 2, 6, 4], "d": [8, 2, 8, 6, 9, 7]}


def read(study, round=1, shift=0):
    """Everyone gives their score, and says "yes" from 5 up."""
    with changing(study):
        for name, scores in SCORES.items():
            observer, _ = Observer.objects.get_or_create(study=study, name=name)
            for item, score in zip(study.items.order_by("name"), scores, strict=True):
                for question in study.questions.all():
                    label = question.labels.filter(name="yes" if score >= 5 else "no").first()
                    answer = {"label": label} if label else {"value": score + shift}
                    Vote.objects.create(
                        study=study, item=item, observer=observer, question=question.number, round=round, **answer
                    )


@pytest.fixture
def reader_study(coordinator):
    study = make_study_of(coordinator, TUMOUR, PERCENT, planned_votes=4)
    for number, item in enumerate(study.items.order_by("name")):
        columns = {"Slide": f"s{number // 2}", "scanner": "AB"[number % 2]}
        study.items.filter(pk=item.pk).update(group=columns["Slide"], columns=columns)
    read(study)
    again = study.rounds.create(number=2, name="Delphi", planned_votes=4, aid="tallies", washout_days=14)
    RoundItem.objects.bulk_create(RoundItem(round=again, item=item) for item in study.items.all())
    read(study, round=2, shift=1)
    study.refresh_from_db()
    return study


def test_the_findings_cover_every_question_and_round(reader_study):
    findings = findings_of(counts_of(reader_study), by="scanner")
    numbers = findings.summary()["questions"]["ki67"]
    assert numbers["icc_agreement"] == pytest.approx(0.29, abs=0.005) and set(numbers["by"]) == {"A", "B"}
    assert numbers["between_rounds"][0]["difference"] == pytest.approx(0, abs=1e-9)
    assert [(one.design.aid, one.design.washout_days) for one in findings.chapters[2:]] == [
        ("none", None),
        ("tallies", 14),
    ]


def test_the_plate_of_a_number_has_the_closest_images_and_then_the_most_disputed(reader_study):
    chapter = findings_of(counts_of(reader_study)).chapters[2]
    [plate] = next(section.charts for section in chapter.sections if section.name == "plate")
    assert [row[0] for row in plate.rows] == [1, 1, 1, 2, 2, 2] and b"median 6.5" in render(plate)
    assert plate.rows[3][3:] == [6.5, 2, 9]


def shown(client, path):
    text = text_of(opened(client, f"/studies/pilot/{path}"))
    assert not re.search(r"\b(nan|inf)\b|Working out|could not be worked out", text), path
    return text


@pytest.mark.parametrize("answered", [True, False])
def test_every_page_opens_when_a_number_leads(signed_in, coordinator, answered):
    study = make_study_of(coordinator, PERCENT, planned_votes=4)
    read(study) if answered else make_observer(study, "a")
    pages = [f"dashboard/{tab}/" for tab in TABS] + ["people/", "gallery/", "adjudication/"]
    texts = {path: shown(signed_in, path) for path in [*pages, f"observers/{study.observers.get(name='a').pk}/"]}
    assert "Question:" not in texts["dashboard/summary/"] and "Round:" not in texts["dashboard/summary/"]
    if answered:
        assert "Agreement between single observers is poor (ICC 0.29" in texts["dashboard/summary/"]
        assert "Agreement at each cut-off" in texts["dashboard/agreement/"]
        assert "The most disputed images" in texts["dashboard/consensus/"]
        assert "Median 6.5 % From 2 to 9" in texts["gallery/"] and "+3.17" in texts["people/"]


def test_the_question_and_round_are_chosen_and_carried_along(signed_in, reader_study):
    assert "Fleiss' kappa" in shown(signed_in, "dashboard/")
    query = "?question=ki67&round=Delphi"
    assert "This round was aided" in shown(signed_in, f"dashboard/{query}")
    assert "Median 7.5 %" in shown(signed_in, f"gallery/{query}")
    page = opened(signed_in, f"/studies/pilot/dashboard/observers/{query}")
    assert (
        'agreement/?question=ki67&amp;round=Delphi"' in page and "observers.csv?question=ki67&amp;round=Delphi" in page
    )
    assert signed_in.get("/studies/pilot/dashboard/?round=third").status_code == 400


def test_rounds_columns_and_slides_are_compared(signed_in, reader_study):
    rounds = shown(signed_in, "dashboard/comparisons/?question=ki67")
    assert "Each observer against themselves" in rounds and "Delphi (aided)" in rounds and "+1.00" in rounds
    assert "Each scanner" in shown(signed_in, "dashboard/by/?by=scanner")
    assert "Over 3 slides" in (slides := shown(signed_in, "dashboard/groups/")) and "group" not in slides.lower()
    assert "Slide: s0" in shown(signed_in, "gallery/")


def test_the_report_has_every_question_and_round(signed_in, reader_study, monkeypatch):
    monkeypatch.setattr("cytoquorum.analysis.figures.two_cores.render_each", lambda chart, kinds: {"svg": b"<svg/>"})
    job = signed_in.post("/studies/pilot/dashboard/report/?round=Delphi").url
    run_jobs()
    report = signed_in.get(re.search(r'href="(\S+report\.html)"', signed_in.get(job).text)[1]).getvalue().decode()
    for text in "ICC 0.29", "Each observer against themselves", "At least 14 days", "tumour: Round 1":
        assert text in report


def test_the_api_takes_a_question_and_a_round(signed_in, reader_study):
    def got(path):
        signed_in.get(f"/api/studies/pilot/{path}")
        run_jobs()
        return signed_in.get(f"/api/studies/pilot/{path}").json()

    everything = got("analysis/")["figures"]
    assert everything["kind"] == "choice" and everything["between_rounds"][0]["second"] == "Delphi"
    one = got("analysis/?question=ki67&round=1&by=scanner")["figures"]
    assert one["icc_agreement"] == everything["questions"]["ki67"]["icc_agreement"] and set(one["by"]) == {"A", "B"}
    assert [vote["counts"] for vote in got("votes/")["results"]] == [True] * 96
    votes = got("votes/?question=ki67&round=Delphi")["results"]
    assert (len(votes), votes[0]["value"], votes[0]["label"], votes[0]["round"]) == (24, 10, None, "Delphi")
    medians = {row["item"]: row["final_label"] for row in got("consensus/?question=ki67")["results"]}
    assert [medians[name] for name in sorted(medians)] == [6.5, 2.5, 7, 4, 7.5, 5]
    assert {row["final_label"] for row in got("consensus/")["results"]} == {"yes", "no", None}


def test_inviting_shows_no_result_and_unblinds_nobody(signed_in, reader_study, coordinator):
    assert "Show agreement and warnings" in shown(signed_in, "people/")
    seat = make_observer(reader_study, "coordinator", user=coordinator)
    page = signed_in.post("/studies/pilot/people/invite/", {"names": "e"}, follow=True).text
    seat.refresh_from_db()
    assert "Link for e" in page and "Bias" not in page and not seat.unblinded and not reader_study.seen_results.exists()

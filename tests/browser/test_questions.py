"""Several questions, numbers and long lists of labels, by keyboard and by thumb."""

from playwright.sync_api import expect

from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import Condition, QuestionDraft, question_drafts
from tests.build import make_observer
from tests.questions import make_study_of


def start(open_page, study, **options):
    page = open_page(make_observer(study, "ann").user, **options)
    page.goto("/observe/pilot/")
    return looked_at(page, 0)


def looked_at(page, done):
    expect(page.locator("#count output")).to_contain_text(f"{done} / ")
    expect(page.locator("[data-state=loading]")).to_be_hidden()
    page.wait_for_timeout(450)
    return page


def standing(page, study):
    expect(page.get_by_text("All your answers are saved.")).to_be_visible()
    votes = study.votes.filter(correction=None).exclude(label=None, value=None).order_by("id")
    return [label or value for label, value in votes.values_list("label__name", "value")]


def test_a_turn_by_keyboard_with_going_back_and_undo(open_page, coordinator):
    study = make_study_of(coordinator, items=2)
    page = start(open_page, study)
    page.keyboard.type("1101\n")
    expect(page.get_by_text("out of range")).to_be_visible()
    page.keyboard.type("12,3\n")
    expect(page.get_by_text("between two steps")).to_be_visible()
    page.keyboard.type("12\nu12,5\n")
    expect(page.get_by_role("heading", name="Which grade?")).to_be_visible()
    assert not study.votes.exists()
    page.keyboard.type("2")
    looked_at(page, 1).keyboard.type("u")
    expect(page.get_by_text("You answered “yes, 12.5 %, high”")).to_be_visible()
    looked_at(page, 1).keyboard.type("20\n")
    looked_at(page, 1).keyboard.type("17.5\n1")
    assert standing(page, study) == ["no", 0, "yes", 7.5, "low"]


def test_a_turn_by_thumb_keeps_the_image_in_place(open_page, coordinator):
    study = make_study_of(coordinator, items=1)
    page = start(open_page, study, phone=True)
    image = page.locator("#views").bounding_box()
    # A finger that bounces on the first answer comes down on the keypad.
    page.evaluate("""() => ["[data-name=yes]", "[data-type='7']"].forEach((button) =>
        document.querySelector(button).dispatchEvent(new MouseEvent("click", {detail: 1})))""")
    expect(page.get_by_label("Your answer", exact=True)).to_be_empty()
    for name in ("tumour: yes", "no", "tumour: no", "yes", "4", "Decimal point", "5", "OK", "high"):
        assert page.locator("#views").bounding_box() == image
        page.locator("#given, section:not([inert])").get_by_role("button", name=name, exact=True).tap()
        page.wait_for_timeout(220)
    assert standing(page, study) == ["yes", 4.5, "high"]


def test_one_of_forty_labels_by_its_first_letters(open_page, coordinator):
    names = [*(f"cell {number}" for number in range(37)), "smudge cell", "Éosinophil", "reactive lymphocyte"]
    study = make_study_of(coordinator, QuestionDraft("Which cell?", list(map(LabelDraft, names))), items=4)
    page = start(open_page, study)
    page.keyboard.type(" smu")  # S, M and U are the page's own keys
    page.keyboard.type("\n")
    looked_at(page, 1).keyboard.type("eo\n")
    looked_at(page, 2).keyboard.type("lym\n")
    looked_at(page, 3).keyboard.press("Escape")
    page.keyboard.type("2")
    assert standing(page, study) == ["smudge cell", "Éosinophil", "reactive lymphocyte", "cell 1"]


def test_a_coordinator_adds_moves_and_removes_questions(open_page, coordinator):
    page = open_page(coordinator)
    page.goto("/new-study/")
    page.get_by_role("link", name="Ki-67 percentage").click()
    expect(page.get_by_text("the median of its answers")).to_be_visible()
    page.get_by_label("Title").fill("Pilot")
    for text in ("Spare?", "Is there tumour?"):
        page.get_by_role("button", name="Ask another question").click()
        page.keyboard.type(text)
    questions = page.locator(".question")
    questions.nth(2).get_by_label("Label 1: name").fill("yes")
    questions.nth(2).get_by_label("Label 2: name").fill("no")
    questions.nth(2).get_by_label("This question leads").check()
    questions.nth(1).get_by_label("Remove this question").click()
    questions.nth(1).get_by_label("Move this question up").click()
    expect(page.get_by_text("2 of its 3 votes")).to_be_visible()
    questions.nth(1).get_by_label("Ask it").select_option(label="only after “Is there tumour?”")
    questions.nth(1).get_by_label("yes", exact=True).check()
    questions.nth(0).get_by_label("Label 1: name").fill("present")
    questions.nth(1).get_by_label("Step").fill("x")
    page.get_by_role("button", name="Create the study").click()
    expect(page.get_by_text("Enter a number")).to_be_visible()
    questions.nth(1).get_by_label("Step").fill("0,5")
    page.get_by_role("button", name="Create the study").click()
    page.wait_for_url("/studies/pilot/")
    tumour, percent = question_drafts(Study.objects.get())
    assert (tumour.leads, percent.step, percent.condition) == (True, 0.5, Condition(0, ("present",)))

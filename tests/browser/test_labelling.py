"""The labelling page under fast fingers and a bad network."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import crowd_options
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from tests.build import PASSWORD, make_observer, make_study, make_user


@pytest.fixture
def page(open_page, study):
    page = open_page(make_observer(study, "observer").user)
    page.goto("/observe/pilot/")
    return page


def press(page, key):
    """Look at the image as a person would, and then press."""
    expect(page.locator("#viewer")).to_be_visible()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 300)))")
    page.keyboard.press(key)


def saved(page, study):
    """The stored answers, once the page has none left to send."""
    while page.evaluate("Object.keys(localStorage).some(key => key.startsWith('outbox'))"):
        page.wait_for_timeout(50)
    return list(study.votes.order_by("id").values_list("label__name", flat=True))


def test_a_doubled_or_held_key_labels_one_image(page, study):
    press(page, "Shift")
    # Both events are stamped now, and the second arrives late, as it does on a busy phone.
    page.evaluate("""async () => {
        for (const event of [1, 2].map(() => new KeyboardEvent("keydown", {key: "1", bubbles: true}))) {
            document.body.dispatchEvent(event);
            await new Promise((done) => setTimeout(done, 400));
        }
    }""")
    assert saved(page, study) == ["yes"]
    press(page, "Shift")
    for _ in range(4):
        page.keyboard.down("2")  # each but the first is a repeat
        page.wait_for_timeout(250)
    assert saved(page, study) == ["yes", "no"]
    assert all(seconds >= 0.2 for seconds in study.votes.values_list("seconds", flat=True))


def test_undo_skip_flag_instructions_and_the_end(page, study):
    press(page, "1")
    press(page, "u")
    expect(page.get_by_text("You answered “yes”")).to_be_visible()
    press(page, "2")
    press(page, "s")
    press(page, "i")
    press(page, "1")  # the instructions cover the image
    page.keyboard.press("i")
    press(page, "f")
    page.keyboard.type("1 blurred")
    page.keyboard.press("Enter")
    for _ in range(4):
        press(page, "1")
    expect(page.get_by_text("You passed over this one before")).to_be_visible()
    press(page, "x")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    assert saved(page, study) == ["yes", "no", "yes", "yes", "yes", "yes", None]
    assert study.observers.get().flags.get().note == "1 blurred"
    expect(page.locator("#count")).to_have_text("6 / 6")


def test_a_flag_stays_with_its_image_on_any_keyboard(page, study):
    def press_foreign(key, code):
        press(page, "Shift")
        page.locator("body").dispatch_event("keydown", {"key": key, "code": code})

    press(page, "Shift")
    second = study.observers.get().turns.order_by("place")[1].item
    held = []
    page.route("**/answer/", lambda route: held.append(route), times=1)
    press_foreign("&", "Digit1")  # French
    press_foreign("\N{CYRILLIC SMALL LETTER A}", "KeyF")
    held[0].fulfill(status=400, json={"error": "Refused."})  # which brings the first image back, behind the dialog
    expect(page.locator("#note")).to_have_text("Not saved. Refused.")
    press(page, "b")
    press(page, "Enter")
    expect(page.locator("#flagging")).to_be_hidden()
    press(page, "Shift")
    assert saved(page, study) == []
    assert study.observers.get().flags.get().item == second


def test_a_vote_whose_reply_is_lost_is_resent_and_stored_once(page, study):
    press(page, "Shift")
    page.route("**/answer/", lambda route: (route.fetch(), route.abort()))
    press(page, "1")
    expect(page.get_by_text("Your last answer is not saved yet")).to_be_visible()
    press(page, "2")  # no more answers are taken meanwhile
    page.unroute("**/answer/")
    expect(page.get_by_text("Your last answer is not saved yet")).to_be_hidden()
    assert saved(page, study) == ["yes"]


def test_a_vote_survives_an_expired_sign_in(page, study):
    press(page, "Shift")
    Session.objects.all().delete()
    press(page, "2")
    page.get_by_role("link", name="Sign in").click()
    assert not study.votes.exists()
    page.get_by_label("User name").fill("observer")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("#viewer")).to_be_visible()
    assert saved(page, study) == ["no"]


def test_a_second_tab_does_not_wipe_out_the_first_ones_unsent_vote(page, study):
    other = page.context.new_page()
    other.goto("/observe/pilot/")
    press(other, "s")  # so that the tabs show different images
    press(other, "Shift")
    page.route("**/answer/", lambda route: route.abort())
    press(page, "1")
    expect(page.get_by_text("Your last answer is not saved yet")).to_be_visible()
    with other.expect_response("**/answer/"):
        press(other, "2")
    press(other, "Shift")
    page.close()
    assert [vote.label.name for vote in study.votes.all()] == ["no"]
    other.reload()
    assert saved(other, study) == ["no", "yes"]


CELLS = ["Myeloblast", "Promyelocyte", "Myelocyte", "Metamyelocyte", "Band neutrophil", "Segmented neutrophil"]
CELLS += ["Eosinophil", "Erythrophagocytosis", "Artefact or debris"]
MEASURE = """() => {
    const box = (selector) => document.querySelector(selector).getBoundingClientRect();
    const broken = [];
    for (const button of document.querySelectorAll("#answers button")) {
        for (const word of button.lastChild.data.matchAll(/\\S+/g)) {
            const range = new Range();
            range.setStart(button.lastChild, word.index);
            range.setEnd(button.lastChild, word.index + word[0].length);
            const lines = range.getClientRects(), edge = button.getBoundingClientRect().right;
            if (lines.length > 1 || lines[0].right > edge) broken.push(word[0]);
        }
    }
    const { scrollHeight, clientHeight } = document.getElementById("answers");
    const frame = box("#frame"), views = box("#views"), page = document.documentElement;
    return {
        broken,
        side: Math.min(frame.height, frame.width) / Math.min(innerHeight, innerWidth),
        area: (views.width * views.height) / (innerWidth * innerHeight),
        scrolls: scrollHeight > clientHeight + 4,
        fits: Math.max(box("footer .tools").bottom, page.scrollHeight) <= innerHeight && page.scrollWidth <= innerWidth,
    };
}"""


@pytest.mark.parametrize(("count", "ask_sure"), [(2, False), (9, False), (40, True)])
def test_the_image_gets_most_of_any_screen_and_no_word_is_broken(open_page, coordinator, count, ask_sure):
    study = make_study(coordinator, items=2, labels=CELLS[:count], question="Which kind of cell is in the centre?")
    for number in range(len(CELLS), count):
        study.question.labels.create(name=f"{CELLS[number % 9]} {number}", position=number, key="", colour="#56b4e9")
    crowd_options.change_options(study=study, by=None, ask_sure=ask_sure)
    page = open_page(make_observer(study, "observer").user, phone=True)
    page.goto("/observe/pilot/")
    expect(page.locator("#viewer")).to_be_visible()
    expect(page.locator("#answers button")).to_have_count(count * (1 + ask_sure))
    for width, height in (375, 553), (740, 330), (320, 500), (390, 780), (820, 1100), (1366, 650):
        page.set_viewport_size({"width": width, "height": height})
        found = page.evaluate(MEASURE)
        assert min(found["side"], found["area"]) > 0.5 and found["fits"] and not found["broken"], (width, found)
        if count <= 9 and not ask_sure and width > 320:
            assert not found["scrolls"], width
        expect(page.locator("#answers.more")).to_have_count(int(found["scrolls"]))
    page.set_viewport_size({"width": 375, "height": 553})
    page.get_by_role("button", name="View: zoom").tap()
    page.get_by_role("button", name="Brighter").tap()
    assert page.evaluate(MEASURE)["fits"]
    press(page, "Shift")
    page.locator("#answers button").last.tap()
    assert saved(page, study) == [study.labels.last().name]
    assert study.votes.get().display_changed


def test_forty_labels_need_no_scrolling_on_a_laptop(page, study):
    for number in range(2, 40):
        study.question.labels.create(name=f"{CELLS[number % 9]} {number}", position=number, key="", colour="#56b4e9")
    page.reload()
    expect(page.locator("#viewer")).to_be_visible()
    found = page.evaluate(MEASURE)
    assert found["side"] > 0.7 and not found["scrolls"] and not found["broken"]


@pytest.mark.parametrize("how", ["removed", "deleted"])
def test_someone_whose_study_is_gone_is_told_so(page, study, coordinator, how):
    press(page, "1")
    saved(page, study)
    if how == "removed":
        members.remove_observer(observer=study.observers.get(), by=coordinator)
    else:
        Study.objects.update(deleted_at=timezone.now())
    press(page, "1")
    expect(page.get_by_text("You are no longer in this study")).to_be_visible()
    expect(page.locator("#saved")).to_have_text("Your last answer was not saved.")
    expect(page.get_by_text("You are signed out")).to_be_hidden()
    expect(page.locator("#viewer")).to_be_hidden()


def test_an_answer_outlasts_a_stranger_on_the_same_computer_and_new_instructions(page, study):
    press(page, "Shift")
    other = page.context.new_page()

    def switch_to(name):
        Session.objects.all().delete()
        other.goto("/sign-in/")
        other.get_by_label("User name").fill(name)
        other.get_by_label("Password").fill(PASSWORD)
        other.keyboard.press("Enter")
        other.wait_for_url("/")

    switch_to(make_user("stranger").username)
    press(page, "2")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    page.close()
    design.edit_study(study=study, by=None, question="New?", instructions="Look again.", when_unsure="")
    switch_to("observer")
    other.goto("/observe/pilot/")
    other.get_by_role("button", name="Start").click()
    press(other, "1")
    assert saved(other, study) == ["no", "yes"]
    assert list(study.votes.order_by("id").values_list("instructions_version", flat=True)) == [1, 2]


def test_undo_after_an_exclusion_names_no_answer_over_another_image(page, study):
    press(page, "1")
    saved(page, study)
    details.exclude(item=study.votes.get().item, by=None, reason="Blurred")
    press(page, "u")
    expect(page.locator("#note")).to_have_text(re.compile("^That image has been taken out of the study"))
    press(page, "2")
    assert saved(page, study) == ["yes", "no"]
    assert not study.votes.exclude(corrects=None).exists()


def test_a_paused_page_says_what_was_saved_and_carries_on_by_itself(page, study):
    page.clock.install()
    press(page, "1")
    saved(page, study)
    design.change_settings(study=study, by=None, state="paused")
    press(page, "2")
    expect(page.get_by_role("heading", name="The study is paused")).to_be_visible()
    expect(page.locator("#saved")).to_contain_text("Your last answer was not saved.")
    expect(page.locator("#note")).to_be_hidden()
    expect(page.locator("#undo")).to_be_disabled()
    design.change_settings(study=study, by=None, state="open")
    page.clock.fast_forward(16_000)
    expect(page.locator("#viewer")).to_be_visible()
    assert saved(page, study) == ["yes"]

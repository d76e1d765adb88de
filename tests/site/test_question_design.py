"""Designing several questions, in the form and through the API."""

from dataclasses import replace

import pytest
from django.test import Client

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.classifiers.training import schedule_retraining
from cytoquorum.annotate.items import images
from cytoquorum.annotate.labelling import crowd_options, dealing, known_items, voting
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.consequences import consequences
from cytoquorum.annotate.studies.questions import Condition, question_drafts
from cytoquorum.annotate.studies.templates import TEMPLATES
from tests.build import cast_vote, make_observer, memory_file, noise_png, run_jobs, sign_in
from tests.forms import form_with
from tests.questions import PERCENT, answer_all, as_sent, make_study_of
from tests.site.test_access import addresses
from tests.site.test_api import JSON, STUDY, api_of
from tests.site.test_labels import SETTINGS, agree

FULL = {"tumour": "yes", "ki67": 12.5, "grade": "low"}


@pytest.fixture
def study(coordinator):
    study = make_study_of(coordinator, items=2)
    answer_all(make_observer(study, "ann"), lambda item: FULL, most=1)
    return study


def shown(client):
    return form_with("title", client.get(SETTINGS))


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - {"blank"}))
def test_a_template_makes_its_study(signed_in, name):
    url = f"/new-study/?template={name}"
    assert f"?template={name}" in signed_in.get("/new-study/").text
    signed_in.post(url, form_with("title", signed_in.get(url)) | {"title": "Pilot"})
    made, wanted = question_drafts(Study.objects.get()), TEMPLATES[name].questions
    assert [(one.text, one.cutoffs, len(one.labels)) for one in made] == [
        (one.text, one.cutoffs, len(one.labels)) for one in wanted
    ]


def test_an_untouched_form_saves_nothing(signed_in, study):
    before = question_drafts(study), study.events.count()
    assert signed_in.post(SETTINGS, shown(signed_in)).status_code == 302
    assert (question_drafts(study), study.events.count()) == before


@pytest.mark.parametrize("who_removes", ["they", "we"])
def test_removing_a_question_that_the_other_person_edits_is_a_clash(signed_in, coordinator, who_removes):
    study = make_study_of(coordinator, items=0)
    edits, stale = [{"order": ["1", "2"]}, {"3-question": "How bad?"}], shown(signed_in)
    theirs, ours = edits if who_removes == "they" else edits[::-1]
    signed_in.post(SETTINGS, shown(signed_in) | theirs)
    before, refused = question_drafts(study), signed_in.post(SETTINGS, stale | ours)
    assert "While you were editing" in refused.text and question_drafts(study) == before
    assert signed_in.post(SETTINGS, form_with("title", refused)).status_code == 302
    assert len(question_drafts(study)) == 2


def test_two_peoples_changes_to_the_questions_are_merged(signed_in, study):
    page, (tumour, percent, grade) = shown(signed_in), question_drafts(study)
    theirs = [tumour, replace(percent, step=0.25), grade, replace(PERCENT, name="size")]
    design.set_questions(study=study, by=None, questions=theirs)
    signed_in.post(SETTINGS, page | {"order": ["2", "1", "3"], "2-cutoffs": "2,5; 30"})
    now = question_drafts(study)
    assert [one.name for one in now] == ["ki67", "tumour", "grade", "size"]
    assert (now[0].step, now[0].cutoffs, now[1].leads, now[2].condition) == (
        0.25,
        (2.5, 30),
        True,
        Condition(1, ("yes",)),
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"2-maximum": ""}, "Give a number"),
        ({"2-maximum": "1,000"}, "decimal or thousands"),
        ({"2-step": "inf"}, "Enter a number"),
        ({"2-cutoffs": "10,20"}, "one number or two"),
        ({"2-cutoffs": "120"}, "inside its range"),
        ({"order": ["1", "3"]}, "has been answered"),
        ({"order": ["3", "1", "2"]}, "comes before it"),
        ({"3-answers": []}, "Choose the answers"),
        ({"lead": "3"}, "asked of every image"),
        ({"2-unit": "per mm²"}, "not converted"),
        ({"2-maximum": "1000"}, "had another range"),
        ({"3-after": ""}, "under another condition"),
        ({"3-labels-name": ["mild", "high"]}, "grade: “low” has 1 vote"),
        ({"lead": "2"}, "would lead"),
    ],
)
def test_the_form_refuses_or_asks_first(signed_in, study, edit, message):
    before = question_drafts(study)
    assert message in signed_in.post(SETTINGS, shown(signed_in) | edit).text
    assert question_drafts(study) == before


def test_observers_are_told_of_each_questions_changes(signed_in, study):
    version = study.observers.get().accepted_version
    added = {"new1-question": "How big?", "new1-kind": "number", "new1-minimum": "0,5", "new1-maximum": "9"}
    edits = {"order": ["1", "2", "3", "new1"], "2-step": "0,25", "3-answers": ["no", "yes"]}
    agree(signed_in, signed_in.post(SETTINGS, shown(signed_in) | added | edits))
    assert list(map(str, design.label_changes_since(study, version))) == [
        "ki67: The answer is now a number: from 0 to 100 %, in steps of 0.25.",
        "grade: It is now asked after “yes” or “no”.",
        "“How big?” is a new question.",
    ]


def test_another_lead_drops_known_answers_and_keeps_votes_and_totals(study):
    known_items.pick(item=study.items.first(), by=None, role="practice", label=study.labels.first())
    study.trainings.create(features="default", revision=1, items=1, scores={})
    newcomer = make_observer(study, "ben")
    dealing.next_turns(newcomer)
    questions = [replace(one, leads=one.name == "ki67") for one in question_drafts(study)]
    assert "lose their 1 known answer" in consequences(study, questions)[0].text
    design.set_questions(study=study, by=None, questions=questions)
    assert (study.known_items.count(), study.votes.count(), study.observers.first().answered) == (0, 3, 1)
    assert not study.trainings.exists()
    assert len(answer_all(study.observers.get(name="ben"), lambda item: FULL)) == 2
    with pytest.raises(InputError, match="asks for a number"):
        crowd_options.set_plan(study=study, by=None, mode="early", planned_votes=9)


def test_the_lead_stays_once_it_has_stopped_the_voting(study):
    crowd_options.set_plan(study=study, by=None, mode="early", planned_votes=9)
    questions = [replace(one, leads=one.name == "ki67") for one in question_drafts(study)]
    with pytest.raises(InputError, match="needs labels"):
        design.set_questions(study=study, by=None, questions=questions)


def test_the_lead_stays_once_a_round_shows_an_aid_about_it(study):
    study.rounds.create(number=2, name="2", aid="other")
    questions = [replace(one, leads=one.name == "ki67") for one in question_drafts(study)]
    with pytest.raises(InputError, match="has to lead"):
        design.set_questions(study=study, by=None, questions=questions)


def test_a_labels_id_is_never_taken_for_a_number_nor_one_answer_for_another(coordinator):
    study = make_study_of(coordinator, PERCENT, replace(PERCENT, name="other"))
    seat = make_observer(study, "ann")
    token = dealing.next_turns(seat)[0].token
    with pytest.raises(InputError, match="asks for a number"):
        cast_vote(observer=seat, token=token, label_id=3)
    for _ in range(2):
        voting.answer_turn(observer=seat, token=token, given=as_sent(study, ki67=1, other=2))
    with pytest.raises(InputError, match="already answered"):
        voting.answer_turn(observer=seat, token=token, given=as_sent(study, ki67=2, other=1))


def test_questions_through_the_api(coordinator):
    api, labels = api_of(coordinator), [{"name": "yes"}, {"name": "no"}]
    number = {"name": "ki67", "text": "How many?", "kind": "number", "minimum": 0, "maximum": 100, "cutoffs": [20]}
    questions = [
        {"name": "tumour", "text": "Tumour?", "labels": labels},
        number | {"condition": {"question": "tumour", "labels": ["yes"]}},
    ]
    made = api.post("/api/studies/", {"title": "Pilot", "questions": questions}, **JSON).json()
    tumour, ki67 = made["questions"]
    assert (made["question"], tumour["leads"], ki67["condition"]) == ("Tumour?", True, questions[1]["condition"])
    assert api.patch(STUDY, made, **JSON).json()["questions"] == made["questions"]

    tumour["labels"][0]["name"] = "present"
    changed = api.patch(STUDY, {"questions": [tumour, {"name": "ki67", "unit": "%"}]}, **JSON).json()["questions"][1]
    assert changed == ki67 | {"unit": "%", "condition": {"question": "tumour", "labels": ["present"]}}
    for bad in ([ki67], [tumour, {"text": "No labels?"}], [ki67, tumour], [tumour, tumour], [{}], []):
        assert api.patch(STUDY, {"questions": bad}, **JSON).status_code == 400
    assert "not both" in api.patch(STUDY, {"questions": [tumour], "question": "?"}, **JSON).json()["error"]

    seat = make_observer(Study.objects.get(), "ann")
    observer = api_of(seat.user)
    asked = observer.get("/api/observe/pilot/").json()["questions"][1]
    assert (asked["maximum"], "cutoffs" in asked) == (100, False)
    images.add_images(study=seat.study, by=None, files=[memory_file("a.png", noise_png(0))])
    turns = "/api/observe/pilot/turns/"
    token = observer.get(turns).json()["turns"][0]["token"]
    for value, status in ((101, 400), ("12,5", 200)):
        answers = {tumour["id"]: tumour["labels"][0]["id"], ki67["id"]: value}
        assert observer.post(turns, {"token": token, "answers": answers}, **JSON).status_code == status
    assert list(seat.votes.order_by("id").values_list("label__name", "value")) == [("present", None), (None, 12.5)]


def test_no_page_or_job_fails_when_a_number_leads(signed_in, coordinator):
    study = make_study_of(coordinator, PERCENT, planned_votes=4, mode="fixed")
    seats = [make_observer(study, name) for name in "abcd"]
    for seat in seats:
        answer_all(seat, lambda item, seat=seat: {"ki67": item.pk % 7 + seat.pk % 3})
    design.change_settings(study=study, by=None, state="closed")
    schedule_retraining()
    assert "Repeats show whether" in signed_in.get("/studies/pilot/crowd/checks/").text
    assert "a number leads this study" in signed_in.get("/studies/pilot/models/").text
    failed = set()
    for user, rule in [(coordinator, "coordinators"), (seats[0].user, "observers")] * 2:
        client = sign_in(Client(raise_request_exception=False), user)
        replies = {url: client.get(url) for url in addresses(study, rule)}
        failed |= {(url, repr(reply.exc_info[1])) for url, reply in replies.items() if reply.exc_info}
        run_jobs()
    assert failed | set(study.jobs.filter(state="failed").values_list("task", "error")) == set()

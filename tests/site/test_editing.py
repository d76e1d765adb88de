"""Nobody's work is overwritten, and nothing is done twice."""

import base64
import io
import threading

import pytest
from django.db import connection
from django.http import QueryDict
from django.test import Client
from django.urls import reverse

from cytoquorum.analysis.imaging.settings import Settings
from cytoquorum.annotate.hosting import erasing_accounts
from cytoquorum.annotate.labelling import crowd_options, known_items
from cytoquorum.annotate.models.accounts import Link, User
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import accounts, members
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.views.fields.forms import SearchForm
from tests.build import PASSWORD, make_observer, make_user, sign_in
from tests.forms import form_with
from tests.site.test_api import JSON, STUDY, api_of

SETTINGS, PEOPLE = "/studies/pilot/settings/", "/studies/pilot/people/"


def test_fixing_the_title_puts_nothing_else_back(signed_in, study):
    opened = form_with("title", signed_in.get(SETTINGS))
    labels = [*design.label_drafts(study), LabelDraft("maybe")]
    design.edit_study(study=study, by=None, planned_votes=1100, instructions="New\nwords", labels=labels, cutoff=3)
    for page in (opened, form_with("title", signed_in.get(SETTINGS))):
        assert signed_in.post(SETTINGS, page | {"title": "Fixed"}).status_code == 302
        study.refresh_from_db()
        assert (study.title, study.planned_votes, study.question.cutoff, study.labels.count()) == ("Fixed", 1100, 3, 3)
        assert (study.instructions_version, study.current_instructions().text) == (2, "New\nwords")


def test_a_conflict_is_shown_once_and_keeps_what_was_typed(signed_in, study):
    opened = form_with("title", signed_in.get(SETTINGS))
    design.edit_study(study=study, by=None, title="Theirs", alpha=0.01)
    shown = signed_in.post(SETTINGS, opened | {"title": "Mine", "cutoff": 2})
    assert "someone changed this to “Theirs”" in shown.text
    assert Study.objects.values_list("title", "questions__cutoff").get() == ("Theirs", None)
    signed_in.post(SETTINGS, form_with("title", shown))
    assert Study.objects.values_list("title", "questions__cutoff", "alpha").get() == ("Mine", 2, 0.01)


def test_the_plan_saves_only_what_was_changed(signed_in, study):
    plan = "/studies/pilot/crowd/"
    opened = form_with("mode", signed_in.get(plan))
    design.change_settings(study=study, by=None, planned_votes=11)
    crowd_options.change_options(study=study, by=None, least_sure_first=True)
    signed_in.post(plan, opened | {"mode": "fixed"})
    assert Study.objects.values_list("mode", "planned_votes").get() == ("fixed", 11)
    assert Crowd.objects.get().least_sure_first
    assert "someone changed this to “11”" in signed_in.post(plan, opened | {"planned_votes": 7}).text


def test_checks_and_known_answers_save_only_what_was_changed(signed_in, study):
    checks, item, (yes, no) = "/studies/pilot/crowd/checks/", study.items.first(), study.labels.all()
    known_items.pick(item=item, by=None, label=yes, role="practice", explanation="")
    opened = form_with("test_percent", signed_in.get(checks))
    tile = form_with("explanation", signed_in.get("/studies/pilot/crowd/practice/"))
    crowd_options.change_options(study=study, by=None, repeat_percent=7)
    known_items.pick(item=item, by=None, label=no, role="practice", explanation="")
    signed_in.post(checks, opened | {"test_percent": 9})
    signed_in.post(f"/studies/pilot/crowd/known/items/{item.pk}/", tile | {"explanation": "Look"})
    assert Crowd.objects.values_list("repeat_percent", "test_percent").get() == (7, 9)
    assert study.known_items.values_list("label", "explanation").get() == (no.pk, "Look")


def test_the_search_for_objects_saves_only_what_was_edited():
    stored = SearchForm.showing(Settings(splitting=2, keep_edges=True), 64, has_pixel_size=False)
    plan = stored.with_edits(QueryDict("sensitivity=1&splitting=0&unit=um&edited=sensitivity")).plan()
    saved = Settings.from_json(plan["settings"])
    assert (saved.sensitivity, saved.splitting, saved.keep_edges, plan["size"]) == (2, 2, True, 64)


def test_a_stale_button_replaces_nobodys_reason_or_state(signed_in, study):
    item, seat = study.items.first(), make_observer(study, "ann")
    for address in reverse("exclude-item", args=["pilot", item.pk]), reverse("leave-out", args=["pilot", seat.pk]):
        signed_in.post(address, {"reason": "First"})
        assert "already, because: First" in signed_in.post(address, {"reason": "Second"}).text
    stale = form_with("was", signed_in.get("/studies/pilot/"))
    signed_in.post("/studies/pilot/state/", {"state": "closed"})
    assert "is closed by now" in signed_in.post("/studies/pilot/state/", stale | {"state": "paused"}).text
    assert study.items.first().excluded_reason == study.observers.get().left_out_reason == "First"
    assert Study.objects.get().state == "closed"


def test_a_cohort_that_came_later_still_counts(signed_in, study):
    make_observer(study, "a", cohort="students"), make_observer(study, "b")
    opened = form_with("counts", signed_in.get(PEOPLE))
    make_observer(study, "c", cohort="pathologists")
    signed_in.post(f"{PEOPLE}cohorts/", opened | {"counts": [""]})
    assert Study.objects.get().uncounted_cohorts == ["students"]


def test_a_patch_that_says_what_it_read_overwrites_nothing(study, coordinator):
    api = api_of(coordinator)
    read = api.get(STUDY).json()
    design.edit_study(study=study, by=None, planned_votes=1100, instructions="New")
    saved = api.patch(STUDY, read | {"title": "Fixed", "was": read}, **JSON).json()
    assert (saved["title"], saved["planned_votes"], saved["instructions"]) == ("Fixed", 1100, "New")
    assert api.patch(STUDY, {"planned_votes": 7, "was": read}, **JSON).status_code == 409
    assert api.patch(STUDY, saved | {"question": "Which?"}, **JSON).json()["planned_votes"] == 1100
    seat = f"{STUDY}observers/{make_observer(study, 'a', cohort='theirs').pk}/"
    assert api.patch(seat, {"cohort": "mine", "was": {"cohort": ""}}, **JSON).status_code == 409


@pytest.mark.parametrize("cursor", [b"p=x", b"p=" + b"9" * 30, b"o=x", b"p=%00", b"\xff"])
def test_a_bad_cursor_is_refused(study, coordinator, cursor):
    reply = api_of(coordinator).get(f"{STUDY}items/", {"cursor": base64.b64encode(cursor).decode()})
    assert (reply.status_code, "cursor" in reply.json()["error"]) == (400, True)


def test_too_many_files_are_refused_in_json(study, coordinator):
    reply = api_of(coordinator).post(f"{STUDY}items/", {"files": [io.BytesIO(b"x") for _ in range(101)]})
    assert (reply.status_code, "too many files" in reply.json()["error"]) == (400, True)


def test_a_form_that_is_sent_twice_does_its_work_once(signed_in, coordinator):
    sent = form_with("title", signed_in.get("/new-study/?template=ctc")) | {"title": "Pilot"}
    assert {signed_in.post("/new-study/?template=ctc", sent).url for _ in range(2)} == {"/studies/pilot/"}
    sent = form_with("name", signed_in.get("/account/tokens/")) | {"name": "script"}
    signed_in.post("/account/tokens/", sent)
    assert "cq_" in signed_in.post("/account/tokens/", sent, follow=True).text
    sent = form_with("csrfmiddlewaretoken", signed_in.get(PEOPLE)) | {"coordinator": ""}
    signed_in.post(f"{PEOPLE}links/", sent)
    assert signed_in.post(f"{PEOPLE}links/", sent, follow=True).text.count("The link is ready") == 1
    assert (Study.objects.count(), coordinator.tokens.count(), Link.objects.count()) == (1, 1, 1)


def test_a_form_is_meant_anew_after_another_one(signed_in, study):
    page = form_with("csrfmiddlewaretoken", signed_in.get("/studies/pilot/"))
    for state in ("paused", "open", "paused"):
        signed_in.post("/studies/pilot/state/", page | {"state": state})
        assert Study.objects.get().state == state


def test_two_taps_at_once_register_one_account_and_both_sign_it_in(transactional_db, study):
    def tap(client):
        replies.append(client.post(url, sent))
        connection.close()

    url, replies = accounts.invite(study=study, by=None, name="Ann").get_absolute_url(), []
    clients = Client(), Client()  # neither has the other's cookies, as when a browser drops the first reply
    sent = form_with("username", clients[0].get(url)) | {"username": "ann", "password": PASSWORD}
    taps = [threading.Thread(target=tap, args=[client]) for client in clients]
    for step in ("start", "join"):
        for thread in taps:
            getattr(thread, step)()
    assert [reply.url for reply in replies] == ["/observe/pilot/"] * 2
    assert {client.session["_auth_user_id"] for client in clients} == {str(User.objects.get(username="ann").pk)}
    assert clients[0].get(url).url == "/observe/pilot/"
    assert Client().post(url, sent | {"password": "a guess at it"}).status_code == 404
    assert sign_in(Client(), make_user("other")).get(url).status_code == 404


def test_an_old_sign_in_cannot_be_repeated_after_a_new_password(client, coordinator):
    sent = form_with("username", client.get("/sign-in/")) | {"username": "coordinator", "password": PASSWORD}
    client.post("/sign-in/", sent)
    new = {"old_password": PASSWORD, "new_password1": "another long one", "new_password2": "another long one"}
    client.post("/account/", form_with("old_password", client.get("/account/")) | new)
    assert "match" in Client().post("/sign-in/", sent).text


def test_a_join_link_leads_a_member_straight_on(client, study, coordinator):
    link, again = (accounts.open_link(study=study, by=coordinator, kind=Link.Kind.JOIN) for _ in range(2))
    assert link == again
    assert sign_in(client, make_observer(study, "a").user).get(link.get_absolute_url()).url == "/observe/pilot/"


@pytest.mark.parametrize("deletes", [True, False])
def test_invitations_outlive_the_coordinator_who_leaves(study, deletes):
    study.coordinators.add(deputy := make_user("deputy"))
    accounts.invite(study=study, by=deputy, name="Ann")
    accounts.open_link(study=study, by=deputy, kind=Link.Kind.JOIN)
    accounts.reset_link(user=make_observer(study, "b").user, by=deputy, study=study)
    if deletes:
        erasing_accounts.delete_account(user=deputy)
    else:
        members.remove_coordinator(study=study, by=deputy, user=deputy)
    assert sorted(accounts.live_links().values_list("kind", flat=True)) == ["invite", "join"]


def test_the_channels_save_only_what_was_changed(signed_in, study):
    url = "/studies/pilot/fields/channels/"
    opened = form_with("0-name", signed_in.get(url))
    signed_in.post(url, opened | {"1-name": "theirs"})
    signed_in.post(url, opened | {"0-name": "mine"})
    assert [channel["name"] for channel in Study.objects.get().display["channels"][:2]] == ["mine", "theirs"]


def test_the_api_pages_examples_are_taken(study, coordinator):
    def example(path, method):
        return paths[path][method]["requestBody"]["content"]["application/json"]["examples"]["Example"]["value"]

    api, turns = api_of(coordinator), "/api/observe/pilot/turns/"
    paths = api.get("/api/schema/?format=json").json()["paths"]
    members.join(study=study, user=coordinator)
    assert api.post("/api/studies/", example("/api/studies/", "post"), **JSON).status_code == 201
    assert api.patch(STUDY, example("/api/studies/{slug}/", "patch"), **JSON).status_code == 200
    api.post("/api/observe/pilot/", example("/api/observe/{slug}/", "post"), **JSON)
    own = {"token": api.get(turns).json()["turns"][0]["token"], "label": study.labels.first().pk}
    assert api.post(turns, example("/api/observe/{slug}/turns/", "post") | own, **JSON).json()["answered"] == 1

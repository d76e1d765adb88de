import pytest
from django.test import Client

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.labelling import adjudication, crowd_options
from cytoquorum.annotate.people import members
from tests.build import make_observer, make_user, run_jobs, sign_in
from tests.crowds import counted, look, make_crowd, reloaded, work

URL = "/observe/pilot/adjudicate/"


@pytest.fixture
def study(coordinator):
    """Of its three items, cell_1.png and cell_2.png are disputed."""
    study, seats = make_crowd(coordinator, items=3, people=4)
    for number, seat in enumerate(seats):
        work(seat, lambda item, number=number: "yes" if number % 2 or item.name == "cell_0.png" else "no")
    return study


def expert_at_work(study, name="expert", *, sees_tallies=False):
    seat = make_observer(study, name)
    adjudication.appoint(study=study, by=None, user=seat.user, sees_tallies=sees_tallies)
    client = sign_in(Client(), seat.user)
    client.get(URL)
    run_jobs()
    return seat, client


def decide(client, label, reason="Clear nucleus", url=URL):
    case = client.get(url).context["case"]
    return case, client.post(URL, {"case": case.token, "label": label, "reason": reason})


def test_a_blind_expert_decides_each_disputed_item_and_makes_no_consensus(study, signed_in):
    seat, client = expert_at_work(study)
    before, page = counted(study).consensus.status_names(), client.get(URL).text
    assert "cell_" not in page and "2 votes" not in page
    assert decide(client, 0, " ")[1].status_code == 400
    first, second = decide(client, study.labels.first().pk)[0], decide(client, 0, "<b>Blurred</b>")[0]
    client.get(URL), run_jobs()
    assert "Nothing to decide" in client.get(URL).text
    found = {pk: (one.label, one.reason, one.by, one.saw_tallies) for pk, one in adjudication.decisions(study).items()}
    assert found == {
        first.item_id: ("yes", "Clear nucleus", "expert", False),
        second.item_id: (None, "<b>Blurred</b>", "expert", False),
    }
    assert {first.item.name, second.item.name} == {"cell_1.png", "cell_2.png"}
    assert counted(study).consensus.status_names() == before and not reloaded(seat).unblinded
    assert "&lt;b&gt;Blurred" in signed_in.get("/studies/pilot/adjudication/").text


def test_the_tallies_come_after_a_warning_and_unblind_an_observer(study):
    seat, client = expert_at_work(study, sees_tallies=True)
    assert "2 votes" not in client.get(URL).text and not reloaded(seat).unblinded
    client.post(URL, {"unblind": ""})
    client.get(URL), run_jobs()
    assert "2 votes" in client.get(URL).text and reloaded(seat).unblinded
    case, _ = decide(client, 0)
    assert adjudication.decisions(study)[case.item_id].saw_tallies


def test_a_decision_can_be_put_off_changed_and_withdrawn(study, signed_in):
    _, client = expert_at_work(study)
    later = client.get(URL).context["case"]
    client.post(URL, {"case": later.token, "later": ""})
    case, _ = decide(client, 0)
    assert case != later == client.get(URL).context["case"]
    again, _ = decide(client, study.labels.last().pk, url=client.post(URL, {"case": case.token, "change": ""}).url)
    assert {pk: one.label for pk, one in adjudication.decisions(study).items()} == {case.item_id: "no"}
    signed_in.post(f"/studies/pilot/adjudication/decisions/{again.pk}/withdraw/")
    assert not adjudication.decisions(study)


@pytest.mark.parametrize("role", ["observer", "coordinator", "both"])
def test_someone_who_is_removed_from_the_study_is_no_longer_an_adjudicator(study, signed_in, coordinator, role):
    user = make_user("expert")
    seat = None if role == "coordinator" else make_observer(study, "expert", user=user)
    if role != "observer":
        study.coordinators.add(user)
    adjudication.appoint(study=study, by=None, user=user, sees_tallies=True)
    if seat:
        members.remove_observer(observer=seat, by=coordinator)
    else:
        members.remove_coordinator(study=study, by=coordinator, user=user)
    assert len(signed_in.get("/studies/pilot/adjudication/").context["adjudicators"]) == (role == "both")
    make_observer(study, "expert", user=user)  # coming back does not bring the appointment back
    assert user.adjudicating.exists() == (role == "both")


def test_of_two_adjudicators_the_first_to_decide_stands(study):
    (one, _), (other, _) = expert_at_work(study), expert_at_work(study, "other")
    item = study.items.last().pk
    cases = [adjudication.open_case(adjudicator=seat.user.adjudicating.get(), item_id=item) for seat in (one, other)]
    adjudication.decide(case=cases[0], label=None, reason="Blurred")
    with pytest.raises(InputError, match="Another adjudicator"):
        adjudication.decide(case=cases[1], label=study.labels.first(), reason="Clear")


def test_an_item_that_has_reopened_is_not_put_before_the_expert(study):
    _, client = expert_at_work(study)
    members.leave_out(observer=study.observers.first(), by=None, reason="guessing")
    assert client.get(URL).context["case"] is None


def test_only_a_named_member_adjudicates(study, signed_in, coordinator):
    assert sign_in(Client(), study.observers.first().user).get(URL).status_code == 404
    assert signed_in.get("/studies/pilot/adjudication/decide/").status_code == 404
    appoint = "/studies/pilot/adjudication/adjudicators/"
    assert signed_in.post(appoint, {"user": make_user("outsider").pk}).status_code == 404
    signed_in.post(appoint, {"user": coordinator.pk})
    assert signed_in.get("/studies/pilot/adjudication/decide/").status_code == 200
    signed_in.post(f"{appoint}{study.adjudicators.get().pk}/dismiss/")
    assert signed_in.get("/studies/pilot/adjudication/decide/").status_code == 404


@pytest.mark.parametrize("dealt_before, then", [(False, ""), (True, ""), (False, "dismissed"), (False, "new account")])
def test_an_adjudicator_never_votes_on_an_item_that_they_know_is_disputed(study, dealt_before, then):
    crowd_options.set_plan(study=study, by=None, mode="panel", planned_votes=4)
    seat = make_observer(study, "expert")
    if dealt_before:
        look(seat)
    adjudicator = adjudication.appoint(study=study, by=None, user=seat.user, sees_tallies=False)
    adjudication.open_case(adjudicator=adjudicator, item_id=study.items.get(name="cell_1.png").pk)
    if then == "dismissed":
        adjudication.dismiss(adjudicator=adjudicator, by=None)
    elif then == "new account":
        members.give_seat(observer=seat, user=make_user("expert again"))
    assert study.adjudicators.filter(user=None).exists() == bool(then)
    assert {turn.item.name for turn in work(seat)} == {"cell_0.png", "cell_2.png"}


def test_an_adjudicator_who_is_named_again_has_still_seen_the_tallies(study):
    user, item = make_observer(study, "expert").user, study.items.get(name="cell_1.png").pk
    first = adjudication.appoint(study=study, by=None, user=user, sees_tallies=True)
    adjudication.show_tallies(case=adjudication.open_case(adjudicator=first, item_id=item))
    adjudication.dismiss(adjudicator=first, by=None)
    again = adjudication.appoint(study=study, by=None, user=user, sees_tallies=False)
    adjudication.decide(case=adjudication.open_case(adjudicator=again, item_id=item), label=None, reason="Blurred")
    assert adjudication.decisions(study)[item].saw_tallies

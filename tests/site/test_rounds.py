"""Rounds after the first: starting them, dealing them, and what stays hidden."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.report import sentences
from cytoquorum.annotate.core import log
from cytoquorum.annotate.counting.count import count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.exchange.exports.contents import Contents
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.items import images
from cytoquorum.annotate.labelling import crowd_options, dealing, observing, pace, voting
from cytoquorum.annotate.models.exports import Ledger
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.results import contributions
from cytoquorum.annotate.rounds import starting
from cytoquorum.annotate.studies import design
from tests.build import make_observer, make_study, memory_file, noise_png, sign_in, vote_all
from tests.cutout_build import shapes_study
from tests.forms import form_with
from tests.site.test_api import api_of
from tests.site.test_classifiers import catch_up


def start(study, *people, **options):
    return starting.start_round(study=study, by=None, people=people, **options)


def tallies(study, round):
    return count_votes(load_votes(study, round=round)).table.tallies().tolist()


def order(observer, round):
    return list(observer.votes.filter(round=round).order_by("id").values_list("item", flat=True))


@pytest.mark.parametrize("mode", Study.Mode.values)
def test_each_person_takes_their_rounds_in_order_and_each_round_in_an_order_of_its_own(coordinator, monkeypatch, mode):
    monkeypatch.setattr(dealing, "BLOCK_SIZE", 12)
    study = make_study(coordinator, items=20, planned_votes=2)
    Study.objects.update(mode=mode)
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    start(study, ann, bob)
    start(study, ann, images="sample", sample=5)
    vote_all(ann, "yes", most=20)
    vote_all(ann, "no")
    vote_all(bob, "no")
    assert list(ann.votes.order_by("id").values_list("round", flat=True)) == [1] * 20 + [2] * 20 + [3] * 5
    assert [tallies(study, number) for number in (1, 2, 3)] == [[[1, 1]] * 20, [[0, 2]] * 20, [[0, 1]] * 5]
    assert order(ann, 1) != order(ann, 2) != order(bob, 2)
    assert observing.queue_for(ann)["state"] == "finished"


def test_a_washout_runs_from_each_persons_own_last_answer(study):
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    vote_all(ann, "yes")
    vote_all(bob, "yes")
    bob.votes.update(cast_at=F("cast_at") - 15 * 86400)
    ann.votes.update(cast_at=F("cast_at") - 4 * 86400)
    start(study, ann, bob, washout_days=14)
    queue = observing.queue_for(ann)
    assert (queue["state"], queue["turns"]) == ("waiting", [])
    assert abs(queue["resumes_at"] - timezone.now() - timedelta(days=10)) < timedelta(minutes=1)
    vote_all(bob, "no")
    assert len(order(bob, 2)) == 6


def test_earlier_answers_are_out_of_reach(study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    last = ann.turns.latest("votes")
    start(study, ann)
    vote_all(ann, "no", most=1)
    with pytest.raises(InputError, match="another round"):
        voting.undo(observer=ann, token=last.token)
    assert contributions.of_observer(ann)["labels"] == []
    voting.undo(observer=ann, token=ann.turns.get(round=2, answered=True).token)
    vote_all(ann, "yes")
    assert tallies(study, 2) == [[1, 0]] * 6
    assert contributions.of_observer(ann)["labels"]
    assert [(load.done, load.total) for load in pace.workloads(study)] == [(6, 6)]


def test_nobody_is_dealt_blind_what_they_saw_with_an_aid(study):
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    vote_all(ann, "yes")
    start(study, bob, aid="tallies", images="sample", sample=2, only_this_round=True)
    bob.refresh_from_db()
    assert {turn["round"] for turn in observing.queue_for(bob)["turns"]} == {2}
    vote_all(bob, "yes")
    start(study, bob)
    starting.set_people(round=study.rounds.first(), by=None, people=[ann, bob])
    bob.refresh_from_db()
    vote_all(bob, "no")
    others = set(study.items.values_list("id", flat=True)) - set(order(bob, 2))
    assert set(order(bob, 1)) == set(order(bob, 3)) == others


def test_an_aid_that_was_on_screen_is_remembered_when_its_round_is_removed(study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    round = start(study, ann, aid="tallies")
    sent = {turn.item_id for turn in dealing.next_turns(ann)}
    starting.remove_round(round=round, by=None)
    start(study, ann)
    vote_all(ann, "no")
    assert set(order(ann, 2)) == set(order(ann, 1)) - sent != set()


def test_the_disputed_images_come_with_the_tallies_as_they_were_at_the_start(coordinator):
    study = make_study(coordinator, planned_votes=2)
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    vote_all(ann, "yes")
    vote_all(bob, lambda item: "no" if item.name == "cell_3.png" else "yes")
    start(study, ann, images="disputed", aid="tallies")
    study.observers.filter(pk=bob.pk).update(left_out_reason="Guessed")
    [turn] = observing.queue_for(ann)["turns"]
    assert turn["aid"] == {"tallies": [{"question": "", "votes": [["yes", 1], ["no", 1]]}]}
    assert ann.turns.get(token=turn["token"]).item.name == "cell_3.png"


def test_new_images_wait_until_the_round_in_hand_is_done(study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    start(study, ann)
    vote_all(ann, "yes", most=1)
    images.add_images(study=study, by=None, files=[memory_file("late.png", noise_png(99))])
    vote_all(ann, "yes")
    assert list(ann.votes.order_by("id").values_list("round", flat=True)) == [1] * 6 + [2] * 6 + [1]


def test_people_can_join_and_leave_and_no_vote_stops_counting(study):
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    round = start(study, ann, only_this_round=True)
    ann.refresh_from_db()
    vote_all(ann, "yes")
    starting.set_people(round=round, by=None, people=[ann, bob])
    vote_all(bob, "no", most=8)
    starting.set_people(round=round, by=None, people=[ann])
    assert dealing.next_turns(bob) == []
    assert sorted(tallies(study, 2)) == [[1, 0]] * 4 + [[1, 1]] * 2
    study.observers.filter(pk=bob.pk).update(left_out_reason="Guessed")
    starting.set_people(round=round, by=None, people=[ann])
    assert load_votes(study, round=2).planned == 1


def test_only_a_round_with_no_answers_can_be_removed(study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    round = start(study, ann)
    assert dealing.next_turns(ann)
    starting.remove_round(round=round, by=None)
    assert dealing.next_turns(ann) == []
    round = start(study, ann)
    vote_all(ann, "no", most=1)
    with pytest.raises(InputError, match="has answers"):
        starting.remove_round(round=round, by=None)


def test_a_models_suggestions_come_from_folds_without_the_images_group(coordinator):
    """Each patient's labels follow another rule, so only a model that had seen the patient could echo their votes."""
    study = shapes_study(coordinator, items=36, observers=1, mislabel=lambda _, number: number >= 18)
    ann = make_observer(study, "ann")
    with pytest.raises(InputError, match="no trained model"):
        start(study, ann, aid="model")
    study.items.update(group="one patient")
    catch_up()
    with pytest.raises(InputError, match="own group"):
        start(study, ann, aid="model")
    study.items.filter(name__in=[f"cell_{number}.png" for number in range(18)]).update(group="another")
    with pytest.raises(InputError, match="own group"):
        start(study, ann, aid="model")
    Study.objects.update(revision=F("revision") + 1)
    catch_up()
    round = start(study, ann, aid="model")
    voted = dict(study.votes.values_list("item", "label__name"))
    shown = {row.item_id: row.aid["suggestion"] for row in round.round_items.all()}
    assert len(shown) == 36
    assert sum(shown[item] == voted[item] for item in shown) <= 4


def test_an_aided_round_gives_final_labels_that_are_marked_as_aided(study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    round = start(study, ann, aid="tallies")
    with pytest.raises(InputError, match="no answers yet"):
        starting.let_count(round=round, by=None)
    vote_all(ann, "no")
    starting.let_count(round=round, by=None)
    assert log.sentence(study.events.first()) == "Let round “2”, which is aided, give the final labels."
    final = count_votes(load_votes(study)).final_labels
    assert (final.label.tolist(), final.aided) == ([1] * 6, True)
    assert tallies(study, 1) == [[1, 0]] * 6


def test_a_round_over_some_images_gives_their_final_labels_and_leaves_the_others(study):
    crowd_options.set_plan(study=study, by=None, mode="panel", planned_votes=2, rule="majority")
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob", cohort="guests")
    vote_all(ann, "yes")
    vote_all(bob, lambda item: "no" if item.name < "cell_2" else "yes")
    round = start(study, ann, bob, images="disputed", aid="tallies")
    vote_all(ann, "no")
    vote_all(bob, lambda item: "no" if item.name == "cell_0.png" else "yes")
    starting.let_count(round=round, by=None)
    count = count_votes(load_votes(study))
    assert count.item_ids[count.left_open].tolist() == [study.items.get(name="cell_1.png").pk]
    expected = [("", ""), ("no", "aided round"), *[("yes", "rule")] * 4]
    Ledger.objects.create(study=study)
    for public in False, True:
        contents = Contents(study, Options(public=public))
        assert sorted(*(own.values() for own in contents.finals.values())) == expected
    assert "4 by majority and 1 by an aided round" in sentences.final(contents.analysis)
    design.change_settings(study=study, by=None, state="closed")
    guests = Contents(study, Options(public=True, cohort="guests")).count.final_labels
    assert sorted(guests.label[guests.source_names() == "aided round"]) == [0, 1]


def test_two_coordinators_do_not_start_the_same_round_unawares(signed_in, study):
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    vote_all(ann, "yes")
    stale = form_with("washout_days", signed_in.get("/studies/pilot/rounds/"))
    start(study, ann, name="Again")
    members.remove_observer(observer=bob, by=None)
    refused = signed_in.post("/studies/pilot/rounds/", stale)
    assert "someone made “Again”" in refused.text and "has left the study" in refused.text
    assert study.rounds.count() == 2
    signed_in.post("/studies/pilot/rounds/", form_with("washout_days", refused))
    assert study.rounds.count() == 3


def test_a_round_does_not_wait_for_someone_who_was_removed_before_they_began(study, coordinator):
    ann, bob = make_observer(study, "ann"), make_observer(study, "bob")
    vote_all(ann, "yes")
    round = start(study, ann, bob)
    members.remove_observer(observer=bob, by=coordinator)
    round.refresh_from_db()
    assert round.planned_votes == 1


def test_a_coordinator_who_observes_starts_a_round_and_stays_blind(signed_in, study, coordinator):
    seat = make_observer(study, "", user=coordinator)
    vote_all(seat, "yes")
    form = {"people": seat.pk, "washout_days": 0}
    assert "would know" in signed_in.post("/studies/pilot/rounds/", form | {"images": "disputed"}).text
    assert "from 1 to 6" in signed_in.post("/studies/pilot/rounds/", form | {"images": "sample", "sample": 7}).text
    assert "0 of 6" in signed_in.post("/studies/pilot/rounds/", form | {"images": "all"}, follow=True).text
    seat.refresh_from_db()
    assert (study.rounds.count(), seat.unblinded) == (2, False)


def test_rounds_and_tests_through_the_api(study, coordinator):
    api, ann, bob = api_of(coordinator), make_observer(study, "ann"), make_observer(study, "bob")
    study.rounds.update(planned_votes=1)
    vote_all(ann, "yes")

    def send(method, address, **body):
        return getattr(api, method)(f"/api/studies/pilot/{address}", body, content_type="application/json")

    assert send("post", "rounds/", people=[0]).status_code == 400
    made = send("post", "rounds/", people=[ann.pk], images="sample", sample=4, name="Again").json()
    assert (made["number"], made["images"], made["counts"]) == (2, 4, False)
    assert send("post", "rounds/", people=[ann.pk], name="again").status_code == 400
    test = send("post", "tests/", people=[ann.pk], answers="final", size=3, pass_percent=100).json()
    vote_all(ann, "yes")
    changed = send("patch", "rounds/2/", people=[ann.pk, bob.pk], counts=True).json()
    assert changed["counts"]
    assert [(one["done"], one["total"]) for one in changed["progress"]] == [(4, 4), (0, 4)]
    assert [one["number"] for one in api.get("/api/studies/pilot/rounds/").json()["results"]] == [1, 2]
    [sheet] = api.get("/api/studies/pilot/tests/").json()["results"][0]["sheets"]
    assert (sheet["passed"], sheet["by_label"]) == (True, {"yes": [3, 3]})
    assert send("delete", f"rounds/{test['number']}/").status_code == 400


def test_an_observers_total_keeps_what_they_did_in_a_round_that_they_left(client, study):
    ann = make_observer(study, "ann")
    vote_all(ann, "yes")
    round = start(study, ann)
    vote_all(ann, "no", most=2)
    starting.set_people(round=round, by=None, people=[])
    assert sign_in(client, ann.user).get("/observe/pilot/").context["total"] == ann.answered == 8

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.core.log import sentence
from cytoquorum.annotate.counting.count import Reason, count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import dealing, voting
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.votes import Import, Kind, Vote
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from tests.build import cast_vote, make_observer, make_study, vote_all


def reasons(study, **view):
    return [Reason(reason).code for reason in count_votes(load_votes(study), **view).reasons]


def status(study):
    return count_votes(load_votes(study)).consensus.status_names()[0]


@pytest.fixture
def single(coordinator):
    return make_study(coordinator, items=1, planned_votes=5)


def panel(study, *labels, cohort=""):
    seats = [make_observer(study, f"observer {study.observers.count()}", cohort=cohort) for _ in labels]
    for seat, label in zip(seats, labels, strict=True):
        vote_all(seat, label)
    return seats


def test_no_votes_give_an_empty_table(study):
    count = count_votes(load_votes(study))
    assert (len(count.table), len(count.table.items), count.table.observers) == (0, 6, [])


def test_a_later_vote_is_kept_and_counts_once_the_plan_is_raised(single):
    panel(single, *["yes"] * 5, "no")
    assert (reasons(single)[-1], status(single)) == ("beyond the plan", "consensus")
    design.change_settings(study=single, by=None, planned_votes=6)
    assert (reasons(single)[-1], status(single)) == ("", "disputed")
    assert "from 5 to 6" in sentence(single.events.first())


def test_a_correction_keeps_its_place_in_the_plan(single):
    first, *_ = panel(single, *["no"] + ["yes"] * 5)
    voting.undo(observer=first, token=first.turns.get().token)
    vote_all(first, "yes")
    assert reasons(single) == ["corrected", "", "", "", "", "beyond the plan", ""]
    assert status(single) == "consensus"


def test_cannot_judge_takes_no_place_in_the_plan(single):
    seat = make_observer(single, "unsure")
    token = dealing.next_turns(seat)[0].token
    voting.skip(observer=seat, token=token)
    cast_vote(observer=seat, token=token, label_id=None)
    panel(single, *["yes"] * 5)
    assert reasons(single) == ["cannot judge"] + [""] * 5
    assert count_votes(load_votes(single)).cannot_judge.tolist() == [1]


def test_cohorts_left_out_observers_and_excluded_items(single):
    [expert] = panel(single, "yes", cohort="experts")
    panel(single, "no", cohort="students")
    design.change_settings(study=single, by=None, uncounted_cohorts=["students"])
    assert reasons(single) == ["", "cohort not counted"]
    assert reasons(single, cohorts=["students"]) == ["cohort not counted", ""]
    members.leave_out(observer=expert, by=None, reason="misread the question")
    assert reasons(single)[0] == "observer left out"
    assert reasons(single, left_out=[])[0] == ""
    details.exclude(item=single.items.get(), by=None, reason="torn")
    assert reasons(single) == ["item excluded"] * 2
    assert count_votes(load_votes(single)).table.items == []


def test_an_import_shows_while_complete_and_is_final_until_the_plan_rises(single):
    table = Import.objects.create(study=single, planned_votes=5)
    for index in range(5):
        seat = Observer.objects.create(study=single, name=str(index))
        Vote.objects.create(
            study=single, item=single.items.get(), observer=seat, label=single.labels.first(), imported=table
        )
    assert reasons(single) == []
    single.imports.update(state=Import.State.COMPLETE)
    assert status(single) == "consensus"
    assert count_votes(load_votes(single)).votes_wanted.tolist() == [0]
    assert count_votes(load_votes(single), cohorts=["others"]).votes_wanted.tolist() == [5]  # none of them counts
    design.change_settings(study=single, by=None, planned_votes=6)
    assert status(single) == "provisional"
    design.change_settings(study=single, by=None, state="closed")
    assert status(single) == "consensus"


@pytest.mark.parametrize("seed", range(5))
def test_counting_agrees_with_a_plain_loop(coordinator, seed):
    rng = random.Random(seed)
    study = make_study(coordinator, items=4, planned_votes=3)
    seats = [Observer.objects.create(study=study, name=str(n), left_out_reason="x" * (n == 0)) for n in range(6)]
    study_items, labels = list(study.items.all()), [*study.labels.all(), None]
    for _ in range(40):
        choices = {"item": rng.choice(study_items), "observer": rng.choice(seats), "label": rng.choice(labels)}
        Vote.objects.create(study=study, kind=rng.choice([Kind.REGULAR] * 4 + list(Kind)), **choices)
    pairs, counting = {}, []  # someone's place on an item is that of their first vote on it
    for vote in study.votes.order_by("id"):
        pairs.setdefault((vote.item, vote.observer), []).append(vote)
    for (item, seat), votes in pairs.items():
        first = next((vote for vote in votes if vote.kind == Kind.REGULAR), None)
        usable = first and first.label and not seat.left_out_reason and all(v.kind != Kind.PRACTICE for v in votes)
        if usable and sum(earlier.item == item for earlier in counting) < 3:
            counting.append(first)
    expected = [(vote.item.name, vote.observer.name, vote.label.name) for vote in sorted(counting, key=lambda v: v.pk)]
    table = count_votes(load_votes(study)).table
    rows = zip(table.item, table.observer, table.label, strict=True)
    assert [(table.items[i], table.observers[o], table.labels[k]) for i, o, k in rows] == expected


def test_some_items_votes_come_in_order_of_arrival_without_reading_all(study):
    for name in "ab":
        vote_all(make_observer(study, name), "yes")
    with CaptureQueriesContext(connection) as asked:
        part = load_votes(study, item_ids=range(study.items.first().pk, study.items.first().pk + 5000))
    assert part.ids.tolist() == sorted(study.votes.values_list("id", flat=True))
    if connection.vendor == "sqlite":
        (query,) = (one["sql"] for one in asked if 'FROM "annotate_vote"' in one["sql"])
        assert "votes_on_an_item" in str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {query}").fetchall())


def test_the_reasons_in_files_are_those_of_the_first_release():
    assert [reason.code for reason in Reason][:12] == [
        *("", "corrected", "practice", "test", "set aside in its file", "repeat", "item excluded", "observer left out"),
        *("cohort not counted", "cannot judge", "beyond the plan", "after the item was decided"),
    ]


def test_remembered_votes_are_brought_up_to_date_by_fetching_only_the_new_ones(study):
    remembered = {}

    def is_up_to_date():
        quick, afresh = load_votes(study, remembered=remembered), load_votes(study)
        columns = "ids", "item", "observer", "label", "kind", "corrected"
        return all(getattr(quick, column).tolist() == getattr(afresh, column).tolist() for column in columns)

    ann, bo = make_observer(study, "Ann"), make_observer(study, "Bo")
    assert is_up_to_date()
    vote_all(ann, "yes", most=4)
    assert is_up_to_date()
    vote_all(bo, "no", most=2)
    assert is_up_to_date() and is_up_to_date()
    study.votes.filter(observer=bo).update(observer=ann)
    assert not is_up_to_date()  # the old rows were not read again
    with changing(study):  # as a merge does
        pass
    assert is_up_to_date()

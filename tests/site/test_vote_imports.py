import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from cytoquorum.analysis.agreement.consensus import CONSENSUS
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.reading import read_answers
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.counting.count import Reason, count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.exchange.imports import imported_names, vote_imports, vote_uploads, withdrawals
from cytoquorum.annotate.labelling import dealing, known_items
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from tests.build import make_observer, make_study, run_jobs, vote_all
from tests.site.results import opened, quick_charts, text_of  # noqa: F401
from tests.vote_files import named_file, triples

HEADER = "item,observer,label\n"
TWO = HEADER + "cell_0.png,A,yes\ncell_0.png,B,no\ncutouts\\CELL_1.png,A,No\nlater.png,A,yes\n"
TWO_VOTES = {
    ("cell_0.png", "A", "yes"),
    ("cell_0.png", "B", "no"),
    ("cell_1.png", "A", "no"),
    ("later.png", "A", "yes"),
}


def bring(study, text, add_labels=False, **options):
    options = ReadOptions(**options)
    votes = read_answers(named_file(text), options)
    return vote_imports.import_votes(study=study, by=None, votes=votes, options=options, add_labels=add_labels)


def count(study):
    return count_votes(load_votes(study))


def undo(batch):
    withdrawals.withdraw(batch=batch, by=None)
    withdrawals.clear_away(batch=batch)


def state(study):
    study.refresh_from_db()
    names = [list(table.values_list("name", flat=True)) for table in (study.items, study.observers, study.labels)]
    return names, study.votes.count(), study.planned_votes, study.uncounted_cohorts


def test_votes_find_their_images_and_are_final(study):
    bring(study, TWO)
    assert triples(count(study).table) == TWO_VOTES
    assert count(study).final.sum() == 3
    assert study.observers.get(name="A").answered == 3


def test_a_second_run_changes_nothing_and_a_grown_file_adds_its_new_rows(study):
    bring(study, TWO + "cell_0.png,A,yes\n")
    before = state(study), study.revision, study.events.count()
    assert "There was nothing to add." in bring(study, TWO + "cell_0.png,A,yes\n")
    assert (state(study), study.revision, study.events.count()) == before
    bring(study, TWO + "cell_0.png,A,yes\ncell_2.png,B,no\n")
    assert (study.votes.count(), sum(count(study).reasons == Reason.REPEAT)) == (6, 1)


def test_a_second_round_is_repeats_only_if_its_times_show_it(study):
    timed = "item,observer,label,timestamp\ncell_0.png,A,{},2025-03-0{}T10:00:00Z\n"
    for text in timed.format("yes", 1), timed.format("yes", 2), timed.format("yes", 2), HEADER + "cell_0.png,A,no\n":
        bring(study, text)
    assert count(study).reasons.tolist() == [Reason.COUNTS, Reason.REPEAT, Reason.SET_ASIDE_IN_ITS_FILE]


def test_the_plan_rises_so_that_every_vote_counts_and_stays_final(coordinator):
    study = make_study(coordinator, planned_votes=1)
    bring(study, HEADER + "cell_0.png,A,yes\ncell_1.png,A,yes\n")
    bring(study, HEADER + "cell_0.png,B,yes\n")
    assert (study.planned_votes, len(count(study).table), count(study).final.sum()) == (2, 3, 2)
    design.change_settings(study=study, by=None, planned_votes=3)
    assert not count(study).final.any()


def test_more_observers_on_one_image_leave_the_panels_other_results_as_they_were(coordinator):
    study = make_study(coordinator, planned_votes=4)
    for name in "abcd":
        seat = make_observer(study, name)
        vote_all(seat, lambda item, name=name: "no" if name in "ab" and item.name < "cell_3" else "yes")
    before = count(study).final_labels
    bring(study, HEADER + "cell_0.png,X,no\ncell_0.png,Y,no\n")
    after = count(study).final_labels
    assert (study.planned_votes, after.rule) == (6, before.rule)
    assert (before.label.tolist(), after.label.tolist()) == ([-1, -1, -1, 0, 0, 0], [1, -1, -1, 0, 0, 0])
    assert after.left_open.tolist() == [False, True, True, False, False, False]
    design.change_settings(study=study, by=None, planned_votes=7)
    assert not count(study).final.any()


def test_an_unknown_label_is_refused_and_changes_nothing(study):
    before = state(study)
    with pytest.raises(InputError, match=r"“maybe”.*--map-label"):
        bring(study, HEADER + "new.png,A,maybe\n")
    with pytest.raises(InputError, match="more than 255"):
        bring(study, HEADER + f"{'x' * 300},A,yes\n")
    assert state(study) == before


def test_undo_leaves_the_study_as_it_was(coordinator):
    study = make_study(coordinator, planned_votes=1)
    before = state(study)
    bring(study, TWO + "later.png,B,maybe\n", add_labels=True)
    withdrawals.withdraw(batch=study.imports.get(), by=None)
    assert len(count(study).table) == 0
    withdrawals.clear_away(batch=study.imports.get())
    assert state(study) == before
    bring(study, TWO)
    assert triples(count(study).table) == TWO_VOTES


def test_an_import_that_a_later_one_relies_on_is_undone_second(study):
    before = state(study)
    bring(study, TWO)
    bring(study, TWO + "later.png,B,no\n")
    first, second = study.imports.order_by("id")
    with pytest.raises(InputError, match="Undo that one first"):
        undo(first)
    undo(second)
    assert triples(count(study).table) == TWO_VOTES
    undo(first)
    assert state(study) == before


def test_an_interrupted_import_never_shows_and_leaves_nothing(study, monkeypatch):
    monkeypatch.setattr(vote_imports, "CHUNK", 2)
    before = state(study)

    def interrupt(step, done, total):
        if step == "Storing the votes" and done:
            assert (study.votes.count(), len(count(study).table)) == (2, 0)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vote_imports.import_votes(study=study, by=None, votes=read_answers(named_file(TWO)), progress=interrupt)
    assert state(study) == before


def test_renamed_and_merged_names_are_found_by_the_next_import(study):
    bring(study, TWO + "cell_3.png,1,no\n", map_observer={"1": "C"})
    imported_names.rename(observer=study.observers.get(name="A"), by=None, name="First")
    first = study.observers.get(name="First")
    assert imported_names.merge(observer=study.observers.get(name="B"), into=first, by=None).overlap == 1
    assert "There was nothing to add." in bring(study, TWO + "cell_3.png,1,no\n")
    assert count(study).table.observers == ["First", "C"]
    with pytest.raises(InputError, match="merge them"):
        imported_names.rename(observer=first, by=None, name="c")


def test_an_account_is_spared_what_it_has_imported_and_gets_it_back_on_undo(study):
    seat = make_observer(study, "Pathologist")
    dealing.next_turns(seat)
    bring(study, TWO)
    imported_names.merge(observer=study.observers.get(name="A"), into=seat, by=None)
    vote_all(seat, "no")
    assert seat.votes.filter(imported=None).count() == 4
    with pytest.raises(InputError, match="takes part on this site"):
        imported_names.merge(observer=seat, into=study.observers.get(name="B"), by=None)
    undo(study.imports.get())
    assert {turn.item.name for turn in dealing.next_turns(seat)} == {"cell_0.png", "cell_1.png"}


def test_an_exported_table_counts_as_it_did(coordinator):
    rows = [
        ("1", "A", "no", "corrected", "regular", "lab"),
        ("1", "B", "yes", "observer left out", "regular", "lab"),
        ("1", "C", "yes", "cohort not counted", "regular", "guests"),
        ("1", "D", "", "cannot judge", "regular", "lab"),
        ("1", "A", "yes", "", "regular", "lab"),
        ("1", "E", "no", "beyond the plan", "regular", "lab"),
        ("1", "A", "no", "repeat", "repeat", "lab"),
        ("2", "A", "no", "practice", "practice", "lab"),
        ("3", "A", "no", "item excluded", "regular", "lab"),
        ("4", "A", "no", "set aside in its file", "set_aside", "lab"),
    ]
    text = "item,observer,label,reason,kind,cohort,counts\n"
    text += "".join(f"{','.join(row)},{'no' if row[3] else 'yes'}\n" for row in rows)
    study = make_study(coordinator, items=0, planned_votes=1)
    bring(study, text)
    assert [Reason(reason).code for reason in count(study).reasons] == [row[3] for row in rows]
    undo(study.imports.get())
    assert state(study) == ([[], [], ["yes", "no"]], 0, 1, [])

    roomy = make_study(coordinator, items=0, planned_votes=5)
    make_observer(roomy, "B", cohort="guests")
    bring(roomy, text)
    assert triples(count(roomy).table) == {("1", "A", "yes")}


def finished(response):
    run_jobs()
    return Job.objects.get(pk=response.url.split("/")[-2])


def upload(client, study, name, data):
    key = uuid.uuid4().hex
    uploads.store_part(study=study, upload=key, number=0, pieces=[(0, name, len(data))], data=data)
    return finished(client.post(reverse("vote-imports", args=[study.slug]), {"upload": key}))


def test_the_page_asks_previews_and_then_imports(signed_in, study):
    job = upload(signed_in, study, "votes.csv", b"item,wer,label\ncell_0.png,<b>A,1\ncell_0.png,B,0\ncell_0.png,C,2\n")
    assert 'value="wer"' in signed_in.get(job.get_absolute_url()).text
    job = finished(signed_in.post(reverse("read-votes-again", args=[study.slug, job.pk]), {"observer_column": "wer"}))
    assert "<b>A" not in signed_in.get(job.get_absolute_url()).text
    assert state(study)[1] == 0

    confirm = reverse("confirm-import", args=[study.slug, job.pk])
    assert "Say which of the study" in signed_in.post(confirm, follow=True).text
    yes, no = study.labels.all()
    finished(
        signed_in.post(confirm, {"label-0": no.pk, "label-1": yes.pk, "label-2": "leave out", "observer-1": "Second"})
    )
    assert triples(count(study).table) == {("cell_0.png", "<b>A", "yes"), ("cell_0.png", "Second", "no")}
    assert "<b>A" not in signed_in.get(reverse("vote-imports", args=[study.slug])).text

    signed_in.post(reverse("undo-import", args=[study.slug, study.imports.get().pk]))
    run_jobs()
    assert not study.observers.exists()


def test_a_file_that_cannot_be_read_gets_its_message(signed_in, study):
    assert "votes.json is not valid JSON" in upload(signed_in, study, "votes.json", b"[{").result["error"]


def test_labels_that_nobody_was_offered_are_replaced_and_come_back_on_undo(coordinator):
    study = make_study(coordinator, labels=["CTC", "no CTC"])
    votes = "".join(f"cell_0.png,{name},{'other' if name == 'E' else 'mitosis'}\n" for name in "ABCDE")
    assert "replace “CTC”, “no CTC”" in " ".join(bring(study, HEADER + votes, add_labels=True))
    assert sorted(count(study).table.labels) == ["mitosis", "other"]
    assert CONSENSUS not in count(study).consensus.status  # 4 of 5 is enough only among four labels
    bring(study, HEADER + "cell_1.png,A,unsure\n", add_labels=True)
    assert study.labels.count() == 3
    for batch in study.imports.order_by("-id"):
        undo(batch)
    assert list(study.labels.values_list("name", "positive")) == [("CTC", True), ("no CTC", False)]


@pytest.mark.parametrize("use", ["grid", "practice"])
def test_undo_keeps_an_imported_label_that_other_work_rests_on(study, coordinator, use):
    bring(study, HEADER + "cell_0.png,A,yes\ncell_1.png,A,no\ncell_2.png,A,rare\ncell_3.png,A,odd\n", add_labels=True)
    item, rare = study.items.get(name="cell_4.png"), study.labels.get(name="rare")
    if use == "grid":
        answer = {"suggested": rare.pk, "answer": rare.pk, "answered_at": timezone.now()}
        study.reviews.create(kind="unlabelled").tiles.create(item=item, confidence=1, **answer)
    else:
        known_items.pick(item=item, by=None, role="practice", label=rare)
    vote_uploads.undo_import(study.imports.get(), by=coordinator)
    run_jobs()
    assert [label.name for label in study.labels] == ["yes", "no", "rare"]
    assert study.events.filter(action="REMOVED_LABEL").get().by == coordinator.name


def test_merging_keeps_flags(study):
    bring(study, TWO)
    one, other = study.observers.all()
    for observer, name in (one, "cell_0.png"), (one, "cell_1.png"), (other, "cell_0.png"):
        observer.flags.create(item=study.items.get(name=name), note=observer.name)
    imported_names.merge(observer=one, into=other, by=None)
    assert set(other.flags.values_list("item__name", "note")) == {("cell_0.png", "B"), ("cell_1.png", "A")}


def test_an_unused_label_stays_once_observers_have_had_the_choice(study):
    vote_all(make_observer(study, "A"), "yes", most=1)
    bring(study, HEADER + "cell_0.png,B,maybe\n", add_labels=True)
    assert count(study).table.labels == ["yes", "no", "maybe"]


def panel(*names, time=""):
    rows = (f"cell_{item}.png,{name},yes,{time}\n" for name in names for item in range(3))
    return "item,observer,label,timestamp\n" + "".join(rows)


def merge(study, name, into):
    one, other = (study.observers.get(name=own) for own in (name, into))
    return imported_names.merge(observer=one, into=other, by=None)


@pytest.mark.parametrize(("days", "repeats"), [("", 0), ("11", 0), ("12", 3)])
def test_merging_a_misspelling_takes_back_its_plan_and_makes_no_false_repeats(coordinator, days, repeats):
    study = make_study(coordinator, planned_votes=2)
    first, second = [f"2025-03-0{day}T10:00:00Z" for day in days] or ["", ""]
    bring(study, panel("Anna", "B", "C", time=first))
    bring(study, panel("Ana", time=second))
    assert merge(study, "Ana", "Anna") == imported_names.Merged(3, 3 - repeats, planned_votes=3)
    found = count(study)
    assert (len(found.table), sum(found.reasons == Reason.REPEAT), found.final.sum()) == (9, repeats, 3)
    for batch in study.imports.order_by("-id"):
        undo(batch)
    assert state(study)[2] == 2


def test_merging_leaves_a_plan_that_the_coordinator_chose(study):
    bring(study, panel("Anna", "Ana"))
    assert merge(study, "Ana", "Anna").planned_votes is None


def test_merging_never_changes_whose_votes_count(study):
    bring(study, panel("Anna", "Ana"))
    members.leave_out(observer=study.observers.get(name="Ana"), by=None, reason="Careless")
    for pair in ("Ana", "Anna"), ("Anna", "Ana"):
        with pytest.raises(InputError, match="Ana is left out, and Anna is counted"):
            merge(study, *pair)


def bring_back(client, study, name):
    address = reverse("bring-back", args=[study.slug, study.observers.get(name=name).pk])
    return client.post(address, {"reason": "A mistake"}, follow=True).text


def test_bringing_an_observer_back_keeps_imported_votes_in(coordinator, signed_in):
    study = make_study(coordinator, planned_votes=2)
    bring(study, panel("A", "B"))
    members.leave_out(observer=study.observers.get(name="A"), by=None, reason="Careless")
    bring(study, panel("C"))
    assert "now plans 3 votes" in bring_back(signed_in, study, "A")
    assert (len(count(study).table), count(study).final.sum()) == (9, 3)


def test_a_new_cohort_has_the_votes_read_only_for_someone_who_did_not_count(coordinator, signed_in):
    study = make_study(coordinator, planned_votes=2)
    bring(study, panel("A", "B"))
    members.leave_out(observer=study.observers.get(name="A"), by=None, reason="Careless")
    for name, is_read in ("B", False), ("A", True):
        observer = study.observers.get(name=name)
        with CaptureQueriesContext(connection) as queries:
            signed_in.post(reverse("set-cohort", args=[study.slug, observer.pk]), {"cohort": "Students"})
        assert any("annotate_vote" in query["sql"] for query in queries) == is_read
        assert study.observers.get(name=name).cohort == "Students"


def test_bringing_an_observer_back_says_whose_votes_lose_their_place(coordinator, signed_in):
    study = make_study(coordinator, planned_votes=1)
    vote_all(first := make_observer(study, "A"), "yes")
    members.leave_out(observer=first, by=None, reason="Careless")
    vote_all(make_observer(study, "B"), "no")
    assert "no room for 6 votes of B. To count them too, raise it to 2." in bring_back(signed_in, study, "A")
    assert state(study)[2] == 1
    assert "Beyond the plan 6 votes" in text_of(opened(signed_in, reverse("warnings", args=[study.slug])))


def test_the_mitoses_in_the_ctc_template_have_the_consensus_of_their_own_two_labels(coordinator, shared):
    study = make_study(coordinator, items=0, labels=["CTC", "no CTC"])
    votes = read_answers(shared / "data/mitosis-5-experts/votes.csv")
    vote_imports.import_votes(study=study, by=None, votes=votes, add_labels=True)
    assert (count(study).consensus.status == CONSENSUS).sum() == 633


def test_merging_keeps_the_answers_of_another_round(study):
    bring(study, panel("Anna", "Ana"))
    study.votes.filter(observer__name="Ana").update(round=2)
    assert merge(study, "Ana", "Anna") == imported_names.Merged(0, 0, planned_votes=None)

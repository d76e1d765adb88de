"""Seeded sequences of all that can be done to a study, against a plain list of answers.

CYTOQUORUM_TEST_SEEDS=10-200 runs other seeds than the kept one.
"""

import contextlib
import os
import random
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import open_with_own_name
from cytoquorum.analysis.progress import silent
from cytoquorum.annotate.exchange.exports import archive
from cytoquorum.annotate.exchange.exports.contents import Contents
from cytoquorum.annotate.exchange.exports.export_jobs import make_export
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.exchange.imports.study_imports import import_export
from cytoquorum.annotate.exchange.imports.unpacking import unpack
from cytoquorum.annotate.labelling import dealing
from cytoquorum.annotate.labelling.forecast import Forecast
from cytoquorum.annotate.people import members
from cytoquorum.annotate.results import result_pages
from cytoquorum.annotate.results.selection import Selection
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import QuestionDraft, question_drafts
from tests.questions import answer_all
from tests.site.study_walk import BY_VOTES, Walk
from tests.site.test_importing_questions import bring

SEEDS = range(*map(int, os.environ.get("CYTOQUORUM_TEST_SEEDS", "23-24").split("-")))
STEPS = 36
HAS_NO_ROOM = "beyond the plan", "after the item was decided"


class CheckedWalk(Walk):
    def release(self):
        """It gives an equal study, and no image changes its split."""
        name = next(self.fresh)
        with (path := self.folder / f"{name}.zip").open("w+b") as file:
            make_export(study=self.study, options=Options(name=name), file=file)
        with open_with_own_name(path) as folder, never_refused():
            export = unpack(folder, silent)
            import_export(slug=name, by=self.study.coordinators.get(), export=export)
        for row in (row for row in export.items if row["file"] and row["split"] in ("train", "validation", "test")):
            assert self.splits.setdefault(row["item"], row["split"]) == row["split"]
        assert Counter(self.votes(name)) == Counter(self.votes())
        for question in self.study.questions.all():
            assert self.verdicts(name, question=question.name) == self.verdicts(question=question.name)

    def check(self):
        """No answer is lost, made up or changed, and the export lists them as the API does."""
        votes, contents = self.votes(), Contents(self.study, Options())
        standing = [row[:5] for row in votes if row[5] in ("", *HAS_NO_ROOM)]
        first = self.first_answers().values()
        of_cohorts = (one for one in first if self.cohorts.get(one.observer, "") not in self.uncounted)
        wanted = [(*one.key, one.said) for one in of_cohorts if not self.ruled_out & {*one.key}]
        assert Counter(standing) == Counter(row for row in wanted if row[4] is not None)
        header, rows = contents.vote_rows()
        exported = (dict(zip(header, row, strict=True)) for row in rows)
        names = "question", "item", "observer", "label", "reason"
        assert Counter(tuple(map(row.get, names)) for row in exported) == Counter(
            (question, item, who, "" if said is None else said, reason)
            for question, _, item, who, said, reason in votes
        )
        usual = self.study.question, self.study.rounds.get(number=self.study.main_round)
        for question, round in usual, (self.one_of(self.study.questions.all()), self.one_of(self.study.rounds.all())):
            own = [row for row in votes if row[:2] == (question.name, round.name)]
            self.check_counts(question, round, own, contents)
        first = self.study.question.name, self.study.rounds.first().name
        begun = {row[2] for row in votes if row[:2] == first and not row[5]} - {"unpictured.png"}
        outlook = Forecast(self.study).outlook
        assert outlook.finished + outlook.under_way == len(begun)

    def check_final(self, question, round, item, verdict, all_votes, later):
        """An adjudication comes first, then the votes' label, then the latest review. Only one round takes either."""

        def latest(decisions):
            own = [one.said for one in decisions if (one.question, one.item) == (question.name, item)]
            return own[-1] if own and round.number == self.study.main_round else None

        found = verdict["final_label"], verdict["final_source"]
        by_votes, source = found[0] if found[1] in BY_VOTES else None, "aided rule" if round.aid else "rule"
        if all_votes and self.study.rule in ("majority", "unanimous"):
            needed = len(all_votes) // 2 + 1 if self.study.rule == "majority" else max(len(all_votes), 2)
            by_votes = next((one for one in all_votes if all_votes.count(one) >= needed), None)
        if later:  # the round that counts has only some images, and this is one
            by_votes, source = later["final_label"], "later round" if later["final_source"] == "rule" else "aided round"
        in_order = [
            (latest(self.decided.values()), "adjudication"),
            (by_votes, source),
            (latest(self.reviewed.values()), "reviewed"),
        ]
        assert found == next((one for one in in_order if one[0]), (None, None))

    def check_counts(self, question, round, votes, contents):
        """The API, the export, the report and the dashboard all count those votes, and give the same final labels."""
        counted, planned = [row for row in votes if not row[5]], round.planned_votes or self.study.planned_votes
        verdicts = self.verdicts(question=question.name, round=round.name)
        assert {row[2] for row in counted} <= verdicts.keys()
        counting, later = self.study.rounds.get(number=self.study.counting_round), {}
        if round != counting and round.number == self.study.main_round:
            later = self.verdicts(question=question.name, round=counting.name)
        for item, verdict in verdicts.items():
            said = [row[4] for row in counted if row[2] == item]
            assert len(said) <= planned
            if question.number == self.study.lead_question and "beyond the plan" in {
                r[5] for r in votes if r[2] == item
            }:
                assert len(said) == planned or self.study.mode in ("early", "decided")
            if question.is_number:
                reread = later.get(item, {}).get("final_label")
                assert verdict["final_label"] == (statistics.median(said) if said and reread is None else reread)
            else:
                assert +Counter(verdict["votes"]) == Counter(said)
                self.check_final(
                    question, round, item, verdict, said if len(said) == planned else None, later.get(item)
                )
        finals = {item: row["final_label"] for item, row in verdicts.items() if row["final_label"] is not None}
        if round.number == self.study.main_round:
            assert {item: said for item, (said, _) in contents.finals[question.name].items() if said != ""} == finals
        results = result_pages.results_of(self.study, Selection(question=question.number, round=round.number))
        dashboard = result_pages.build("summary", results)
        assert dashboard.shown["any_votes"] == bool(counted)
        if counted:
            chapters = contents.findings.chapters
            [report] = [
                one.summary for one in chapters if one.question == question.name and one.round in ("", round.name)
            ]
            by_observer = Counter(row[3] for row in counted)
            assert {name: own["votes"] for name, own in report["per_observer"].items()} == by_observer
            assert report["final_items"] == len(finals)
            assert dashboard.shown["headline"] == report["sentences"][: len(dashboard.shown["headline"])]
            result_pages.build(self.one_of(["people", "planner", "rounds", "gallery", "checks"]), results)


@contextlib.contextmanager
def never_refused():
    try:
        yield
    except InputError as error:
        raise AssertionError(error) from error


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(archive, "report_files", lambda *_, **__: [])


def test_a_release_in_which_no_vote_counts_comes_back(coordinator, client, tmp_path):
    walk = CheckedWalk(coordinator, client, tmp_path, 0)
    walk.vote()
    for seat in walk.people:
        members.leave_out(observer=seat, by=None, reason="Trial run")
    walk.release()


def test_a_page_of_the_api_knows_who_is_left_out_of_the_leading_question(coordinator, client, tmp_path):
    walk = CheckedWalk(coordinator, client, tmp_path, 0)
    bring(walk.study, "item,observer,question,answer\ncell_0.png,A,tumour,no\n")
    members.leave_out(observer=walk.study.observers.get(name="A"), by=None, reason="Trial run")
    design.change_settings(study=walk.study, by=None, planned_votes=1)
    answer_all(walk.people[0], lambda _: {"tumour": "yes", "ki67": 5, "grade": "low"})
    assert walk.verdicts(question="grade")["cell_0.png"]["votes"] == {"low": 1, "high": 0}


def test_reviewed_labels_come_back_from_a_release_after_another_question_took_the_lead(coordinator, client, tmp_path):
    walk = CheckedWalk(coordinator, client, tmp_path, 0)
    walk.review()
    drafts = question_drafts(walk.study)
    other = QuestionDraft("Is it sharp?", [LabelDraft("yes"), LabelDraft("no")], name="sharp", leads=True)
    walk.set_questions(drafts, [*(replace(one, leads=False) for one in drafts), other])
    walk.study.refresh_from_db()
    assert "reviewed" in {row["final_source"] for row in walk.verdicts(question="tumour").values()}
    walk.release()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_vote_changes_its_meaning_and_all_count_alike(coordinator, client, tmp_path, monkeypatch, seed):
    random.seed(seed)  # the site's own draws too, so that a failure can be repeated
    monkeypatch.setattr(random, "SystemRandom", lambda: random)
    monkeypatch.setattr("secrets.randbits", random.getrandbits)
    monkeypatch.setattr(dealing, "_shuffle", random.shuffle)
    walk = CheckedWalk(coordinator, client, tmp_path, seed)
    steps = [walk.vote] * 4 + [walk.import_votes, walk.undo, walk.edit_questions, walk.change_round] * 2
    steps += [walk.undo_import, walk.merge, walk.exclude, walk.leave_out, walk.edit_labels, walk.change_rule]
    steps += [walk.start_round, walk.release, walk.set_cohort, walk.count_cohorts]
    steps += [walk.review] * 3 + [walk.adjudicate] * 2 + [walk.withdraw_decision]
    for step in [*walk.random.sample(steps * 2, STEPS), walk.release]:
        print(step.__name__)
        try:
            step()
        except InputError as error:  # and then it must have changed nothing
            print("  refused:", error)
        walk.study.refresh_from_db()
        walk.check()

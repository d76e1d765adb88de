"""Seeded sequences of all that can be done to a study, against a plain list of answers.

CYTOQUORUM_TEST_SEEDS=10-200 runs other seeds than the kept one.
"""

import contextlib
import itertools
import os
import random
import statistics
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import open_with_own_name
from cytoquorum.analysis.progress import silent
from cytoquorum.annotate.exchange.exports import archive
from cytoquorum.annotate.exchange.exports.contents import Contents
from cytoquorum.annotate.exchange.exports.early_releases import start_ledger
from cytoquorum.annotate.exchange.exports.export_jobs import make_export
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.exchange.imports import imported_names, withdrawals
from cytoquorum.annotate.exchange.imports.study_imports import import_export
from cytoquorum.annotate.exchange.imports.unpacking import unpack
from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import crowd_options, dealing, voting
from cytoquorum.annotate.labelling.forecast import Forecast
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members, tokens
from cytoquorum.annotate.results import result_pages
from cytoquorum.annotate.results.selection import Selection
from cytoquorum.annotate.rounds import starting
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import QuestionDraft, carried, question_drafts
from tests.build import make_observer
from tests.questions import answer_all, as_sent, make_study_of
from tests.site.test_importing_questions import bring

SEEDS = range(*map(int, os.environ.get("CYTOQUORUM_TEST_SEEDS", "23-24").split("-")))
STEPS = 30
HAS_NO_ROOM = "beyond the plan", "after the item was decided"


@dataclass
class Answer:
    question: str
    round: str
    item: str
    observer: str
    said: str | float | None  # None once a correction has left the question unasked
    source: tuple  # the turn or the import that brought it

    @property
    def key(self):
        return self.question, self.round, self.item, self.observer


class Walk:
    """Each step acts on the study and then, unless that was refused, on the model: `answers` and `ruled_out`."""

    def __init__(self, coordinator, client, folder, seed):
        self.random, self.client, self.folder = random.Random(seed), client, folder
        self.study = make_study_of(coordinator, items=4, planned_votes=3)
        self.people = [make_observer(self.study, name) for name in ("ann", "bob", "cy")]
        self.token = tokens.create_token(user=coordinator, name="test")
        start_ledger(self.study, silent)
        self.answers, self.ruled_out, self.last_turn, self.sources, self.splits = [], set(), {}, {}, {}
        self.fresh = (f"n{number}" for number in itertools.count())

    def one_of(self, rows):
        if not (rows := list(rows)):
            raise InputError("There is nothing to do that to.")
        return self.random.choice(rows)

    def any_answer(self, draft):
        return self.one_of(draft.labels).name if draft.kind == "choice" else self.random.randrange(200) / 2

    def rename(self, field, before, after, question=None):
        for one in self.answers:
            if getattr(one, field) == before and question in (None, one.question):
                setattr(one, field, after)

    def seat(self, person):
        return self.study.observers.get(pk=person.pk)

    def answer(self, seat, turn):
        drafts, said = question_drafts(self.study), {}
        for draft in drafts:
            if not draft.condition or said.get(drafts[draft.condition.question].name) in draft.condition.labels:
                said[draft.name] = self.any_answer(draft)
        voting.answer_turn(observer=seat, token=turn.token, given=as_sent(self.study, **said))
        self.last_turn[seat.name] = turn
        source = self.sources[turn.pk] = self.sources[turn.corrects.turn_id] if turn.corrects else ("turn", turn.pk)
        where = self.study.rounds.get(number=turn.round).name, turn.item.name, seat.name
        if not turn.corrects:
            assert where not in {one.key[1:] for one in self.answers}, "asked again in the same round"
        for earlier in (one for one in self.answers if one.source == source):
            earlier.said = said.pop(earlier.question, None)
        self.answers += [Answer(question, *where, answer, source) for question, answer in said.items()]

    def vote(self):
        for person in self.random.sample(self.people, 2):
            for _ in range(self.random.randint(1, 4)):
                if turns := dealing.next_turns(seat := self.seat(person)):
                    self.answer(seat, turns[0])

    def undo(self):
        seat = self.seat(self.one_of(one for one in self.people if one.name in self.last_turn))
        voting.undo(observer=seat, token=self.last_turn[seat.name].token)
        if self.random.random() < 0.8:  # or the correction waits through other steps
            self.answer(seat, dealing.next_turns(seat)[0])

    def import_votes(self):
        round = self.one_of([*self.study.rounds.values_list("name", flat=True)] * 2 + [next(self.fresh)])
        names = [*self.study.observers.values_list("name", flat=True), next(self.fresh), next(self.fresh)]
        items = self.random.sample([*(f"cell_{number}.png" for number in range(4)), "unpictured.png"], 3)
        drafts = [one for one in question_drafts(self.study) if one.leads or self.random.random() < 0.6]
        rows = [
            (draft.name, round, item, name, self.any_answer(draft))
            for name, item, draft in itertools.product(self.random.sample(names, 2), items, drafts)
        ]
        before = set(self.study.imports.all())
        bring(self.study, "question,round,item,observer,answer\n" + "".join(f"{','.join(map(str, r))}\n" for r in rows))
        taken = {one.key for one in self.answers}
        for batch in set(self.study.imports.all()) - before:
            self.answers += [Answer(*row, ("import", batch.pk)) for row in rows if row[:4] not in taken]

    def undo_import(self):
        batch = self.one_of(self.study.imports.filter(state="complete").order_by("id"))
        withdrawals.withdraw(batch=batch, by=None)
        withdrawals.clear_away(batch=batch)
        self.answers = [one for one in self.answers if one.source != ("import", batch.pk)]
        self.ruled_out &= {one.name for rows in (self.study.items, self.study.observers) for one in rows.all()}

    def merge(self):
        one, into = self.one_of(self.study.observers.filter(user=None)), self.one_of(self.study.observers.all())
        imported_names.merge(observer=one, into=into, by=None)
        self.rename("observer", one.name, into.name)
        first = self.first_answers()
        self.answers = [one for one in self.answers if first[one.key] is one or one.source[0] == "turn"]

    def exclude(self):
        item = self.one_of(self.study.items.order_by("id"))
        details.include(item=item, by=None) if item.excluded_reason else details.exclude(item=item, by=None, reason="x")
        self.ruled_out ^= {item.name}

    def leave_out(self):
        seat = self.one_of(self.study.observers.all())
        (members.bring_back if seat.left_out_reason else members.leave_out)(observer=seat, by=None, reason="x")
        self.ruled_out ^= {seat.name}

    def set_questions(self, before, after):
        old = {one.id for one in before}
        after = [
            replace(one, condition=carried(one.condition, before, after)) if one.id in old else one for one in after
        ]
        design.set_questions(study=self.study, by=None, questions=after)

    def edit_labels(self):
        drafts = question_drafts(self.study)
        draft, name = self.one_of(one for one in drafts if one.labels), next(self.fresh)
        first, second, *rest = draft.labels
        edits = {
            "rename": [replace(first, name=name), second, *rest],
            "swap": [replace(first, name=second.name), replace(second, name=first.name), *rest],
            "add": [LabelDraft(name), first, second, *rest],
            "replace": [LabelDraft(name), second, *rest],
            "move": [second, *rest, first],
        }
        edit = self.one_of(edits)
        self.set_questions(drafts, [replace(one, labels=edits[edit]) if one is draft else one for one in drafts])
        if edit == "rename":
            self.rename("said", first.name, name, draft.name)

    def edit_questions(self):
        drafts, name = question_drafts(self.study), next(self.fresh)
        draft = self.one_of(drafts)
        others = [one for one in drafts if one is not draft]
        edits = {
            "rename": [replace(one, name=name) if one is draft else one for one in drafts],
            "add": [QuestionDraft(f"{name}?", [LabelDraft("yes"), LabelDraft("maybe")], name=name), *drafts][:5],
            "remove": others if len(others) > 1 else [],
            "move": [*others, draft],
            "lead": [replace(one, leads=one is draft) for one in drafts],
        }
        self.set_questions(drafts, edits[edit := self.one_of(edits)])
        if edit == "rename":
            self.rename("question", draft.name, name)

    def change_rule(self):
        mode, rule = self.one_of(["panel", *Study.Mode.values]), self.one_of(["", "majority", "unanimous", "2"])
        crowd_options.set_plan(study=self.study, by=None, mode=mode, planned_votes=self.random.randint(2, 5), rule=rule)

    def start_round(self):
        people, images = self.random.sample(self.people, self.random.randint(2, 3)), self.one_of(starting.Images)
        aid = self.one_of(["", "", "tallies"])
        starting.start_round(study=self.study, by=None, people=people, images=images, sample=2, aid=aid)

    def change_round(self):
        round = self.one_of(self.study.rounds.all())
        if self.random.random() < 0.3:
            starting.set_people(round=round, by=None, people=self.random.sample(self.people, 2))
        else:
            self.one_of([starting.let_count] * 2 + [starting.remove_round])(round=round, by=None)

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

    def first_answers(self):
        return {one.key: one for one in reversed(self.answers)}

    def api(self, slug, path, **query):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self.client.get(f"/api/studies/{slug}/{path}/", query | {"size": 1000}, headers=headers)
        assert reply.status_code == 200, reply.json()
        return reply.json()["results"]

    def votes(self, slug="pilot"):
        names = "question", "round", "item", "observer"
        return [(*map(row.get, names), row["label"] or row["value"], row["reason"]) for row in self.api(slug, "votes")]

    def verdicts(self, slug="pilot", **query):
        return {row["item"]: row | {"id": None} for row in self.api(slug, "consensus", **query)}

    def check(self):
        """No answer is lost, made up or changed, and the export lists them as the API does."""
        votes, contents = self.votes(), Contents(self.study, Options())
        standing = [row[:5] for row in votes if row[5] in ("", *HAS_NO_ROOM)]
        wanted = [(*key, one.said) for key, one in self.first_answers().items() if not self.ruled_out & {*key}]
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

    def check_counts(self, question, round, votes, contents):
        """The API, the export, the report and the dashboard all count those votes, and give the same final labels."""
        counted, planned = [row for row in votes if not row[5]], round.planned_votes or self.study.planned_votes
        verdicts = self.verdicts(question=question.name, round=round.name)
        assert {row[2] for row in counted} <= verdicts.keys()
        for item, verdict in verdicts.items():
            said = [row[4] for row in counted if row[2] == item]
            assert len(said) <= planned
            if question.number == self.study.lead_question and "beyond the plan" in {
                r[5] for r in votes if r[2] == item
            }:
                assert len(said) == planned or self.study.mode in ("early", "decided")
            if question.is_number:
                assert verdict["final_label"] == (statistics.median(said) if said else None)
            else:
                assert +Counter(verdict["votes"]) == Counter(said)
                if self.study.rule == "majority" and len(said) == planned:
                    assert verdict["final_label"] == next((one for one in said if 2 * said.count(one) > planned), None)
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
    walk = Walk(coordinator, client, tmp_path, 0)
    walk.vote()
    for seat in walk.people:
        members.leave_out(observer=seat, by=None, reason="Trial run")
    walk.release()


def test_a_page_of_the_api_knows_who_is_left_out_of_the_leading_question(coordinator, client, tmp_path):
    walk = Walk(coordinator, client, tmp_path, 0)
    bring(walk.study, "item,observer,question,answer\ncell_0.png,A,tumour,no\n")
    members.leave_out(observer=walk.study.observers.get(name="A"), by=None, reason="Trial run")
    design.change_settings(study=walk.study, by=None, planned_votes=1)
    answer_all(walk.people[0], lambda _: {"tumour": "yes", "ki67": 5, "grade": "low"})
    assert walk.verdicts(question="grade")["cell_0.png"]["votes"] == {"low": 1, "high": 0}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_vote_changes_its_meaning_and_all_count_alike(coordinator, client, tmp_path, monkeypatch, seed):
    random.seed(seed)  # the site's own draws too, so that a failure can be repeated
    monkeypatch.setattr(random, "SystemRandom", lambda: random)
    monkeypatch.setattr("secrets.randbits", random.getrandbits)
    monkeypatch.setattr(dealing, "_shuffle", random.shuffle)
    walk = Walk(coordinator, client, tmp_path, seed)
    steps = [walk.vote] * 4 + [walk.import_votes, walk.undo, walk.edit_questions, walk.change_round] * 2
    steps += [walk.undo_import, walk.merge, walk.exclude, walk.leave_out, walk.edit_labels, walk.change_rule]
    steps += [walk.start_round, walk.release]
    for step in [*walk.random.sample(steps * 2, STEPS), walk.release]:
        print(step.__name__)
        try:
            step()
        except InputError as error:  # and then it must have changed nothing
            print("  refused:", error)
        walk.study.refresh_from_db()
        walk.check()

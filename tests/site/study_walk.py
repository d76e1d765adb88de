"""All that can be done to a study, at random, and the same done to a plain model."""

import itertools
import random
from dataclasses import dataclass, replace

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import silent
from cytoquorum.annotate.classifiers import suggesting
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.counting.rules import standing
from cytoquorum.annotate.exchange.exports.early_releases import start_ledger
from cytoquorum.annotate.exchange.imports import imported_names, plans, withdrawals
from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import adjudication, crowd_options, dealing, grid, voting
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members, reviewers, tokens
from cytoquorum.annotate.rounds import starting
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import QuestionDraft, carried, question_drafts
from tests.build import make_observer
from tests.questions import as_sent, make_study_of
from tests.site.test_importing_questions import bring

BY_VOTES = "rule", "aided rule", "later round", "aided round"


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
    """Each step acts on the study and then, unless that was refused, on the model.

    That has the observers' `answers`, the names that are `ruled_out`, each observer's cohort with those that are
    `uncounted`, the adjudication that has `decided` an image, and the answers that were `reviewed`, oldest first.
    """

    def __init__(self, coordinator, client, folder, seed):
        self.random, self.client, self.folder = random.Random(seed), client, folder
        self.study = make_study_of(coordinator, items=4, planned_votes=3)
        self.people = [make_observer(self.study, name) for name in ("ann", "bob", "cy")]
        self.token = tokens.create_token(user=coordinator, name="test")
        start_ledger(self.study, silent)
        self.answers, self.ruled_out, self.last_turn, self.sources, self.splits = [], set(), {}, {}, {}
        self.cohorts, self.uncounted, self.decided, self.reviewed = {}, set(), {}, {}
        self.adjudicator = adjudication.appoint(study=self.study, by=None, user=coordinator, sees_tallies=False)
        self.reviewer = reviewers.reviewer_for(self.study, coordinator)
        self.fresh = (f"n{number}" for number in itertools.count())

    def one_of(self, rows):
        if not (rows := list(rows)):
            raise InputError("There is nothing to do that to.")
        return self.random.choice(rows)

    def any_answer(self, draft):
        return self.one_of(draft.labels).name if draft.kind == "choice" else self.random.randrange(200) / 2

    def rename(self, field, before, after, question=None):
        for one in [*self.answers, *self.decided.values(), *self.reviewed.values()]:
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

    def set_cohort(self):
        seat, cohort = self.one_of(self.study.observers.all()), self.one_of(["", "students", "students", "experts"])
        with plans.counting_more_observers(self.study, None):
            members.set_cohort(observer=seat, by=None, cohort=cohort)
        self.cohorts[seat.name] = cohort

    def count_cohorts(self):
        uncounted = self.uncounted ^ {self.one_of(members.cohorts(self.study))}
        with plans.counting_more_observers(self.study, None):
            design.change_settings(study=self.study, by=None, uncounted_cohorts=sorted(uncounted))
        self.uncounted = uncounted

    def decision(self, item, label, *source):
        return Answer(self.study.question.name, "", item.name, "", label and label.name, source)

    def adjudicate(self):
        """An image that is left open, or else any, as from a page that has stood open while the votes changed."""
        label, count = self.one_of([*self.study.labels] * 2 + [None]), count_study(self.study)
        case = adjudication.next_case(adjudicator=self.adjudicator, disputed=count.item_ids[count.left_open].tolist())
        if case:
            assert case.item.name not in self.decided
            assert self.verdicts()[case.item.name]["final_source"] in (None, "reviewed")
        else:
            item = self.one_of(self.study.items.exclude(file="").order_by("id"))
            case = adjudication.open_case(adjudicator=self.adjudicator, item_id=item.pk)
        adjudication.decide(case=case, label=label, reason="x")
        self.decided[case.item.name] = self.decision(case.item, label, "case", case.pk)

    def withdraw_decision(self):
        case = self.one_of(standing(self.study).order_by("id"))
        adjudication.withdraw(case=case, by=None)
        del self.decided[case.item.name]

    def review(self):
        """Accept or take back a page of the grid, whose suggestions are made up here."""
        pile, labels = suggesting.pile(self.study, self.one_of(["unlabelled", "second-look"])), list(self.study.labels)
        for item in self.study.items.exclude(file="").exclude(tiles__review=pile).order_by("id"):
            pile.tiles.create(item=item, suggested=self.one_of(labels).pk, confidence=0.5)
        grid.deal(pile, self.reviewer)
        page = self.one_of(pile.pages.all())
        acting = {"review": pile, "reviewer": self.reviewer, "token": page.token}
        if page.tiles.exclude(answered_at=None).exists():
            grid.undo(**acting)
            own = [("tile", tile.pk) for tile in page.tiles.all()]
            self.reviewed = {tile: one for tile, one in self.reviewed.items() if one.source not in own}
            self.decided = {item: one for item, one in self.decided.items() if one.source not in own}
            return
        before, shown = self.verdicts(), grid.showable(pile).filter(page=page).order_by("id")
        given = {tile: self.one_of(labels) for tile in shown}
        grid.accept(**acting, answers={tile.pk: label.pk for tile, label in given.items()})
        for tile, label in given.items():
            answer = self.reviewed[tile.pk] = self.decision(tile.item, label, "tile", tile.pk)
            verdict = before.get(tile.item.name, {})
            is_correction = label.pk != tile.suggested and label.name != verdict.get("final_label")
            if is_correction and verdict.get("final_source") in BY_VOTES:
                self.decided.setdefault(tile.item.name, answer)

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

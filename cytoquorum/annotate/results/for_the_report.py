"""A study's findings, with what the site knows beyond the votes: how the study was run, and its images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.comparison import AnyAnalysis
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures.plate import Pictures
from cytoquorum.analysis.report.design import Aid, Design, Jpeg, RuleChange
from cytoquorum.analysis.report.findings import Findings
from cytoquorum.annotate.core.log import Action
from cytoquorum.annotate.counting.count import Count, Reason, count_votes
from cytoquorum.annotate.counting.loading import every_table
from cytoquorum.annotate.items import pictures
from cytoquorum.annotate.items.images import load_image
from cytoquorum.annotate.models.crowds import KnownItem
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results.analysing import any_analysis_of
from cytoquorum.annotate.results.selection import USUAL, Selection, column_values


def counts_of(study: Study, selection: Selection = USUAL) -> list[Count]:
    """Of every question in every round, unless the selection names one. The question that leads comes first."""
    tables = every_table(study, question=selection.question, round=selection.round)
    return [count_votes(votes, cohorts=selection.cohorts) for votes in tables]


def findings_of(counts: Sequence[Count], *, by: str = "", public: bool = False) -> Findings:
    """For those of the counts that have a vote. With none, `.questions` is empty.

    Public findings rest on the votes alone, so that anyone can make them again: no models, truth or pictures.
    """
    study = counts[0].votes.study
    several_questions, several_rounds = study.questions.count() > 1, study.rounds.count() > 1
    settings: dict[str, Any] = {"models": False, "truth": None, "group_word": "group"} if public else {}
    questions: dict[str, dict[str, AnyAnalysis]] = {}
    designs = {}
    for count in (count for count in counts if (count.reasons == Reason.COUNTS).any()):
        question = count.votes.question.name if several_questions else ""
        round = count.votes.round.name if several_rounds else ""
        questions.setdefault(question, {})[round] = any_analysis_of(count, **settings)
        designs[question, round] = design_of(count)
    aided = {count.votes.round.name for count in counts if count.votes.round.aid}
    values = column_values(study, by) if by else {}
    return Findings(questions, aided, by, values, designs, None if public else pictures_of(study))


def which_round_counts(study: Study) -> list[str]:
    """A note for a report, in which every round has final labels of its own."""
    names = dict(study.rounds.values_list("number", "name"))
    main = study.main_round
    note = f"The study's final labels and values are those under the round “{names.get(main)}”."
    if main != study.counting_round:
        note += f" They include those that the round “{names.get(study.counting_round)}” gives its own images."
    return [f"{note} Under another round stand those that its own answers would give."] if len(names) > 1 else []


def design_of(count: Count) -> Design:
    """Of an imported table the site knows no more than `cytoquorum analyze` does."""
    votes, study, people = count.votes, count.votes.study, count.observers
    counts = count.reasons == Reason.COUNTS
    changes = [
        RuleChange(Rule.parse(event.values["before"]), Rule.parse(event.values["after"]), event.at.date())
        for event in study.events.filter(action=Action.CHANGED_RULE_LATE.name).order_by("id")
    ]
    known = Design(
        rule_changes=changes or None,
        experts=sum(one.experience == Observer.Experience.EXPERT for one in people),
        newcomers=sum(one.experience == Observer.Experience.NEW for one in people),
        colour_deficient=sum(one.colour_vision == Observer.ColourVision.DEFICIENT for one in people),
        simulated=study.simulated,
    )
    if votes.imported[counts].all():
        return known
    unblinded = np.isin(votes.ids, list(study.votes.filter(unblinded=True).values_list("id", flat=True)))
    is_first = votes.round.number == study.rounds.earliest("number").number
    sent_jpeg = study.events.filter(action=Action.SENT_JPEG.name).first()
    return replace(
        known,
        jpeg=Jpeg(**sent_jpeg.values) if sent_jpeg else None,
        question=votes.question.text,
        blind=True,
        rule_changes=changes,
        unblinded=len(np.unique(votes.observer[counts & unblinded])),
        imported=int(votes.imported[counts].sum()),
        # A crowd works through one order, which a model may set.
        random_order=study.mode == Study.Mode.PANEL or None,
        aid=cast(Aid, votes.round.aid or "none"),
        washout_days=None if is_first else votes.round.washout_days,
        practice_images=study.known_items.filter(role=KnownItem.Role.PRACTICE).count(),
    )


def pictures_of(study: Study) -> Pictures:
    def picture(name: str) -> NDArray[np.uint8] | None:
        item = study.items.filter(name=name).exclude(file="").first()
        try:
            return pictures.as_shown(study, load_image(item.file)) if item else None
        except (InputError, OSError):  # one lost file must not cost the whole report
            return None

    return picture

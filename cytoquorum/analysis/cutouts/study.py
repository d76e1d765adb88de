"""From a vote table and its cutouts to an experiment's result. The command and the site both come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement import scoring
from cytoquorum.analysis.agreement.consensus import NO_LABEL, PROVISIONAL, Consensus, fewest_votes
from cytoquorum.analysis.agreement.final_labels import BY_REVIEW, SOURCES, FinalLabels
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.cutouts import experiments, scores
from cytoquorum.analysis.cutouts.evaluation import Evaluation, cross_validate
from cytoquorum.analysis.cutouts.features import Recipe
from cytoquorum.analysis.cutouts.labelled import (
    FEWEST_ITEMS,
    Labelled,
    agreed_labels,
    prepare,
    set_words,
    what_is_missing,
)
from cytoquorum.analysis.cutouts.measuring import Measured
from cytoquorum.analysis.cutouts.summaries import Figures, Summary
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.votes.table import VoteTable

# The paper's 5,000 features and exact kernel take memory and time that grow too fast beyond this.
MOST_PAPER_ITEMS = 5000


@dataclass(frozen=True)
class Panel:
    """A study's votes, and what follows from them for each of the table's items."""

    table: VoteTable
    alpha: float
    set_name: str
    agreed: NDArray[np.int64]
    groups: Sequence[str]
    group_word: str
    positive: str | None
    any_provisional: bool  # some of `agreed` could still change
    final: FinalLabels
    other_sets: dict[str, NDArray[np.int64]]  # harder and easier than `agreed`, to score the models on too
    fair: NDArray[np.bool_] | None = None  # dealt in random order, where a model has ordered the rest

    @classmethod
    def of(
        cls,
        table: VoteTable,
        consensus: Consensus,
        final: FinalLabels,
        *,
        alpha: float,
        groups: Sequence[str],
        group_word: str = "group",
        positive: str | None = None,
        planned: int | None = None,
    ) -> "Panel":
        votes = consensus.votes[consensus.votes > 0]
        size = planned or (int(np.ceil(np.median(votes))) if len(votes) else 0)
        set_name, agreed = agreed_labels(consensus, final, fewest_votes(len(table.labels), alpha), panel=size)
        any_provisional = final.rule == BINOMIAL and consensus.count(PROVISIONAL) > 0
        others = {
            "majority": np.where(consensus.votes >= 2, consensus.majority, NO_LABEL),
            "unanimous": consensus.unanimous,
        }
        return cls(table, alpha, set_name, agreed, groups, group_word, positive, any_provisional, final, others)

    def tallies(self) -> NDArray[np.int64]:
        """What the models learn from: the votes, and a reviewer's final label as one more."""
        tallies, reviewed = self.table.tallies().copy(), np.flatnonzero(self.final.source == BY_REVIEW)
        tallies[reviewed, self.final.label[reviewed]] += 1
        return tallies

    @property
    def missing(self) -> str:
        """Why no model can be trained yet, or ""."""
        return what_is_missing(self.table.labels, self.agreed, self.set_name)


@dataclass(frozen=True)
class TrainingData:
    panel: Panel
    recipe: Recipe
    items: NDArray[np.int64]  # for each row, its place among the table's items
    rows: NDArray[np.float32]
    labelled: Labelled

    def table_labels(self, answers: NDArray[np.int64]) -> NDArray[np.int64]:
        """A model's answers as labels of the vote table, for each of its items; NO_LABEL where it gave none."""
        table = self.panel.table
        labels = np.full(len(table.items), NO_LABEL)
        labels[self.items] = np.array([table.labels.index(label) for label in self.labelled.labels])[answers]
        return labels

    def row_labels(self, table_labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """The reverse. A label that the models leave out becomes NO_LABEL."""
        names = list(self.labelled.labels)
        places = [names.index(label) if label in names else NO_LABEL for label in self.panel.table.labels]
        return np.array([*places, NO_LABEL])[table_labels[self.items]]


def gather(
    panel: Panel,
    recipe: Recipe,
    rows_of: Callable[[NDArray[np.int64]], Measured],
    *,
    among: NDArray[np.bool_] | None = None,
    most_paper_items: int = MOST_PAPER_ITEMS,
) -> TrainingData:
    """Measure the items that have votes, of those that `among` marks. `rows_of` takes places in the table."""
    tallies = panel.tallies()

    def usable(items: NDArray[np.int64]) -> tuple[NDArray[np.int64], Labelled]:
        if missing := what_is_missing(panel.table.labels, panel.agreed[items], panel.set_name):
            raise InputError(missing)
        groups = [panel.groups[item] for item in items.tolist()]
        return prepare(
            panel.table.labels, tallies[items], panel.agreed[items], groups, panel.set_name, panel.group_word
        )

    items = np.flatnonzero(tallies.any(axis=1) & (True if among is None else among))
    kept, labelled = usable(items)
    notes = ["The consensus images include provisional ones."] if panel.any_provisional else []
    if recipe.name == "paper" and len(kept) > most_paper_items:
        notes.append(f"The paper's recipe ran on a sample of {most_paper_items:,} of the {len(kept):,} images.")
        items = items[kept[labelled.sample(most_paper_items, even_up_to=2 * FEWEST_ITEMS)]]
    measured = rows_of(items)
    readable = np.flatnonzero(measured.usable)
    try:
        kept, labelled = usable(items[readable])
    except InputError as error:
        raise InputError(" ".join([str(error), *measured.notes])) from None
    kept = readable[kept]
    labelled = replace(labelled, notes=labelled.notes + notes + measured.notes)
    return TrainingData(panel, recipe, items[kept], measured.rows[kept], labelled)


def consensus_experiment(data: TrainingData, **options: Any) -> Evaluation:
    """`cross_validate`, with the observers' own scores beside the models'."""
    fair = None if data.panel.fair is None else data.panel.fair[data.items]
    others = {name: data.row_labels(labels) for name, labels in data.panel.other_sets.items()}
    # A reviewer tends to accept what a model suggests, so a test on those labels would flatter it.
    source = data.panel.final.source[data.items]
    tested = data.labelled.known & (source != BY_REVIEW)
    if data.labelled.take(tested).counts.min() < 2:
        tested = data.labelled.known
    options["tested"] = tested
    evaluation = cross_validate(
        data.recipe, data.rows, data.labelled, positive=data.panel.positive, fair=fair, other_sets=others, **options
    )
    summary = evaluation.summary
    summary["voted_items"] = len(np.unique(data.panel.table.item))
    summary["set_words"] = set_words(data.labelled.set_name)
    summary["rule"] = str(data.panel.final.rule)
    sources = np.bincount(source[tested], minlength=len(SOURCES))
    summary["sources"] = dict(zip(SOURCES[1:], sources[1:].tolist(), strict=True))
    summary["observers"] = _observer_scores(data.panel, summary["positive"])
    return evaluation


def other_experiment(
    name: str,
    data: TrainingData,
    *,
    repetitions: int = experiments.REPETITIONS,
    seed: int = 0,
    progress: Progress = silent,
) -> Summary:
    """The summary of "observers" or "label-noise"."""
    given, positive = (data.recipe, data.rows, data.labelled), data.panel.positive
    if name == "label-noise":
        # Votes that were all alike but were cut short make an item neither unanimous nor uncertain.
        tallies, unanimous = data.labelled.tallies, data.panel.other_sets["unanimous"][data.items] != NO_LABEL
        kept = unanimous | (tallies.max(axis=1) < tallies.sum(axis=1)) | (tallies.sum(axis=1) < 2)
        given = data.recipe, data.rows[kept], data.labelled.take(kept)
        return experiments.label_noise(*given, positive=positive, repetitions=repetitions, seed=seed, progress=progress)
    table, names = data.panel.table, data.labelled.labels
    row_of = np.full(len(table.items), -1)
    row_of[data.items] = np.arange(len(data.items))
    label_of = np.array([names.index(label) if label in names else -1 for label in table.labels])
    rows, labels = row_of[table.item], label_of[table.label]
    votes = {
        observer: (rows[own], labels[own])
        for observer, cast in zip(table.observers, _by_observer(table), strict=True)
        if len(own := cast[(rows[cast] >= 0) & (labels[cast] >= 0)])
    }
    return experiments.each_observer_as_truth(*given, votes, positive=positive, seed=seed, progress=progress)


def _by_observer(table: VoteTable) -> list[NDArray[np.int64]]:
    """The places of each observer's votes, in the order of the items."""
    counts = np.bincount(table.observer, minlength=len(table.observers))
    return np.split(np.lexsort((table.item, table.observer)), np.cumsum(counts)[:-1])


def _observer_scores(panel: Panel, positive: str | None) -> list[Figures]:
    """Each observer against the consensus of the others, since a model has no say in the consensus either."""
    table = panel.table
    verdict, _ = scoring.others_verdict(table, table.tallies(), panel.alpha)
    label = None if positive is None else table.labels.index(positive)
    found = scoring.score(table.observer, table.label, verdict, len(table.observers), label)
    figures = np.column_stack([found.accuracy, found.balanced_accuracy, found.precision, found.recall]).tolist()
    return [
        scores.named(own) | {"name": name, "items": items}
        for name, items, own in zip(table.observers, found.items.tolist(), figures, strict=True)
        if items >= experiments.FEWEST_VOTES
    ]

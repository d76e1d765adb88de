"""What the models learn from and are tested on, and whether there is enough of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import NO_LABEL, Consensus
from cytoquorum.analysis.agreement.final_labels import BY_RULE, FinalLabels
from cytoquorum.analysis.agreement.rules import BINOMIAL

FEWEST_ITEMS = 5  # of a label, to train and test on it


@dataclass(frozen=True)
class Labelled:
    """Items with votes. Models may learn from all of them, but are tested only on those with an agreed label."""

    labels: Sequence[str]
    tallies: NDArray[np.int64]  # (items, labels)
    agreed: NDArray[np.int64]  # a label's index, or NO_LABEL
    groups: NDArray[np.int64]  # items with the same number stay in one fold
    set_name: str = "consensus"  # what "agreed" means here
    group_word: str = "group"  # what sentences call a group, such as "patient"
    notes: list[str] = field(default_factory=list)  # what a reader of the scores should know

    def __len__(self) -> int:
        return len(self.agreed)

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.agreed != NO_LABEL

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.agreed[self.known], minlength=len(self.labels))

    @property
    def grouped(self) -> bool:
        return len(np.unique(self.groups)) < len(self)

    def take(self, rows: NDArray) -> "Labelled":
        return replace(self, tallies=self.tallies[rows], agreed=self.agreed[rows], groups=self.groups[rows])

    def with_answers(self, answers: NDArray[np.integer]) -> "Labelled":
        """The same items, as if each had this one vote (or NO_LABEL) and it were the truth."""
        tallies = (answers[:, None] == np.arange(len(self.labels))).astype(np.int64)
        return replace(self, tallies=tallies, agreed=answers.astype(np.int64))

    def balanced_weights(self) -> NDArray[np.float64]:
        """(items, labels): each item's vote shares, scaled so that all labels weigh the same and items average 1.

        An item with few votes counts for less.
        """
        weights = self.tallies / (self.tallies.sum(axis=1, keepdims=True) + 1)
        weights /= np.maximum(weights.sum(axis=0), 1)
        return weights * len(self) / weights.sum()

    def sample(self, most: int, seed: int = 0, *, even_up_to: float = np.inf) -> NDArray[np.int64]:
        """The rows of at most `most` items: equally many of each label, up to `even_up_to`, and the rest at random."""
        order = np.random.default_rng(seed).permutation(len(self))
        place = np.empty(len(self))
        for label in np.unique(self.agreed):
            members = self.agreed[order] == label
            place[members] = np.minimum(np.arange(members.sum()), even_up_to)
        return np.sort(order[np.argsort(place, kind="stable")[:most]])


def training_set(labelled: Labelled, rows: NDArray[np.int64], all_votes: bool) -> tuple[NDArray[np.int64], Labelled]:
    """Of these rows, the ones to learn from, and what is known of them."""
    if all_votes:
        return rows, labelled.take(rows)
    rows = rows[labelled.known[rows]]
    return rows, labelled.take(rows).with_answers(labelled.agreed[rows])


def agreed_labels(
    consensus: Consensus, final: FinalLabels, fewest_votes: int, *, panel: int
) -> tuple[str, NDArray[np.int64]]:
    """The set to test on, by name, and each item's label in it.

    That is the final labels. Under the binomial limit it includes a provisional consensus, and a `panel` that is too
    small for the limit has its unanimous items. One observer's labels are taken as given.
    """
    if final.rule != BINOMIAL or final.reread:
        return "given" if panel <= 1 else "final", final.label
    if panel >= fewest_votes or _is_enough(consensus.label):
        name, agreed = "consensus", consensus.label
    else:
        name, agreed = ("given", consensus.majority) if panel <= 1 else ("unanimous", consensus.unanimous)
    by_people = final.source > BY_RULE
    return ("final", np.where(by_people, final.label, agreed)) if by_people.any() else (name, agreed)


def _is_enough(agreed: NDArray[np.int64]) -> bool:
    return bool(np.count_nonzero(np.bincount(agreed[agreed != NO_LABEL]) >= FEWEST_ITEMS) >= 2)


def what_is_missing(labels: Sequence[str], agreed: NDArray[np.int64], set_name: str) -> str:
    """Why no model can be trained yet, or "" if one can."""
    if _is_enough(agreed):
        return ""
    counts = np.bincount(agreed[agreed != NO_LABEL], minlength=len(labels))
    short = [
        f"“{label}” has {count} and needs {FEWEST_ITEMS - count} more"
        for label, count in zip(labels, counts, strict=True)
        if count < FEWEST_ITEMS
    ]
    cause = "; ".join(short[:9]) or "there is only one label"
    return f"Models need two labels with at least {FEWEST_ITEMS} {set_words(set_name)} each: {cause}."


def set_words(set_name: str) -> str:
    return {"given": "labelled images", "final": "images with a final label"}.get(set_name, f"{set_name} images")


def prepare(
    labels: Sequence[str],
    tallies: NDArray[np.int64],
    agreed: NDArray[np.int64],
    groups: Sequence[str],
    set_name: str,
    group_word: str = "group",
) -> tuple[NDArray[np.int64], Labelled]:
    """The rows that models can use, and what is known of them. Labels with too few agreed items are left out.

    `groups` names each item's patient, slide or field, or is "" for an item that stands alone.
    """
    counts = np.bincount(agreed[agreed != NO_LABEL], minlength=len(labels))
    kept = counts >= FEWEST_ITEMS
    notes = [
        f"“{labels[label]}” is left out: it has {counts[label]} of the {FEWEST_ITEMS} {set_words(set_name)} needed."
        for label in np.flatnonzero(~kept).tolist()
    ]
    if set_name == "unanimous":
        notes.append("The panel is too small for a consensus limit, so the models are tested on the unanimous images.")
    rows = np.flatnonzero(np.where(agreed == NO_LABEL, tallies[:, kept].any(axis=1), kept[agreed]))
    renumbered = np.append(np.cumsum(kept) - 1, NO_LABEL)[agreed[rows]]
    names = [label for label, keep in zip(labels, kept, strict=True) if keep]

    numbers: dict[str | int, int] = {}
    group = np.array([numbers.setdefault(groups[row] or row, len(numbers)) for row in rows.tolist()], np.int64)
    if len(np.unique(group[renumbered != NO_LABEL])) == 1:
        group = np.arange(len(rows))
        notes.append(
            f"All tested images are of one {group_word}, so the folds are random. Expect less on another {group_word}."
        )
    notes += [
        f"All {set_words(set_name)} of “{name}” are of one {group_word}, "
        "so a model that is tested on them has seen none."
        for label, name in enumerate(names)
        if len(np.unique(group[renumbered == label])) == 1
    ]
    return rows, Labelled(names, tallies[rows][:, kept], renumbered, group, set_name, group_word, notes)

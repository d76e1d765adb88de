"""Finding a study's items by their votes. A worker packs an index of all items; a page reads only its own votes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from django.db.models import Prefetch
from numpy.typing import NDArray

from cytoquorum.analysis import stored
from cytoquorum.analysis.agreement.consensus import NO_LABEL, STATUSES
from cytoquorum.analysis.agreement.final_labels import BY_ADJUDICATION, BY_RULE, SOURCES
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.wording import listed, percent
from cytoquorum.annotate.core.database import name_contains
from cytoquorum.annotate.counting.count import Count, Reason
from cytoquorum.annotate.counting.loading import CANNOT_JUDGE
from cytoquorum.annotate.models.items import Flag, Item
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results.selection import Selection

if TYPE_CHECKING:
    from cytoquorum.analysis.agreement.analysis import Analysis
    from cytoquorum.analysis.comparison import AnyAnalysis
    from cytoquorum.analysis.numbers.analysis import NumberAnalysis

KIND, VERSION = "gallery index", 1
MOST_NAMED = 30  # observers, for one label of one item
SETS = {
    "final": "Final label",
    "undecided": "Undecided",
    "waiting": "Waiting for votes",
    "adjudicated": "Adjudicated",
    "split": "Any disagreement",
    "disputed": "Disputed",
    "consensus": "Consensus",
    "provisional": "Provisional",
    "unanimous": "Unanimous",
    "majority": "Majority",
    "too_few": "Too few votes",
    "known": "Practice or test",
    "experts": "Consensus against the experts",
    "flagged": "Flagged",
    "excluded": "Excluded",
}


def pack_index(count: Count, analysis: "AnyAnalysis | None") -> bytes:
    """Every item, the most disputed first. Excluded items have no counted votes, and come last."""
    votes, found = count.votes, cast(Any, analysis)
    columns, order = _of_numbers(count, found) if votes.question.is_number else _of_choices(count, found)
    columns |= {name: np.zeros(len(order), dtype=bool) for name in SETS.keys() - columns.keys() - {"flagged"}}
    excluded = np.flatnonzero(votes.item_excluded)
    places = np.concatenate([np.flatnonzero(~votes.item_excluded)[order], excluded])
    arrays = {name: np.pad(values[order], (0, len(excluded))) for name, values in columns.items()}
    groups = {name: number for number, name in enumerate(sorted(set(votes.item_groups)))}
    arrays["group"] = np.array([groups[name] for name in votes.item_groups], dtype=np.int32)[places]
    arrays["excluded"], arrays["id"] = votes.item_excluded[places], votes.item_ids[places]
    return stored.pack(KIND, VERSION, {"groups": list(groups)}, arrays)


def _of_numbers(count: Count, analysis: "NumberAnalysis | None") -> tuple[dict[str, NDArray[Any]], NDArray[np.intp]]:
    """The widest spread first."""
    answered = count.numbers.answers_per_item() > 0
    spreads = np.nan_to_num(analysis.spreads) if analysis else np.zeros(len(answered))
    split = count.numbers.quantiles(1) > count.numbers.quantiles(0)
    return {"split": split, "waiting": ~answered}, np.lexsort((~answered, -spreads))


def _of_choices(count: Count, analysis: "Analysis | None") -> tuple[dict[str, NDArray[Any]], NDArray[np.intp]]:
    """By the leading label's share of an item's votes, and then by their number."""
    votes, found, tallies = count.votes, count.consensus, count.table.tallies()
    top = tallies.max(axis=1, initial=0)
    rows = np.arange(len(top))
    final, known = count.final_labels, found.status == STATUSES.index("known")
    labelled = final.label != NO_LABEL
    leading = (tallies == top[:, None]) & (tallies > 0)
    leading[labelled] = final.label[labelled, None] == np.arange(len(votes.labels))
    columns: dict[str, NDArray[Any]] = {name: found.status == status for status, name in enumerate(STATUSES)}
    columns |= {f"label-{label.pk}": leading[:, index] for index, label in enumerate(votes.labels)}
    columns |= {
        "split": top < found.votes,
        "unanimous": found.unanimous != NO_LABEL,
        "majority": found.majority != NO_LABEL,
        "experts": np.isin(rows, analysis.against_experts if analysis else []),
        "final": labelled,
        "undecided": final.undecided,
        "waiting": ~labelled & ~final.undecided & ~known,
        "adjudicated": final.source == BY_ADJUDICATION,
    }
    if analysis and analysis.coefficients.items and (estimate := analysis.estimate):
        label_ids = np.array([label.pk for label in votes.labels])
        columns["estimate"] = np.where(found.votes > 0, label_ids[estimate.labels], 0)
        columns["probability"] = estimate.probabilities.max(axis=1).astype(np.float16)
    share = np.where(found.votes > 0, top / np.maximum(found.votes, 1), 2)
    return columns, np.lexsort((-found.votes, share))


class Index:
    def __init__(self, study: Study, packed: bytes) -> None:
        description, self.arrays = stored.unpack(packed, KIND, VERSION)
        self.study, self.groups = study, description["groups"]
        flagged = Flag.objects.filter(observer__study=study).values_list("item", flat=True)
        self.arrays["flagged"] = np.isin(self.arrays["id"], list(flagged))

    def sizes(self) -> dict[str, int]:
        return {name: int(self.arrays[name].sum()) for name in SETS}

    def find(self, *, show: str = "", label: int | None = None, group: str = "", search: str = "") -> NDArray[np.intp]:
        """Places in the index. `label` is an id, and finds that final label, or without one a lead or a tie."""
        arrays = self.arrays
        # Excluded images are listed only when they are asked for, which a search by name does too.
        chosen = arrays[show].copy() if show else ~arrays["excluded"] | bool(search)
        if label is not None:
            chosen &= arrays.get(f"label-{label}", False)
        if group:
            chosen &= arrays["group"] == (self.groups.index(group) if group in self.groups else -1)
        if search:
            items = self.study.items.values_list("id", flat=True)
            chosen &= np.isin(arrays["id"], list(items.filter(name=search) or items.filter(name_contains(search))))
        return np.flatnonzero(chosen)

    def cards(self, places: Sequence[int], selection: Selection) -> list["Card"]:
        """With the votes as they are now, which may be a moment newer than the index."""
        ids = self.arrays["id"][places].tolist()
        if not ids:
            return []
        flags = Prefetch("flags", Flag.objects.select_related("observer"))  # SQLite can't prefetch 1,000 observers
        items = self.study.items.filter(pk__in=ids).prefetch_related(flags).in_bulk()
        count = selection.count(self.study, ids)
        labels = {label.pk: label for label in count.votes.labels}
        voters, tallies = _voters(count), count.table.tallies()
        rows = {pk: row for row, pk in enumerate(count.item_ids.tolist())}
        cards = []
        for place, pk in zip(places, ids, strict=True):
            if pk not in items:
                continue
            card = Card(items[pk], voters[pk])
            if (row := rows.get(pk)) is not None and count.votes.question.is_number:
                given = count.numbers.value[count.numbers.item == row]
                card.status = "waiting"
                card.numbers = [f"{one:.12g}" for one in np.quantile(given, [0, 0.5, 1])] if len(given) else []
            elif row is not None:
                card.status, card.final, card.source = _verdict(count, row)
                card.tallies = [pair for pair in zip(labels.values(), tallies[row].tolist(), strict=True) if pair[1]]
                if "estimate" in self.arrays:
                    card.estimate = labels.get(int(self.arrays["estimate"][place]))
                    # A model is never certain, however its probability rounds.
                    card.probability = percent(min(float(self.arrays["probability"][place]), 0.999))
            cards.append(card)
        return cards


@dataclass
class Card:
    item: Item
    voters: list[tuple[str, str, str]]  # an answer, why it does not count if it doesn't, and who gave it
    status: str = "excluded"
    tallies: Sequence[tuple[Label, int]] = ()
    numbers: Sequence[str] = ()  # the lowest answer, the median and the highest
    final: Label | None = None
    source: str = ""  # of the final label, to follow "by"
    estimate: Label | None = None
    probability: str = ""

    @property
    def status_name(self) -> str:
        return SETS[self.status]


def _verdict(count: Count, row: int) -> tuple[str, Label | None, str]:
    """An item's key in SETS, its final label, and where that came from."""
    final, status = count.final_labels, STATUSES[count.consensus.status[row]]
    if final.label[row] == NO_LABEL:
        state = "undecided" if final.undecided[row] else "waiting"
        return status if final.rule == BINOMIAL or status == "known" else state, None, ""
    source = SOURCES[final.source[row]]
    if final.source[row] == BY_RULE:
        source = ("consensus" if final.rule == BINOMIAL else final.rule.name) + (" of aided votes" * final.aided)
    return "final", count.votes.labels[final.label[row]], source


def _voters(count: Count) -> dict[int, list[tuple[str, str, str]]]:
    votes = count.votes
    names: dict[tuple[int, int, int, float], list[str]] = defaultdict(list)
    columns = votes.item_ids[votes.item], count.reasons, votes.label, np.nan_to_num(votes.value), votes.observer
    for item, reason, label, value, observer in zip(*(column.tolist() for column in columns), strict=True):
        names[item, reason, label, value].append(votes.observers[observer].name)
    voters = defaultdict(list)
    for (item, reason, label, value), who in sorted(names.items()):
        if label == CANNOT_JUDGE:
            answer = "No answer" if reason == Reason.NO_LONGER_ASKED else "Cannot judge"
        else:
            answer = votes.labels[label].name if votes.labels else f"{value:.15g}"
        voters[item].append((answer, Reason(reason).wording, listed(who, MOST_NAMED)))
    return voters

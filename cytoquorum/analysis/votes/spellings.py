"""Turning columns of names into indices, with the spellings of one name brought together."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import IMAGE_ENDING, commonest_spellings, label_key, match_names, natural_key
from cytoquorum.analysis.wording import quoted_list

MAX_NAME_LENGTH = 1000


@dataclass(frozen=True)
class Coded:
    """A column of names, as the distinct names and each row's index into them."""

    names: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, column: pl.Series) -> "Coded":
        """Short names come first, so that 2 precedes 10. The order of the rows plays no part."""
        # By 64-bit hashes, up to ten times as fast as by the texts. Of a million names, two share one once in 10^7.
        hashes, codes = np.unique(column.hash().to_numpy(), return_inverse=True)
        example = np.empty(len(hashes), dtype=np.int64)
        example[codes] = np.arange(len(codes))
        names = column.gather(example)
        lengths = names.str.len_chars().to_numpy()
        if lengths.max(initial=0) > MAX_NAME_LENGTH:
            longest = names[int(lengths.argmax())]
            raise InputError(f"The {column.name} “{longest[:40]}…” is over {MAX_NAME_LENGTH:,} characters long.")
        order = names.arg_sort().to_numpy()
        order = order[np.argsort(lengths[order].astype(np.uint16), kind="stable")]
        return cls(names.gather(order).to_list(), np.argsort(order).astype(np.int32)[codes])

    def renamed(
        self, new: Mapping[str, str], order: Callable[[str], object] = lambda name: (len(name), name)
    ) -> "Coded":
        spelt = [new.get(name, name) for name in self.names]
        names = sorted(set(spelt), key=order)  # type: ignore[arg-type]
        if names == spelt:
            return Coded(names, self.codes)
        index = {name: code for code, name in enumerate(names)}
        return Coded(names, np.array([index[name] for name in spelt], dtype=np.int32)[self.codes])

    def uses(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes, minlength=len(self.names)).tolist(), strict=True))


def merge_labels(labels: Coded, declared: Sequence[str], exact: bool, notes: list[str]) -> Coded:
    """Give each label its declared spelling, or else its commonest."""
    key = str if exact else label_key
    spelling = commonest_spellings(labels.uses(), key)
    wanted = {key(name): name for name in declared}
    if declared and (unknown := sorted({name for name in spelling.values() if name and key(name) not in wanted})):
        raise InputError(
            f"The votes hold {quoted_list(unknown)}, which --labels does not list. Add it, or use --map-label."
        )
    spelling = {old: wanted.get(key(old), new) for old, new in spelling.items()}
    _note_merges(spelling, "labels", notes)
    return labels.renamed(spelling, label_order)


def label_order(label: str) -> tuple[float, object]:
    try:
        return float(label) if label[-1].isdigit() else np.inf, natural_key(label)
    except (ValueError, IndexError):
        return np.inf, natural_key(label)


def merge_observers(
    observers: Coded, asked: pl.DataFrame, mapping: Mapping[str, str], exact: bool, notes: list[str]
) -> Coded:
    """Two spellings are one person, unless both answered the same. `asked` has each row's item, question and round."""
    spelling = {} if exact else _unless_clashing(commonest_spellings(observers.uses()), observers, asked)
    _note_merges(spelling, "observers", notes)
    observers = observers.renamed(spelling)
    return observers.renamed(
        user_mapping(pl.Series(observers.names, dtype=pl.String), mapping, "observer"), natural_key
    )


def merge_items(items: Coded, observers: pl.DataFrame, files: Sequence[slice], notes: list[str]) -> Coded:
    """Match the names that different files give one image, and ignore the case of image file names."""
    merged: dict[str, str] = {}
    if len(files) > 1:
        lists = [[items.names[code] for code in np.unique(items.codes[rows])] for rows in files]
        known: dict[str, None] = {}
        # The files with the plainest names go first, and set the spelling.
        for names in sorted(lists, key=lambda names: (sum(map(_folders, names)) / max(len(names), 1), names)):
            own = set(names)
            new = [name for name in names if name not in known]
            free = [name for name in known if name not in own] if new else []
            matches = match_names(new, free)
            merged |= {old: to for old, to in matches.items() if _is_path(old) or _is_path(to)}
            known |= dict.fromkeys(name for name in new if name not in merged)
        merged = _unless_clashing(merged, items, observers)
    if merged:
        old, new_name = next(iter(merged.items()))
        notes.append(f"Matched {len(merged):,} image names between files, such as “{old}” to “{new_name}”.")
        items = items.renamed(merged)
    if pl.Series(items.names, dtype=pl.String).str.to_lowercase().n_unique() < len(items.names):
        spelling = commonest_spellings(items.uses(), lambda name: name.casefold() if _is_path(name) else name)
        spelling = _unless_clashing(spelling, items, observers)
        _note_merges(spelling, "items", notes)
        items = items.renamed(spelling)
    return items


def _folders(name: str) -> int:
    return name.count("/") + name.count("\\")


def _is_path(name: str) -> bool:
    return bool(IMAGE_ENDING.search(name))


def _unless_clashing(spelling: dict[str, str], column: Coded, others: pl.DataFrame) -> dict[str, str]:
    """Drop the merges of names that meet the same item, or the same observer: those are different things."""
    spelling = {old: new for old, new in spelling.items() if old != new}
    if not spelling:
        return spelling
    merged = column.renamed(spelling)
    pairs = others.with_columns(old=column.codes, new=merged.codes).unique()
    clashing = {merged.names[code] for code in pairs.filter(pairs.drop("old").is_duplicated())["new"].unique()}
    return {old: new for old, new in spelling.items() if new not in clashing}


def user_mapping(column: pl.Series, mapping: Mapping[str, str], what: str) -> dict[str, str]:
    if not mapping:
        return {}
    by_key, names = defaultdict(list), column.unique().sort()
    for name in filter(None, names):
        by_key[label_key(name)].append(name)
    renames: dict[str, str] = {}
    for old, new in mapping.items():
        if label_key(old) not in by_key and old != new:
            raise InputError(
                f"There is no {what} “{old}” to rename. The votes have {quoted_list(filter(None, names))}."
            )
        renames |= dict.fromkeys(by_key[label_key(old)], new.strip())
    return renames | {old: new.strip() for old, new in mapping.items() if old}


def _note_merges(spelling: Mapping[str, str], what: str, notes: list[str]) -> None:
    merges = [f"“{old}” as “{new}”" for old, new in spelling.items() if old != new]
    if merges:
        more = f", and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        notes.append(f"Spellings of the same {what}: read {', '.join(merges[:5])}{more}.")

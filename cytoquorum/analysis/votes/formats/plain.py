"""Working out the layout of a table that no particular tool wrote."""

import polars as pl

from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.votes import columns
from cytoquorum.analysis.votes.formats import long, wide
from cytoquorum.analysis.votes.formats.found import Found, VoteFile
from cytoquorum.analysis.votes.names import MISSING, label_key
from cytoquorum.analysis.votes.options import ReadOptions

TOTALS = ("total", "totals", "sum", "grand total", "mean", "average", "count")


def read(table: pl.DataFrame, file: VoteFile, options: ReadOptions) -> Found:
    name = file.name
    if table.is_empty():
        raise InputError(f"{name} has no rows below its header.")
    if table.width < 2:
        raise InputError(f"{name} has only one column. A table of votes has the columns item, observer and label.")
    has_totals = table.height > 1 and table[-1, 0].casefold().rstrip(":") in TOTALS
    found = _read(table[:-1] if has_totals else table, name, file.owner, options)
    found.left_out["a row of totals"] += has_totals
    return found if found.format == long.EXPORT else without_missing(found, options)


def without_missing(found: Found, options: ReadOptions) -> Found:
    """Leave out NA and the like, unless the user has named it as a label."""
    missing = MISSING - set(map(label_key, [*options.map_label, *options.labels]))
    for text in found.rows["label"].unique().sort():
        if text and len(text) < 8 and label_key(text) in missing:
            kept = found.rows.filter(pl.col("label") != text)
            found.left_out[f"“{text}” means no vote"] += found.rows.height - kept.height
            found.rows = kept
    return found


def _read(table: pl.DataFrame, name: str, owner: str, options: ReadOptions) -> Found:
    item = columns.named(table.columns, options.item_column, name, "item_column")
    observers = columns.named(table.columns, options.observer_column, name, "observer_column")
    label = columns.named(
        table.columns, [options.label_column] * bool(options.label_column), name, "label_column", False
    )

    def rest() -> list[str]:
        taken = {*item, *observers, *label}
        return [header for header in table.columns if header not in taken]

    def guess(what: str, *tiers: list[str]) -> list[str]:
        found = columns.guess(table[rest()], tiers, f"Which column of {name} holds the {what}?", f"{what}_column")
        return [found] if found else []

    def ask(what: str) -> ChoiceNeeded:
        question = f"Which column of {name} holds the {what}?"
        if what == "observer":
            question = f"Which column of {name} names the observer, or which columns hold one observer's labels each?"
        return ChoiceNeeded(question, f"{what}_column", rest() or table.columns, several=what != "label")

    item = item or guess("item", columns.ITEM, columns.ITEM_OR_OTHER)
    if len(observers) < 2:
        label = label or guess("label", columns.LABEL, columns.LABEL_OR_OTHER)
    if not observers and (label or len(columns.matching(rest(), columns.OBSERVER)) == 1):
        observers = guess("observer", columns.OBSERVER, columns.OBSERVER_OR_OTHER)

    if len(observers) == 1:
        if not label and not item and (items := wide.label_columns(table, name, rest(), "label_column")):
            return wide.read_turned(table, observers[0], items)
        if not label and item and not rest():
            return wide.read(table, name, item, observers)
        if not label:
            raise ask("label")
        if not item:
            raise ask("item")
        return long.read(table, name, item, observers[0], label[0], owner)

    if not observers and not options.label_column:
        observers = wide.label_columns(table, name, rest() + label)
    if observers:
        label = []
        if not item and (unique := [header for header in rest() if table[header].n_unique() == table.height]):
            item = unique[:1]
        elif not item and rest() and not options.observer_column:
            raise ask("item")
        return wide.read(table, name, item, observers)

    if not item:
        raise ask("item")
    if not label and len(rest()) == 1 and table[rest()[0]].n_unique() <= wide.MOST_LABELS:
        label = rest()
    if not label:
        raise ask("observer")
    long.refuse_hidden_observers(table, name, item, label[0])
    return long.read(table, name, item, None, label[0], owner)

"""The settings under which to analyse votes that were collected with early stopping."""

from typing import Any

import numpy as np

from cytoquorum.analysis.agreement.arrays import places_on_item
from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.agreement.stopping import Boundary
from cytoquorum.analysis.votes.table import VoteTable


def earliest_stop(boundary: Boundary, labels: int) -> int:
    """The fewest votes after which the rule can settle an item or give it up: the `stopped_early` setting."""
    votes = 2  # agreement takes a pair
    while votes < boundary.fewest_votes:
        spread_evenly = [(votes + label) // labels for label in range(labels)]
        if boundary.decide(spread_evenly) != "open":
            break
        votes += 1
    return votes


def stopped_settings(table: VoteTable, boundary: Boundary) -> dict[str, Any]:
    """Follow each item's votes in the order cast. Its first stop stands, whatever votes came after."""
    settled, given_up = np.full(len(table.items), NO_LABEL), np.zeros(len(table.items), dtype=bool)
    tallies = np.zeros((len(table.items), len(table.labels)), dtype=np.int64)
    places, needed = places_on_item(table), np.array([*boundary.needed, boundary.most_votes + 1])
    for place in range(boundary.most_votes):
        votes = np.flatnonzero((places == place) & ((settled == NO_LABEL) & ~given_up)[table.item])
        items = table.item[votes]
        tallies[items, table.label[votes]] += 1
        leading = tallies[items].max(axis=1)
        against = place + 1 - leading
        given_up[items] = against >= len(boundary.needed)
        settled[items] = np.where(leading >= needed[against], tallies[items].argmax(axis=1), NO_LABEL)
    first = earliest_stop(boundary, max(len(table.labels), 2))
    return {"settled": settled, "given_up": given_up, "stopped_early": first}

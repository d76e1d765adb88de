"""The settings under which to analyse votes that were collected with early stopping."""

from typing import Any

from cytoquorum.analysis.agreement.arrays import places_on_item
from cytoquorum.analysis.agreement.consensus import DEFAULT_ALPHA, NO_LABEL, find_consensus
from cytoquorum.analysis.agreement.stopping import Boundary
from cytoquorum.analysis.crowds.sequences import Stops, earliest_stop, follow
from cytoquorum.analysis.votes.table import VoteTable


def stopped_settings(table: VoteTable, boundary: Boundary, alpha: float = DEFAULT_ALPHA) -> dict[str, Any]:
    """Follow each item's votes in the order cast."""
    stops = follow(boundary, table.item, table.label, places_on_item(table), (len(table.items), len(table.labels)))
    return settings_from_stops(table, stops, boundary, alpha)


def settings_from_stops(table: VoteTable, stops: Stops, boundary: Boundary, alpha: float) -> dict[str, Any]:
    """An item that went on past the rule's decision was not collected by it, so it has the usual limit."""
    tallies = table.tallies()
    settled, given_up = stops.settled.copy(), stops.given_up.copy()
    went_on = tallies.sum(axis=1) > stops.votes
    settled[went_on] = find_consensus(tallies[went_on], alpha).label
    given_up[went_on] = settled[went_on] == NO_LABEL
    first = max(2, earliest_stop(boundary, max(len(table.labels), 2)))
    return {"settled": settled, "given_up": given_up, "stopped_early": first}

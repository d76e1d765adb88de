"""Charts that count items: how votes split, how the consensus set grew, and the counts of each group."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.consensus import NO_LABEL, STATUSES
from cytoquorum.analysis.agreement.groups import GroupCounts
from cytoquorum.analysis.figures.chart import BLUE, GREY, INK, LIGHT_GREY, ORANGE, SKY, VERMILION, WIDTH, Chart, short
from cytoquorum.analysis.wording import counted, percent, plural, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATE_LOOKS = {
    "consensus": ("Consensus", BLUE),
    "provisional": ("Provisional", SKY),
    "disputed": ("Disputed", ORANGE),
    "too_few": ("Too few votes", GREY),
    "final": ("Final label", BLUE),
    "undecided": ("Undecided", ORANGE),
    "waiting": ("Waiting for votes", GREY),
    "known": ("Practice or test", LIGHT_GREY),
}
MOST_SPLITS = 20
MOST_GROUPS = 40


def states(analysis: Analysis) -> dict[str, NDArray[np.bool_]]:
    """The items in each state, by the keys of STATE_LOOKS: of the consensus, or else of the final labels."""
    final, by_status = analysis.final, {name: analysis.consensus.status == n for n, name in enumerate(STATUSES)}
    if final.is_consensus:
        return {name: by_status[name] for name in STATE_LOOKS if name in by_status}
    labelled, known = final.label != NO_LABEL, by_status["known"]
    rest = ~labelled & ~final.undecided
    return {"final": labelled, "undecided": final.undecided, "waiting": rest & ~known, "known": rest & known}


def vote_splits(analysis: Analysis) -> Chart:
    voted = analysis.consensus.votes > 0
    tallies, votes = analysis.tallies[voted], analysis.consensus.votes[voted]
    two = len(analysis.labels) <= 2
    chosen = tallies[:, analysis.positive] if two else tallies.max(axis=1)
    subject = quoted(short(analysis.labels[analysis.positive], 24)) if two else "the leading label"
    if votes.min() == votes.max() <= MOST_SPLITS:
        bins, splits, across = chosen, np.arange(votes.max() + 1), f"Votes for {subject}, of {votes.max()}"
    else:
        # To the nearest tenth, but the two ends hold unanimous items only.
        bins = np.where(chosen % votes == 0, 10 * chosen // votes, np.clip(np.rint(10 * chosen / votes), 1, 9))
        splits, across = np.arange(0, 101, 10), f"Share of the votes for {subject} (%)"
    counts = {
        name: np.bincount(bins[own[voted]].astype(int), minlength=len(splits)) for name, own in states(analysis).items()
    }

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        below = np.zeros(len(splits))
        for state, heights in counts.items():
            if (filled := np.flatnonzero(heights)).size:
                name, colour = STATE_LOOKS[state]
                axes.bar(filled, heights[filled], 0.85, below[filled], color=colour, label=name)
                below += heights
        axes.set_xticks(range(len(splits)), [str(split) for split in splits], size=9 if len(splits) <= 14 else 7)
        axes.set(xlabel=across, ylabel="Images", xlim=(-0.7, len(splits) - 0.3), ylim=(0, 1.05 * below.max()))
        axes.locator_params(axis="y", integer=True, nbins=6)
        axes.grid(axis="y")
        figure.legend(loc="outside upper right", ncols=4)

    top, several = tallies.max(axis=1)[votes >= 2], votes[votes >= 2]
    reading = "No image has two votes yet."
    if len(several):
        reading = (
            f"Of the images with two or more votes, {percent((top == several).mean())} are unanimous, and on "
            f"{percent((3 * top <= 2 * several).mean())} no label has more than two thirds."
        )
    rows = np.column_stack([splits, *counts.values()]).tolist()
    return Chart("vote-splits", "How the votes split", reading, [across, *counts], rows, draw, (WIDTH, 3.1))


def consensus_growth(analysis: Analysis) -> Chart:
    found, items = analysis.growth, len(analysis.items)
    passing = found.final + found.provisional

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.stackplot(found.votes, found.final, found.provisional, colors=[BLUE, SKY], labels=["Final", "Provisional"])
        axes.axhline(items, color=GREY, linestyle="--", linewidth=0.9, label="All images")
        axes.set(xlim=(0, found.votes[-1]), ylim=(0, 1.05 * items), ylabel="Images that pass the limit")
        axes.set_xlabel("Votes cast" if found.timed else "Votes (those without a time in random order)")
        axes.locator_params(integer=True, nbins=6)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(loc="outside upper right", ncols=3)

    reading = f"After {counted(found.votes[-1], 'vote')}, the set holds {counted(passing[-1], 'image')}"
    reading += f", {found.provisional[-1]:,} of them provisional." if found.provisional[-1] else "."
    reading += " It can shrink, when a further vote takes an image below its limit."
    rows = np.column_stack([found.votes, found.final, found.provisional]).tolist()
    header = ["votes", "final", "provisional"]
    return Chart("consensus-growth", "Growth of the consensus set", reading, header, rows, draw, (WIDTH, 3.1))


def group_counts(analysis: Analysis, found: GroupCounts) -> Chart:
    cutoff, label = analysis.settings.cutoff, analysis.labels[analysis.positive]
    drawn = np.sort(np.argsort(-found.high, kind="stable")[:MOST_GROUPS])
    row = np.full(len(found.names), -1)
    row[drawn] = np.arange(len(drawn))
    finished = (found.unseen == 0) & (row[found.group] >= 0)
    dots = np.unique([found.found[finished], row[found.group[finished]]], axis=1)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        low, high = found.low[drawn], found.high[drawn]
        axes.barh(row[drawn], low, 0.7, color=SKY, label=found.by.capitalize())
        axes.barh(row[drawn], high - low, 0.7, low, color=ORANGE, alpha=0.45, label="Unresolved")
        if dots.size:
            axes.plot(*dots, "o", color=INK, markersize=3, label="An observer's count", clip_on=False)
        if cutoff:
            axes.axvline(cutoff - 0.5, color=VERMILION, linestyle="--", label=f"Cut-off: {cutoff} or more")
        names = [short(found.names[group]) for group in drawn]
        axes.set_yticks(row[drawn], names, size=8.5)
        axes.set(xlabel=f"Images called {quoted(short(label, 24))}", ylim=(len(drawn) - 0.4, -0.6))
        axes.set_xlim(0, 1.04 * max(high.max(), dots[0].max(initial=1), cutoff or 0))
        axes.locator_params(axis="x", integer=True)
        figure.legend(loc="outside upper right", ncols=2 if cutoff else 3)

    word = analysis.settings.group_word
    reading = (
        f"A {word}'s count of {quoted(label)} lies between its images with that {found.by} and those plus its "
        f"unresolved ones. Dots are the observers who finished the {word}."
    )
    if len(drawn) < len(found.names):
        reading += f" Shown are the {len(drawn)} highest of {len(found.names):,} {plural(word)}."
    rows = list(zip(found.names, found.items.tolist(), found.low.tolist(), found.high.tolist(), strict=True))
    size = WIDTH, min(2 + 0.2 * len(drawn), 6.8)
    return Chart(
        "group-counts", f"Counts for each {word}", reading, ["group", "items", "low", "high"], rows, draw, size
    )

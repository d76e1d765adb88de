"""Charts of numeric answers: every answer by its image, and Bland–Altman plots."""

import math
from typing import TYPE_CHECKING

import numpy as np

from cytoquorum.analysis.figures.chart import (
    BLUE,
    CROWDED_WIDTH,
    GREY,
    INK,
    ORANGE,
    VERMILION,
    WIDTH,
    Chart,
    short,
)
from cytoquorum.analysis.numbers.analysis import NumberAnalysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 12
MOST_POINTS = 400  # images in one picture: more only make a blot and a heavy file


def _thinned(order: np.ndarray) -> np.ndarray:
    """Evenly spread over the order, with both ends."""
    return order[np.linspace(0, len(order) - 1, min(len(order), MOST_POINTS)).round().astype(int)]


def axis_name(name: str, unit: str) -> str:
    return f"{name} ({short(unit)})" if unit else name


def answers_by_image(analysis: NumberAnalysis) -> Chart:
    answered = np.flatnonzero(~np.isnan(analysis.medians))
    shown = _thinned(answered[np.argsort(analysis.medians[answered], kind="stable")])
    median, lowest, highest = (values[shown] for values in (analysis.medians, *analysis.extremes))
    told = analysis.settings

    def draw(figure: "Figure") -> None:
        axes, places = figure.subplots(), np.arange(1, len(shown) + 1)
        width = float(np.clip(150 / len(shown), 0.5, 2.5))
        axes.vlines(places, lowest, highest, color=BLUE, alpha=0.5, linewidth=width, label="Lowest to highest answer")
        axes.plot(places, median, "o", color=INK, markersize=1 + 1.2 * width, markeredgewidth=0, label="Median")
        for number, cutoff in enumerate(told.cutoffs):
            axes.axhline(cutoff, color=VERMILION, linestyle="--", linewidth=0.9, label="" if number else "Cut-off")
        axes.set(xlabel="Images, in the order of their median", ylabel=axis_name("Answer", told.unit), xticks=[])
        figure.legend(loc="outside upper center", ncols=3)

    reading = "Each bar spans the answers to one image, so a long bar is a disputed image."
    if len(shown) < len(answered):
        reading += f" It shows {len(shown)} of the {len(answered):,} images, evenly spread."
    rows = list(zip([analysis.items[item] for item in shown], median, lowest, highest, strict=True))
    header = ["item", "median", "lowest", "highest"]
    return Chart("answers-by-image", "The answers to each image", reading, header, rows, draw, (WIDTH, 3.2))


def bland_altman(analysis: NumberAnalysis, who: list[int] | None = None) -> Chart:
    """A panel for each of these observers, by default the notable ones, against the mean of the others."""
    found, names, unit = analysis.from_others, analysis.observers, analysis.settings.unit
    everyone = np.flatnonzero(found.items).tolist()
    two = len(everyone) == 2  # then one panel would mirror the other
    if who is None:
        who = everyone[:1] if two else [one for one in analysis.notable(MOST_PANELS) if found.items[one]]
    level, gap = (found.answer + found.against) / 2, found.answer - found.against
    points = {}
    for observer in who:
        own = np.flatnonzero(found.observer == observer)
        points[observer] = _thinned(own[np.argsort(gap[own], kind="stable")])
    columns = 1 if len(who) <= 1 else 2 if len(who) <= 4 else 3
    rows = max(math.ceil(len(who) / columns), 1)
    other = short(names[next(one for one in everyone if one not in who[:1])]) if two else "the others"

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, (observer, own) in zip(panels, points.items(), strict=False):
            apart = observer in analysis.outliers
            look = {"color": ORANGE if apart else BLUE, "marker": "s" if apart else "o", "markeredgewidth": 0}
            axes.axhline(0, color=GREY, linewidth=0.6)
            axes.plot(level[own], gap[own], linestyle="none", markersize=5 if len(own) < 50 else 3, alpha=0.6, **look)
            axes.axhline(found.mean.value[observer], color=INK, linewidth=1)
            for limit in found.limits:
                axes.axhline(limit[observer], color=INK, linewidth=0.8, linestyle="--")
            axes.set_title(short(names[observer]) + (" (apart)" if apart else ""), size=9)
        for place in range(max(len(who), 1), len(panels)):
            panels[place].set_visible(False)
            panels[place - columns].xaxis.set_tick_params(labelbottom=True)
        figure.supxlabel(axis_name("Mean of the two", unit), size=9)
        figure.supylabel(axis_name(f"Difference from {other}", unit), size=9)

    reading = (
        f"Each point is an image: the observer's answer less {'the other one' if two else 'the mean of the others'}. "
        "The solid line is the mean difference, and the dashed ones are the limits of agreement. Points that fan out "
        "to the right mean that errors grow with the value."
    )
    if not two and 1 < len(who) < len(everyone):
        reading += f" It shows {len(who)} of {len(everyone):,} observers: those who stand apart, and the busiest."
    if any(found.items[observer] > MOST_POINTS for observer in who):
        reading += f" A panel has at most {MOST_POINTS} points, evenly spread; its lines come from all."
    table = [(names[observer], level[one], gap[one]) for observer, own in points.items() for one in own]
    size = (WIDTH, 3.4) if columns == 1 else (WIDTH if columns == 2 else CROWDED_WIDTH, 0.5 + 1.7 * rows)
    return Chart("bland-altman", "Bland–Altman plot", reading, ["observer", "mean", "difference"], table, draw, size)

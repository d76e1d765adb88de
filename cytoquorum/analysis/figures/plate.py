"""A plate of images on which the observers agreed, above those on which they split."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.arrays import Ints, ranks, ratio
from cytoquorum.analysis.agreement.resampling import SEED
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures.chart import CROWDED_WIDTH, Chart, short
from cytoquorum.analysis.names import match_names
from cytoquorum.analysis.numbers.analysis import NumberAnalysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pictures = Callable[[str], NDArray[np.uint8] | None]  # an image's name gives its RGB pixels, if it is at hand

ACROSS = 6
MOST_LABELS = 4  # that get a row
DISPUTED_ROWS = 2
MOST_TRIED = 60  # images for one row, where few have a file
MOST_LINES = 3  # of votes, below an image
SAMPLED = 30  # images that set the display
LONGEST_SIDE = 400  # pixels of one picture
TITLES, GAP, LINE = 0.38, 0.08, 0.12  # inches: left of the rows, between pictures, and for a line of a caption
SIDE = (CROWDED_WIDTH - TITLES) / ACROSS - GAP


class _Chosen(NamedTuple):
    """The candidates for a plate, the best first."""

    agreed: list[tuple[str, Ints]]  # for each row, under its title
    disputed: Ints
    caption: Callable[[int], str]
    columns: dict[str, NDArray[Any]]  # of its CSV file, with an entry for each item
    reading: str


@contextlib.contextmanager
def pictures_in(source: str | Path, names: Sequence[str]) -> Iterator[Pictures]:
    """The named images of a folder or ZIP, all in one display."""
    from cytoquorum.analysis.imaging.display import composite, propose_display
    from cytoquorum.analysis.imaging.folders import open_with_own_name

    with open_with_own_name(Path(source)) as folder:
        by_name = {file.name: file for file in folder.images}
        files = {name: by_name[file] for name, file in match_names(names, by_name).items()}
        if not files:
            raise InputError(f"No image in {source} has a name that the votes use, such as “{names[0]}”.")
        sample = [files[name] for name in sorted(files)[:: len(files) // SAMPLED + 1]]
        display = propose_display(file.read_image() for file in sample)

        def picture(name: str) -> NDArray[np.uint8] | None:
            image = files[name].read_image() if name in files else None
            return composite(image.pixels, display) if image and display.takes(image) else None

        yield picture


def plate(analysis: Analysis | NumberAnalysis, pictures: Pictures) -> Chart | None:
    """A figure of images on which observers agreed and differed, or None if no picture can be had."""
    from cytoquorum.analysis.imaging.display import reduced

    chosen = _of_numbers(analysis) if isinstance(analysis, NumberAnalysis) else _of_choices(analysis)

    def at_hand(items: Iterable[int], rows: int) -> list[tuple[int, NDArray[np.uint8]]]:
        tried = ((item, pictures(analysis.items[item])) for item in itertools.islice(items, rows * MOST_TRIED))
        found = ((item, reduced(one, LONGEST_SIDE)[0]) for item, one in tried if one is not None)
        return list(itertools.islice(found, rows * ACROSS))

    rows = [(title, at_hand(items, 1)) for title, items in chosen.agreed]
    split = at_hand(chosen.disputed, DISPUTED_ROWS)
    rows += [("Disputed", split[start : start + ACROSS]) for start in range(0, len(split), ACROSS)]
    if not (rows := [(title, shown) for title, shown in rows if shown]):
        return None

    captions = [[chosen.caption(item) for item, _ in shown] for _, shown in rows]
    heights = [SIDE + 2 * GAP + LINE * max(text.count("\n") + 1 for text in line) for line in captions]
    width, height = CROWDED_WIDTH, GAP + sum(heights)

    def draw(figure: "Figure") -> None:
        """All on one pair of axes, in inches from the top left. A pair for each picture would take thrice as long."""
        figure.set_layout_engine(None)
        axes, top = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0)), GAP
        axes.set_axis_off()
        for (title, shown), texts, row_height in zip(rows, captions, heights, strict=True):
            axes.text(TITLES - GAP, top + SIDE / 2, title, size=8, rotation=90, ha="right", va="center", ma="center")
            for place, ((_, picture), text) in enumerate(zip(shown, texts, strict=True)):
                x, y = TITLES + place * (SIDE + GAP) + SIDE / 2, top + SIDE / 2
                down, across = np.array(picture.shape[:2]) / max(picture.shape[:2]) * SIDE / 2
                axes.imshow(picture, interpolation="none", extent=(x - across, x + across, y + down, y - down))
                axes.text(x, y + down + GAP / 3, text, size=7, ha="center", va="top")
            top += row_height

    listed = [
        [number, place, analysis.items[item], *(column[item] for column in chosen.columns.values())]
        for number, (_, shown) in enumerate(rows, start=1)
        for place, (item, _) in enumerate(shown, start=1)
    ]
    header, size = ["row", "column", "item", *chosen.columns], (width, height)
    return Chart("plate", "Agreed and disputed images", chosen.reading, header, listed, draw, size)


def _of_numbers(analysis: NumberAnalysis) -> _Chosen:
    lowest, highest = analysis.extremes
    lots = np.random.default_rng(SEED).permutation(len(lowest))[ranks(analysis.items)]
    order = np.lexsort((lots, analysis.spreads.astype(np.float32)))[: np.count_nonzero(~np.isnan(analysis.spreads))]
    closer = order[: (len(order) + 1) // 2]  # so that no image is shown as both
    return _Chosen(
        [("Closest", closer)],
        analysis.disputed[~np.isin(analysis.disputed, closer)],
        lambda item: f"median {analysis.final[item]:g}\n{lowest[item]:g} to {highest[item]:g}",
        {"median": analysis.final, "lowest": lowest, "highest": highest},
        "The images whose answers have the smallest standard deviation, above those with the largest. Below each are "
        "the median and the range of its answers.",
    )


def _of_choices(analysis: Analysis) -> _Chosen:
    """Agreed images are a seeded random choice, so that nobody picks the prettiest."""
    tallies, votes = analysis.tallies, analysis.consensus.votes
    share = ratio(tallies.max(axis=1), votes)
    lots = np.random.default_rng(SEED).permutation(len(votes))[analysis.item_ranks]
    order = np.lexsort((lots, -votes, share))
    order = order[votes[order] >= 2]

    agreed, totals = order[share[order] == 1], tallies.sum(axis=0)
    labels = sorted(range(len(totals)), key=lambda label: (label != analysis.positive, -totals[label]))[:MOST_LABELS]
    rows = [(f"Agreed:\n{short(analysis.labels[label], 14)}", agreed[tallies[agreed, label] > 0]) for label in labels]

    def caption(item: int) -> str:
        chosen = [label for label in np.argsort(-tallies[item], kind="stable") if tallies[item, label]]
        lines = [f"{tallies[item, label]} × {short(analysis.labels[label], 13)}" for label in chosen]
        return "\n".join(lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "and others"])

    reading = (
        "Agreed images are a random choice among those on which all votes were alike. Disputed images are those with "
        "the most evenly split votes. Below each are its votes."
    )
    columns = {f"votes: {name}": tallies[:, label] for label, name in enumerate(analysis.labels)}
    return _Chosen(rows, order[share[order] < 1], caption, columns, reading)

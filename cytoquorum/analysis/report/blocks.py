"""The pieces that a results page or a report is made of. All of their text is plain, and still to be escaped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cytoquorum.analysis.agreement.resampling import Interval
from cytoquorum.analysis.figures.chart import Chart

# How a column's numbers are written.
TEXT, COUNT, SHARE, NUMBER, SIGNED, TENTHS = "", ",.0f", ".1%", ".2f", "+z.1f", ",.1f"
UNDEFINED = "undefined"


def written(value: Any, style: str) -> str:
    """A cell as people read it. NaN is an undefined figure, and None one that does not apply."""
    if isinstance(value, Interval):
        point = written(value.value, style)
        return (
            point
            if value.low != value.low
            else f"{point} ({written(value.low, style)} to {written(value.high, style)})"
        )
    if value is None or isinstance(value, str):
        return value or ""
    return UNDEFINED if value != value else format(value, "z.2f" if style == NUMBER else style).replace("-", "−")


@dataclass(frozen=True)
class Table:
    name: str  # for addresses and file names
    title: str
    columns: Sequence[tuple[str, str]]  # each column's heading and style
    rows: Sequence[Sequence[Any]]  # unrounded
    note: str = ""
    detail: bool = False  # for those who want more, so a page may fold it away
    grey: frozenset[int] = frozenset()  # rows that rest on too few items
    by_observer: bool = False  # each row starts with an observer's name

    @property
    def headings(self) -> list[str]:
        return [heading for heading, _ in self.columns]

    def written_rows(self, most: int | None = None) -> list[list[str]]:
        styles = [style for _, style in self.columns]
        return [[written(cell, style) for cell, style in zip(row, styles, strict=True)] for row in self.rows[:most]]

    def for_csv(self) -> tuple[list[str], Iterator[list[Any]]]:
        """The header and rows, with each interval spread over three columns."""
        spread = [any(isinstance(row[index], Interval) for row in self.rows) for index in range(len(self.columns))]
        header = []
        for heading, three in zip(self.headings, spread, strict=True):
            header += [heading, f"{heading}, 95% low", f"{heading}, 95% high"] if three else [heading]

        def cells(row: Sequence[Any]) -> Iterator[Any]:
            for cell, three in zip(row, spread, strict=True):
                yield from cell if isinstance(cell, Interval) else [cell, None, None] if three else [cell]

        return header, (list(cells(row)) for row in self.rows)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    sentences: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

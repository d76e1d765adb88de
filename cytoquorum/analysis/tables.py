"""Reading the tables that users bring, and writing tables that are safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

from cytoquorum.analysis import workbooks
from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.text_files import MAX_LINE_BYTES, Source, first_bytes, name_of, read_lines_as_utf8

if TYPE_CHECKING:
    import polars as pl

MAX_COLUMNS = 25_000
MAX_CELLS = 200_000_000
TOP_ROWS = 60  # the separator and the header are looked for in these
BULK_BYTES = 1 << 19  # from here on polars splits the cells, unless the quoting is too loose for it

# A spreadsheet runs a cell that starts like this. A leading apostrophe makes it text, and is itself escaped.
FORMULA_START = r"'*[=+\-@\t\r]"
_FORMULA = re.compile(FORMULA_START)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

HeaderTest = Callable[[Sequence[str]], bool]


def write_csv(text_file: IO[str], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Stream a table to a file opened with `newline=""`. None and NaN become empty cells."""
    lines = itertools.chain([header], rows)
    csv.writer(text_file).writerows([_inert(cell) for cell in line] for line in lines)


def _inert(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
    return None if cell != cell else cell


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    table = io.StringIO(newline="")
    write_csv(table, header, rows)
    return table.getvalue().encode()


def read_table(source: Source, *, sheet: str | None = None, is_header: HeaderTest | None = None) -> pl.DataFrame:
    """Read CSV, TSV or a workbook. Every cell is trimmed text, and an empty one is "".

    Titles above the header, empty rows and empty unnamed columns are dropped. Other unnamed columns are called
    "column 1" and so on. `is_header` knows the expected header, which helps among titles and among sheets.
    """
    name = name_of(source)
    if first_bytes(source).startswith(workbooks.SIGNATURES):
        return table_from_rows(_choose_sheet(workbooks.read_sheets(source), name, sheet, is_header), name, is_header)
    data = read_lines_as_utf8(source)
    csv.field_size_limit(MAX_LINE_BYTES)
    separator = max(",;\t|", key=lambda candidate: _evenly_split(data, candidate))
    bulk = _read_in_bulk(data, separator, name, is_header) if len(data) > BULK_BYTES else None
    if bulk is not None:
        return bulk
    reader = _split(data, separator, strict=True)
    try:
        rows = [row for row in reader if row]
    except csv.Error as error:
        raise InputError(f"{name} has a stray quotation mark at or above line {reader.line_num} ({error}).") from None
    return table_from_rows(rows, name, is_header)


def table_from_rows(rows: list[list[str]], name: str, is_header: HeaderTest | None = None) -> pl.DataFrame:
    """The table in rows of cells, with its header found and its cells cleaned."""
    import polars as pl

    start = _header_row(rows[:TOP_ROWS], name, is_header)
    body = rows[start + 1 :]
    width = max(map(len, rows[start:]))
    refuse_if_huge(name, len(body), width)
    columns = list(itertools.zip_longest(*body, fillvalue=""))
    columns += [("",) * len(body)] * (width - len(columns))
    cells = pl.DataFrame([pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)])
    return _tidy(cells, rows[start], name)


def _choose_sheet(
    sheets: dict[str, list[list[str]]], name: str, wanted: str | None, is_header: HeaderTest | None
) -> list[list[str]]:
    if not sheets:
        raise InputError(f"{name} is empty.")
    if wanted:
        titles = [title for title in sheets if title.strip().casefold() == wanted.strip().casefold()]
    else:
        titles = [title for title, rows in sheets.items() if is_header and any(map(is_header, rows[:TOP_ROWS]))]
        titles = (
            titles
            or [title for title, rows in sheets.items() if any(sum(map(bool, row)) > 1 for row in rows)]
            or list(sheets)
        )
    if len(titles) != 1:
        raise ChoiceNeeded(f"Which sheet of {name} holds the table?", "sheet", sheets)
    return sheets[titles[0]]


def _lines(data: bytes) -> Iterator[str]:
    return (line.decode() for line in io.BytesIO(data))


def _split(data: bytes, separator: str, strict: bool = False) -> Any:
    return csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=strict)


def _top_rows(data: bytes, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in itertools.islice(filter(None, _split(data, separator)), TOP_ROWS):
            rows.append(row)
    except csv.Error:
        pass  # Reading the whole file will name the line.
    return rows


def _evenly_split(data: bytes, separator: str) -> tuple[int, int]:
    """How many of the top rows this separator splits at all, then how many of them into the same number of cells."""
    widths = Counter(len(row) for row in _top_rows(data, separator) if len(row) > 1)
    return widths.total(), max(widths.values(), default=0)


def _header_row(rows: list[list[str]], name: str, is_header: HeaderTest | None) -> int:
    """The first row that names the columns in use. Titles and export details above it fill fewer cells."""
    filled = [{column for column, cell in enumerate(row) if cell.strip()} for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty.")
    widest = max(map(len, filled))
    wide = [index for index, columns in enumerate(filled) if len(columns) > widest / 2]
    for index, row in enumerate(rows):
        if is_header and len(filled[index]) >= min(2, widest) and is_header(row):
            return index
    # pandas and R leave their first column, the row names, without a name.
    uses = Counter(column for index in wide for column in filled[index])
    in_use = {column for column, count in uses.items() if column and count > len(wide) / 2}
    return next((index for index in wide if filled[index] >= in_use), wide[0])


def refuse_if_huge(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns. Save it with one row for each vote.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells. Delete the columns that are not needed.")


def _read_in_bulk(data: bytes, separator: str, name: str, is_header: HeaderTest | None) -> pl.DataFrame | None:
    """The table, or None if it has what only the slower reader can read or explain."""
    import polars as pl

    top = _top_rows(data, separator)
    start = _header_row(top, name, is_header)
    width = max(map(len, top[start:]))
    refuse_if_huge(name, data.count(b"\n"), width)
    if b'"' in data and f'{separator} "'.encode() in data:
        return None
    reader = _split(data, separator)
    next(itertools.islice(filter(None, reader), start, None))
    try:
        cells = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=reader.line_num,
            schema={str(index): pl.String for index in range(width)},
        )
    except pl.exceptions.PolarsError:
        return None
    return _tidy(cells, top[start], name, escaped=b"'" in data)


def _tidy(cells: pl.DataFrame, header: list[str], name: str, escaped: bool = True) -> pl.DataFrame:
    import polars as pl

    def clean(text: pl.Expr) -> pl.Expr:
        text = text.fill_null("").str.strip_chars()
        return text.str.replace(f"^'({FORMULA_START})", "${1}") if escaped else text

    cells = cells.select(clean(pl.all())).filter(pl.any_horizontal(pl.all() != ""))
    header = pl.DataFrame({"name": header}).select(clean(pl.col("name").str.normalize("NFC"))).to_series().to_list()
    if cells.width == len(header) + 1 and cells.height and (cells[:, -1] != "").all():
        header = ["", *header]  # R's write.table gives the row names no cell in the header.
    for column in cells.get_columns()[len(header) :]:
        if (column != "").any():
            row = ", ".join(cells.filter(column != "").row(0))
            raise InputError(
                f"{name} has a row with more cells than the header: “{row[:200]}”. "
                "Put a cell that holds the separator in quotation marks."
            )
    seen: Counter[str] = Counter()
    named = []
    for number, (title, column) in enumerate(zip(header, cells.get_columns(), strict=False), start=1):
        if title or (column != "").any():
            title = title or f"column {number}"
            seen[title] += 1
            while seen[title] > 1:
                title = f"{title} ({seen[title]})"
                seen[title] += 1
            named.append(column.alias(title))
    return pl.DataFrame(named)

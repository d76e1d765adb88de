"""Excel workbooks as rows of text."""

import re
import unicodedata
import zipfile
from typing import IO, Any

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.text_files import Source, name_of, opened

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and xls
MAX_UNPACKED_BYTES = 500 << 20
MAX_CELLS = 20_000_000
CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")


def read_sheets(source: Source) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet that has any, by the sheet's name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    name = name_of(source)
    try:
        with opened(source) as file:
            if file.read(2) == b"PK":
                _refuse_bombs(file, name)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {title: _rows(workbook.get_sheet_by_name(title, load_merged_cells=True)) for title in visible}
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError, EOFError) as error:
        raise InputError(f"{name} is not a workbook that can be read ({error}). Save it as xlsx or CSV.") from None
    return {title: rows for title, rows in sheets.items() if rows}


def _rows(sheet: Any) -> list[list[str]]:
    """A cell that is merged downward, as one item's name over its votes, stands in each of its rows."""
    rows = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    room = MAX_CELLS
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        below = rows[top + 1 : bottom + 1]
        if (room := room - len(below)) > 0 and below and left < len(rows[top]):
            for row in below:
                row[left] = rows[top][left]
    return [row for row in rows if any(row)]


def cell_text(cell: object) -> str:
    """A value as a spreadsheet shows it: whole numbers have no point, and a missing value is empty."""
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else str(cell)
    return "" if cell is None else unicodedata.normalize("NFC", str(cell))


def _refuse_bombs(file: IO[bytes], name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far-away cell in a tiny file could take all memory."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is not an Excel workbook. Save the table as xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 20} MB. Save the table as CSV.")
        cells = 0
        for member in archive.infolist():
            rows = columns = 0
            with archive.open(member) as part:
                while block := part.read(1 << 22) + part.readline(1 << 10):
                    addresses = CELL_ADDRESS.findall(block)
                    rows = max([rows, *(int(row[:12]) for row in {row for _, row in addresses})])
                    columns = max([columns, *map(_column_number, {letters for letters, _ in addresses})])
            cells += rows * columns
            if cells > MAX_CELLS:
                raise InputError(f"{name} spans over {MAX_CELLS:,} cells. Delete stray cells, or save it as CSV.")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))

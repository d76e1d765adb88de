"""Data frames and arrays as tables of text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.workbooks import cell_text


def is_matrix(data: Any) -> bool:
    return isinstance(data, np.ndarray | list)


def as_table(data: Any) -> pl.DataFrame:
    """From a polars or pandas frame, a dict of columns, (items, observers, labels), or an items × observers matrix."""
    if hasattr(data, "reset_index"):
        data = _pandas_columns(data)
    elif isinstance(data, pl.DataFrame):
        data = data.to_dict()
    elif isinstance(data, tuple) and len(data) == 3:
        data = dict(zip(("item", "observer", "label"), data, strict=True))
    elif is_matrix(data):
        matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if matrix.ndim == 2 and matrix.size:
            data = {f"observer {number}": column for number, column in enumerate(matrix.T, start=1)}
    if not isinstance(data, Mapping):
        raise InputError("Give a path, a data frame, (items, observers, labels), or an items × observers matrix.")
    if len({len(column) for column in data.values()}) > 1:
        raise InputError("The columns of votes differ in length.")
    return pl.DataFrame([_text(column).alias(str(header).strip()) for header, column in data.items()])


def _pandas_columns(frame: Any) -> dict[str, Any]:
    """An index with a name, or of names, becomes a column."""
    if frame.index.names != [None]:
        frame = frame.reset_index()
    elif frame.index.dtype.kind != "i":
        frame = frame.reset_index(names="row name")
    return {
        header: column.astype(object).where(column.notna(), None) if column.hasnans else column
        for header, column in frame.items()
    }


def _text(column: Any) -> pl.Series:
    if isinstance(column, pl.Series) and (column.dtype == pl.String or column.dtype.is_integer()):
        text = column.cast(pl.String)
    elif getattr(getattr(column, "dtype", None), "kind", "") in ("i", "u") and not np.ma.isMaskedArray(column):
        text = pl.Series(np.asarray(column)).cast(pl.String)
    else:
        values = column.tolist() if hasattr(column, "tolist") else column
        text = pl.Series([value if type(value) is str else cell_text(value) for value in values], dtype=pl.String)
    return text.fill_null("").str.strip_chars().str.normalize("NFC")

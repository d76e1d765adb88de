"""What the classifiers keep in the storage."""

import contextlib
import hashlib
import io
import json
from collections.abc import Iterable
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from cytoquorum.analysis.figures.chart import Chart, render
from cytoquorum.analysis.tables import write_csv
from cytoquorum.annotate.models.studies import Study


def read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def write(name: str, content: bytes) -> None:
    default_storage.save(name, ContentFile(content))


def remove_folder(folder: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)


def digest(*parts: Any) -> str:
    """Of JSON values and arrays."""
    return hashlib.sha256(json.dumps(parts, default=lambda array: array.tolist()).encode()).hexdigest()


def storable(summary: dict[str, Any]) -> dict[str, Any]:
    """Databases refuse NaN in JSON, so an undefined figure is stored as null."""
    return json.loads(json.dumps(summary), parse_constant=lambda _: None)


def chart_folder(study: Study, key: str) -> str:
    return f"{study.folder}/models/charts/{key}"


def store_charts(study: Study, key: str, charts: Iterable[Chart]) -> dict[str, Any]:
    """Draw each chart as SVG, PNG and CSV, and return what a page needs to show them."""
    listed = []
    for chart in charts:
        stem = f"{chart_folder(study, key)}/{chart.name}"
        table = io.StringIO(newline="")
        write_csv(table, chart.header, chart.rows)
        write(f"{stem}.csv", table.getvalue().encode())
        for kind in ("svg", "png"):
            write(f"{stem}.{kind}", render(chart, kind))
        width, height = (round(100 * inches) for inches in chart.size)
        listed.append(
            {"name": chart.name, "title": chart.title, "reading": chart.reading, "width": width, "height": height}
        )
    return {"key": key, "listed": listed}

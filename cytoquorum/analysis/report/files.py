"""The report as files: report.html, the figures for a journal, the tables and the methods."""

import base64
import json
from collections.abc import Iterator, Sequence

from cytoquorum.analysis.comparison import AnyAnalysis
from cytoquorum.analysis.figures import two_cores
from cytoquorum.analysis.figures.chart import KINDS
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.report.findings import Chapter, Findings
from cytoquorum.analysis.tables import csv_bytes

MOST_ROWS = 60  # of a table in report.html; its CSV file has them all


def report_files(
    found: Findings | AnyAnalysis,
    *,
    title: str = "Observer analysis",
    notes: Sequence[str] = (),
    kinds: Sequence[str] = KINDS,
    progress: Progress = silent,
) -> Iterator[tuple[str, bytes]]:
    """Each file's path inside the report, and its content.

    `notes` say where the votes came from. `kinds` are the figures' formats, of which the page needs "svg".
    report.html and analysis.json hold every question and round. The other files of each later one have a folder.
    """
    findings = Findings.of(found)
    chapters = findings.chapters
    figures = [(one.folder, chart) for one in chapters for section in one.sections for chart in section.charts]
    page_only = [(one.folder, chart) for one in chapters for section in one.people for chart in section.charts]
    charts, pictures = figures + page_only, {}
    wanted = [(chart, kinds) for _, chart in figures] + [(chart, ["svg"]) for _, chart in page_only]
    with two_cores.drawn(wanted) as drawn:
        yield "analysis.json", json.dumps(findings.summary(), indent=2).encode()
        for chapter in chapters:
            yield f"{chapter.folder}consensus.csv", csv_bytes(*chapter.final_csv())
            yield f"{chapter.folder}methods.txt", chapter.manuscript.text().encode()
            for table in (table for section in chapter.sections + chapter.people for table in section.tables):
                yield f"{chapter.folder}tables/{table.name}.csv", csv_bytes(*table.for_csv())
        for done, (folder, chart) in enumerate(charts):
            progress("Drawing figures", done, len(charts))
            files = next(drawn)
            pictures[folder + chart.name] = base64.b64encode(files["svg"]).decode()
            if done < len(figures):
                yield from ((f"{folder}figures/{chart.name}.{kind}", content) for kind, content in files.items())
                yield f"{folder}figures/{chart.name}.csv", csv_bytes(chart.header, chart.rows)
    yield "report.html", _html(chapters, pictures, title, notes).encode()


def _html(chapters: list[Chapter], pictures: dict[str, str], title: str, notes: Sequence[str]) -> str:
    """The page holds its charts, and loads nothing."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cytoquorum.analysis.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html.jinja")
    return page.render(title=title, notes=notes, chapters=chapters, pictures=pictures, most_rows=MOST_ROWS)

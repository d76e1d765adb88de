"""`cytoquorum predict`: label new cutouts with a trained model."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cytoquorum.analysis.cutouts.names import SAMPLE_SIZE
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.outputs import check_replaceable, write_files
from cytoquorum.commands._cutouts import describe_files, group_option, items_option, print_table
from cytoquorum.commands._options import FILE, FILE_OR_FOLDER, overwrite_option
from cytoquorum.commands._terminal import print_json, progress_bar

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.review import Cutoff

MOST_PRINTED_GROUPS = 100


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@click.argument("images", type=FILE_OR_FOLDER)
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The CSV file to write.")
@items_option
@group_option
@click.option("--counts", type=click.Path(dir_okay=False, path_type=Path), help="A CSV file for each group's counts.")
@click.option(
    "--sample",
    "size",
    type=click.IntRange(0),
    default=SAMPLE_SIZE,
    show_default=True,
    help="How many of each group's images are drawn for review, beside the doubtful and the rare ones.",
)
@click.option("--reviewed", type=FILE, help="A table (columns item, label): a person's answers for those to review.")
@click.option("--cutoff", metavar="LABEL=N[%]", help="With --reviewed: whether each group has at least this many.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON object.")
@overwrite_option
def command(
    model_file: Path,
    images: Path,
    out: Path,
    items: Path | None,
    group: str | None,
    counts: Path | None,
    size: int,
    reviewed: Path | None,
    cutoff: str | None,
    as_json: bool,
    overwrite: bool,
) -> None:
    """Apply a model to a folder or a ZIP of cutouts.

    MODEL is downloaded from a study's Models page, or written by `evaluate --out`. Each cutout gets a label and its
    probability, or no label and the status `unsure` or `unlike_training_data`. The labels are counted for each group
    in the table of images, or else for each subfolder.

    The column `review` marks the cutouts that a person should look at. Given their answers, each label's count gets a
    95% interval that holds however wrong the model is.

    \b
    Example:
      cytoquorum predict model.cytomodel new-cutouts/ --out predictions.csv
      cytoquorum predict model.cytomodel new-cutouts/ --out predictions.csv --reviewed answers.csv
    """
    from cytoquorum.analysis.cutouts import samples, tables
    from cytoquorum.analysis.cutouts.details import group_or_subfolder
    from cytoquorum.analysis.cutouts.measuring import measure
    from cytoquorum.analysis.cutouts.model import load_model
    from cytoquorum.analysis.imaging.folders import open_folder
    from cytoquorum.analysis.names import group_word
    from cytoquorum.analysis.tables import csv_bytes, read_table
    from cytoquorum.analysis.votes.items import read_truth

    model = load_model(model_file.read_bytes())
    if any(path.suffix.lower() in (".xlsx", ".xls", ".ods") for path in (out, counts) if path):
        raise InputError("The results are written as CSV, which Excel opens. Choose a name that ends in .csv.")
    if counts and counts.resolve() == out.resolve():
        raise InputError(f"--out and --counts are both {out}. Give each a file of its own.")
    if cutoff and not reviewed:
        raise InputError("--cutoff needs --reviewed, since a model's counts alone prove nothing.")
    limit = _cutoff(cutoff, model.labels) if cutoff else None
    given = read_truth(reviewed) if reviewed else None
    header, inputs = [*tables.prediction_header(model.labels), "review"], [model_file, images, items, reviewed]
    files = {out: csv_bytes(header, [])}
    if counts:
        files[counts] = csv_bytes(*(samples.counts_table({}) if reviewed else tables.group_counts(model.labels, [])))
    check_replaceable(files, inputs=inputs, overwrite=overwrite)  # before the long part
    with open_folder(images) as folder, progress_bar() as progress:
        cutouts, details = describe_files(folder, items, group)
        measured = measure(model.recipe, cutouts, strict=True, progress=progress)
    if not measured.usable.any():
        raise InputError(measured.notes[-1])

    predicted, usable = model.predict(measured.rows), measured.usable
    names = [file.name for file in folder.images]
    groups = list(map(group_or_subfolder, names, details))
    kept = [list(compress(column, usable)) for column in (names, groups)]
    sample = samples.Sample(model.labels, kept[0], kept[1], predicted.label[usable], predicted.outcome[usable], size)
    to_review = sample.to_review
    rows, answers = [], []
    for name, own_group, is_usable, *said in zip(names, groups, usable, *predicted.columns(), strict=True):
        if is_usable:
            rows.append([*tables.prediction_row(name, own_group, model.labels, *said), to_review.get(name, "")])
            answers.append((own_group, said[0], said[1]))
        else:
            rows.append([name, own_group, "", "unreadable", *[""] * (len(header) - 4)])
    files[out] = csv_bytes(header, rows)

    columns, by_group = tables.group_counts(model.labels, answers)
    _, [total] = tables.group_counts(model.labels, (("All", guess, outcome) for _, guess, outcome in answers))
    result: dict[str, Any] = {
        "items": len(answers),
        "counts": _counts_by_name(columns, total),
        "groups": {row[0]: _counts_by_name(columns, row) for row in by_group if row[0]},
        "to_review": len(to_review),
        "notes": measured.notes,
    }
    table = columns, by_group
    shown = [*by_group, total] if 1 < len(by_group) <= MOST_PRINTED_GROUPS else [total]
    last_line = f"The column “review” marks {len(to_review):,} for a person to look at. Give --reviewed their answers."
    if reviewed and given:
        if "best_guess" in read_table(reviewed).columns:  # a corrected copy, whose other labels are the model's own
            given = {name: label for name, label in given.items() if name in to_review}
        found = sample.count(given)
        result["reviewed_counts"] = {
            group: {label: {"count": one.count, "low": one.low, "high": one.high} for label, one in own.items()}
            for group, own in found.items()
        }
        if limit:
            result["cutoff"] = {group: samples.verdict_of(own, limit) for group, own in found.items()}
        table = samples.counts_table(found, limit)
        shown, last_line = table[1], "From low to high is a 95% interval, which assumes that the reviewer is right."
    if counts:
        files[counts] = csv_bytes(*table)
    write_files(files, inputs=inputs, overwrite=overwrite)
    if as_json:
        print_json(result)
        return
    word = group_word([(info.group, info.columns) for info in details if info and info.group])
    print_table([word, *table[0][1:]], shown)
    for note in measured.notes:
        click.echo(note, err=True)
    click.echo(f"\nEach image's label is in {out}.\n{last_line}")


def _cutoff(text: str, labels: Sequence[str]) -> "Cutoff":
    from cytoquorum.analysis.cutouts.review import Cutoff

    label, _, number = text.rpartition("=")
    if label not in labels:
        raise InputError(f"--cutoff is written like {labels[0]}=5 or {labels[0]}=20%, with one of the model's labels.")
    return Cutoff.parse(label, number)


def _counts_by_name(columns: Sequence[str], row: Sequence[Any]) -> dict[str, int]:
    """A row of `group_counts`, without its group and its number of items."""
    return dict(zip(columns[2:], row[2:], strict=True))

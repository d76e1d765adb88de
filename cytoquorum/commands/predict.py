"""`cytoquorum predict`."""

from pathlib import Path

import click

from cytoquorum.analysis.errors import InputError
from cytoquorum.commands._cutouts import describe_files, group_option, items_option, print_table, save_table
from cytoquorum.commands._options import FILE, FILE_OR_FOLDER
from cytoquorum.commands._terminal import print_json, progress_bar


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@click.argument("images", type=FILE_OR_FOLDER)
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The CSV file to write.")
@items_option
@group_option
@click.option("--counts", type=click.Path(dir_okay=False, path_type=Path), help="A CSV file for each group's counts.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON object.")
def command(
    model_file: Path, images: Path, out: Path, items: Path | None, group: str | None, counts: Path | None, as_json: bool
) -> None:
    """Apply a model to a folder or a ZIP of cutouts.

    MODEL is downloaded from a study's Models page, or written by `evaluate --out`. Each cutout gets a label and its
    probability, or no label and the status `unsure` or `unlike_training_data`. Without a table, each subfolder is a
    group.

    \b
    Example:
      cytoquorum predict model.cytomodel new-cutouts/ --out predictions.csv
    """
    from cytoquorum.analysis.cutouts import tables
    from cytoquorum.analysis.cutouts.details import group_or_subfolder
    from cytoquorum.analysis.cutouts.measuring import measure
    from cytoquorum.analysis.cutouts.model import load_model
    from cytoquorum.analysis.imaging.folders import open_folder

    model = load_model(model_file.read_bytes())
    for path in filter(None, (out, counts)):
        if path.exists() and any(path.samefile(given) for given in (model_file, images, items) if given):
            raise InputError(f"{path} is one of the inputs. Write to another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
    with open_folder(images) as folder, progress_bar() as progress:
        cutouts, details = describe_files(folder, items, group)
        measured = measure(model.recipe, cutouts, strict=True, all_cores=True, progress=progress)
    if not measured.usable.any():
        raise InputError(measured.notes[-1])
    names = [file.name for file in folder.images]
    groups = [group_or_subfolder(name, info) for name, info in zip(names, details, strict=True)]
    answers = list(zip(groups, *model.predict(measured.rows).columns(), strict=True))

    header = tables.prediction_header(model.labels)
    rows = (
        [name, own_group, "", "unreadable", *[""] * (len(header) - 4)]
        if place in measured.failed
        else tables.prediction_row(name, own_group, model.labels, guess, outcome, probabilities)
        for place, (name, (own_group, guess, outcome, probabilities)) in enumerate(zip(names, answers, strict=True))
    )
    save_table(out, header, rows)
    counted = [answer[:3] for answer, usable in zip(answers, measured.usable, strict=True) if usable]
    columns, by_group = tables.group_counts(model.labels, counted)
    [total] = tables.group_counts(model.labels, (("All", *answer[1:]) for answer in counted))[1]
    if counts:
        save_table(counts, columns, by_group)
    if as_json:
        named = [dict(zip(columns[2:], row[2:], strict=True)) for row in (total, *by_group)]
        per_group = {row[0]: found for row, found in zip(by_group, named[1:], strict=True) if row[0]}
        print_json({"items": total[1], "counts": named[0], "groups": per_group, "notes": measured.notes})
        return
    print_table(columns, [*by_group, total] if 1 < len(by_group) <= 100 else [total])
    for note in measured.notes:
        click.echo(note, err=True)

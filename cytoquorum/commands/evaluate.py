"""`cytoquorum evaluate`: how well models learn from a table of votes, with no site."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cytoquorum.analysis.cutouts.names import EXPERIMENTS, FEATURE_SETS, MODEL_SUFFIX
from cytoquorum.analysis.cutouts.summaries import Summary
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.outputs import write_files
from cytoquorum.analysis.progress import Progress
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.commands._cutouts import describe_files, group_option, items_option, print_table
from cytoquorum.commands._options import FILE_OR_FOLDER, alpha_option, overwrite_option, rule_option, seed_option
from cytoquorum.commands._output import chart_files
from cytoquorum.commands._terminal import print_json, progress_bar
from cytoquorum.commands._vote_options import vote_options

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.evaluation import Evaluation
    from cytoquorum.analysis.cutouts.study import TrainingData


@click.command(short_help="Train and test a random forest and an SVM on votes.")
@click.argument("images", type=FILE_OR_FOLDER)
@click.argument("votes", nargs=-1, required=True, type=FILE_OR_FOLDER)
@items_option
@group_option
@click.option(
    "--features",
    type=click.Choice(FEATURE_SETS),
    default="default",
    help="default measures each object's shape, texture and stains. "
    "paper uses the hue and saturation of every pixel, and the paper's two models.",
)
@click.option(
    "--experiment",
    type=click.Choice(list(EXPERIMENTS)),
    default="consensus",
    help="consensus (the default) tests on the final labels. observers takes each observer in turn "
    "as the truth. label-noise shows what learning from disputed images costs.",
)
@click.option("--positive", metavar="LABEL", help="The label that is sought, such as CTC. By default the rarer of two.")
@click.option(
    "--train-on",
    type=click.Choice(["votes", "consensus"]),
    default="votes",
    help="Learn from all votes (the default), or only from the images that have a final label.",
)
@click.option(
    "--random-folds",
    is_flag=True,
    help="Let one patient's images be in both training and test, as the paper did. Scores will be too high.",
)
@alpha_option
@rule_option
@click.option(
    "--repetitions", type=click.IntRange(1, 1000), default=50, metavar="N", help="For label-noise. By default, 50."
)
@seed_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"A folder for the scores, the figures and the trained model{MODEL_SUFFIX}.",
)
@overwrite_option
@vote_options
def command(
    *,
    experiment: str,
    train_on: str,
    repetitions: int,
    seed: int,
    as_json: bool,
    out: Path | None,
    overwrite: bool,
    **inputs: Any,
) -> None:
    """Train a random forest and an SVM on the votes, and test them on cutouts that they have not seen.

    IMAGES is a folder or a ZIP of cutouts. VOTES is any table that `cytoquorum analyze` reads, or a plain one with
    the columns item and label. The cutouts of one patient, slide or field are never split between training and test.

    "The paper" is Svensson, Hübler and Figge (2015), on circulating tumour cells and observer variability.

    \b
    Example:
      cytoquorum evaluate cutouts/ votes.csv --items items.csv --out results/
    """
    from cytoquorum.analysis.cutouts import study

    with progress_bar() as progress:
        data = read_study(**inputs, progress=progress)
        if out:
            out.mkdir(parents=True, exist_ok=True)
        files: dict[str, bytes] = {}
        if experiment == "consensus":
            evaluation = study.consensus_experiment(data, all_votes=train_on == "votes", seed=seed, progress=progress)
            summary = evaluation.summary
            if out:
                files = _model_files(data, evaluation)
        else:
            summary = study.other_experiment(experiment, data, repetitions=repetitions, seed=seed, progress=progress)
        if out:
            files |= _result_files(summary)
            read = [inputs["images"], *inputs["votes"], inputs["items"]]
            write_files({out / name: content for name, content in files.items()}, inputs=read, overwrite=overwrite)
    if as_json:
        print_json(summary)
    else:
        _print(summary, out)


def read_study(
    *,
    images: Path,
    votes: tuple[Path, ...],
    items: Path | None,
    group: str | None,
    features: str,
    positive: str | None,
    random_folds: bool,
    alpha: float | None,
    rule: str | None,
    read_options: ReadOptions,
    progress: Progress,
) -> "TrainingData":
    import numpy as np

    from cytoquorum.analysis.agreement.analysis import Analysis
    from cytoquorum.analysis.cutouts.measuring import choose_recipe, measure
    from cytoquorum.analysis.cutouts.study import Panel, gather
    from cytoquorum.analysis.imaging.folders import open_folder
    from cytoquorum.analysis.names import group_word, match_names
    from cytoquorum.analysis.results import analyze_votes
    from cytoquorum.analysis.wording import quoted_list

    with open_folder(images) as folder:
        results = analyze_votes(
            votes, positive=positive, alpha=alpha, rule=rule, one_choice=True, **dataclasses.asdict(read_options)
        )
        analysis = results.analysis
        assert isinstance(analysis, Analysis)
        table, settings = analysis.table, analysis.settings
        click.echo("\n".join(results.read.lines_in_full()), err=True)

        cutouts, details = describe_files(folder, items, group)
        place = {file.name: number for number, file in enumerate(folder.images)}
        matches = match_names(table.items, place)
        if not matches:
            raise InputError(
                f"No name in the votes matches an image. The votes name {quoted_list(table.items, 3)}; "
                f"the images are {quoted_list(place, 3)}."
            )
        file_of = np.array([place.get(matches.get(item, ""), -1) for item in table.items])
        listed = [details[file] if file >= 0 else None for file in file_of]
        exported = settings.groups or [""] * len(listed)  # an export's votes.csv brings its own
        groups = [
            (info and info.group) or group_in_export for info, group_in_export in zip(listed, exported, strict=True)
        ]
        panel = Panel.of(
            table,
            analysis.consensus,
            analysis.final,
            alpha=settings.alpha,
            groups=[""] * len(groups) if random_folds else groups,
            group_word=group_word([(info.group, info.columns) for info in listed if info and info.group]),
            positive=settings.positive,
            planned=settings.planned,
        )
        recipe = choose_recipe([cutouts[file] for file in file_of if file >= 0], features)
        data = gather(
            panel,
            recipe,
            lambda wanted: measure(recipe, [cutouts[file] for file in file_of[wanted]], progress=progress),
            among=file_of >= 0,
        )
    if lacking := [table.items[item] for item in np.unique(table.item) if file_of[item] < 0]:
        data.labelled.notes.append(f"Left out for lack of an image: {quoted_list(lacking, 3)}.")
    return data


def _model_files(data: "TrainingData", evaluation: "Evaluation") -> dict[str, bytes]:
    from cytoquorum.analysis.cutouts.model import train_models
    from cytoquorum.analysis.tables import csv_bytes

    table = data.panel.table
    answers = {name: data.table_labels(found.label) for name, found in evaluation.answers.items()}
    doubted = set() if data.recipe.name == "paper" else set(data.items[evaluation.contradicted(data.labelled)])
    names = [*table.labels, ""]  # so that NO_LABEL reads as empty
    held_out = csv_bytes(
        ["item", "agreed_label", *answers, "second_look"],
        (
            [table.items[i], names[data.panel.agreed[i]], *(names[of[i]] for of in answers.values()), i in doubted]
            for i in data.items
        ),
    )
    if data.recipe.name == "paper":
        return {"held-out.csv": held_out}
    # A table has no revision number, so its digest says which votes the model learned from.
    digest = hashlib.sha256(json.dumps([table.items, table.labels, table.tallies().tolist()]).encode()).hexdigest()
    models = train_models(data.recipe, data.rows, data.labelled, evaluation, revision=f"sha256:{digest}")
    files = {f"{name}{MODEL_SUFFIX}": model.to_bytes() for name, model in models.items()}
    return files | {f"model{MODEL_SUFFIX}": files[f"{evaluation.best}{MODEL_SUFFIX}"], "held-out.csv": held_out}


def _result_files(summary: Summary) -> dict[str, bytes]:
    from cytoquorum.analysis.cutouts.tables import score_table
    from cytoquorum.analysis.figures.classifiers import charts_of
    from cytoquorum.analysis.tables import csv_bytes

    files = {f"scores-{summary['experiment']}.csv": csv_bytes(*score_table(summary))}
    for chart in charts_of(summary):
        files |= chart_files(chart.name, chart)
    return files


def _print(summary: Summary, out: Path | None) -> None:
    from cytoquorum.analysis.cutouts.tables import method, other_scores, readable_scores

    click.echo(f"{method(summary)}\n")
    print_table(*readable_scores(summary))
    for title, table in other_scores(summary):
        click.echo(f"\n{title}:\n")
        print_table(*table)
    for note in summary["notes"]:
        click.echo(f"\n{note}")
    if out:
        click.echo(f"\nThe scores and figures are in {out}.")
        if "importance" in summary:
            click.echo(f"To use the better model: cytoquorum predict {out / 'model'}{MODEL_SUFFIX} IMAGES --out FILE")

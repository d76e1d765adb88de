"""One observer's page: their leaning, their confusion with the others, drift and pace, and where they stood alone."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.arrays import Ints, ratio
from cytoquorum.analysis.agreement.history import Drift, drift
from cytoquorum.analysis.agreement.observers import FEWEST_ITEMS
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures.chart import BLUE, GREY, WIDTH, Chart, short
from cytoquorum.analysis.report import sentences
from cytoquorum.analysis.report.blocks import COUNT, SHARE, TEXT, Names, Section, Table
from cytoquorum.analysis.report.sentences import split
from cytoquorum.analysis.votes.table import VoteTable
from cytoquorum.analysis.wording import counted, percent, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def observer_page(analysis: Analysis, name: str) -> Section:
    """An observer who is left out, or whose cohort does not count, is shown as if they alone were taken back in."""
    if name not in analysis.observers:
        raise InputError(f"There is no observer called {name!r}.")
    who, told = list(analysis.observers).index(name), analysis.settings
    said = []
    if who not in analysis.voters and (analysis.given.observer == who).any():
        said.append(f"{name}'s votes do not count. This page compares them with the votes that do.")
        counting = {analysis.observers[observer] for observer in analysis.voters} | {name}
        analysis = analysis.but(counting_cohorts=None, left_out=dict.fromkeys(set(analysis.observers) - counting, ""))
    own = analysis.table.where(analysis.table.observer == who)
    page = f"observer-{who + 1}"
    if not len(own):
        return Section(page, name, [f"{name} has no vote that counts here."])

    said += leaning(analysis, who)
    if (again := analysis.self_agreement) is not None and again.items[who]:
        repeats = counted(again.items[who], "repeated reading")
        said.append(f"In {repeats}, they agreed with themselves {percent(again.accuracy[who])} of the time.")
    if told.truth is not None and (scores := analysis.against_truth) is not None and scores.items[who]:
        said.append(
            f"They match the truth on {percent(scores.accuracy[who])} of {counted(scores.items[who], 'image')}."
        )
    if own.seconds is not None and not np.isnan(own.seconds).all():
        said.append(f"Their median time on an image is {np.nanmedian(own.seconds):.1f} seconds.")

    tables = []
    if analysis.comparisons.shared_items[who]:
        alone = _alone(analysis, own, page)
        said.append(f"They stood alone against two or more others on {counted(len(alone.rows), 'image')}.")
        tables = [_confusion(analysis, analysis.compared.where(analysis.compared.observer == who), page)]
        tables += [alone] if alone.rows else []
    changes = drift(own, analysis.tallies, analysis.positive)
    return Section(page, name, said, [] if changes is None else [_drift_chart(analysis, changes, page)], tables)


def leaning(analysis: Analysis, who: int) -> list[str]:
    found, name = analysis.comparisons, analysis.observers[who]
    votes = counted(analysis.answers[who], "vote")
    if found.shared_items[who] < FEWEST_ITEMS:
        shared = counted(found.shared_items[who], "image")
        return [f"{name} cast {votes} and shares {shared} with others, which is too few to show a leaning."]
    said = [
        f"{name} cast {votes}, and agrees with a colleague {percent(found.agreement.value[who])} of the time "
        f"(the panel: {percent(analysis.coefficients.mean_agreement.value)})."
    ]
    labels = [analysis.positive] if len(analysis.labels) <= 2 else range(len(analysis.labels))
    clear = [
        label
        for label in labels
        if abs(found.bias[label].value[who]) > found.bias[label].margin(sentences.SIGNIFICANT / len(labels))[who]
    ]
    if clear:
        label = max(clear, key=lambda label: abs(found.bias[label].value[who]))
        bias = 100 * found.bias[label].value[who]
        said.append(
            f"They lean {'toward' if bias > 0 else 'away from'} {quoted(analysis.labels[label])}: of 100 images, they "
            f"give it to {abs(bias):.1f} {'more' if bias > 0 else 'fewer'} than their colleagues do."
        )
    else:
        said.append("They show no clear leaning toward any label.")
    if analysis.settings.ordered and abs(grades := found.grade_bias.value[who]) > found.grade_bias.margin()[who]:
        said.append(f"On average they grade {abs(grades):.2f} {'higher' if grades > 0 else 'lower'} than the others.")
    if reason := sentences.reasons(analysis).get(who):
        said.append(f"They stand apart, by {reason}. That says that they differ, not that they are wrong.")
    return said


def _others(own: VoteTable, tallies: Ints) -> Ints:
    """The other observers' votes on each item that this one voted on."""
    return tallies[own.item] - (own.label[:, None] == np.arange(tallies.shape[1]))


def _confusion(analysis: Analysis, own: VoteTable, page: str) -> Table:
    others, rows = _others(own, analysis.compared_tallies), []
    for label in np.unique(own.label):
        theirs = others[own.label == label]
        rows.append([analysis.labels[label], len(theirs), *ratio(theirs.sum(axis=0), theirs.sum())])
    columns = [("They said", TEXT), ("Images", COUNT), *((f"Others said {name}", SHARE) for name in analysis.labels)]
    return Table(f"{page}-confusion", "What the others said on the same images", columns, rows)


def _alone(analysis: Analysis, own: VoteTable, page: str) -> Table:
    others = _others(own, analysis.tallies)
    alone = np.flatnonzero((others[np.arange(len(own)), own.label] == 0) & (others.sum(axis=1) >= 2))
    alone = alone[np.lexsort((analysis.item_ranks[own.item[alone]], -others[alone].max(axis=1)))]
    rows = [
        [analysis.items[own.item[vote]], analysis.labels[own.label[vote]], split(analysis, others[vote])]
        for vote in alone
    ]
    columns = [("Image", Names.IMAGE), ("They said", TEXT), ("The others said", TEXT)]
    return Table(f"{page}-alone", "Images where they stood alone", columns, rows, detail=True)


def _drift_chart(analysis: Analysis, found: Drift, page: str) -> Chart:
    label = quoted(short(analysis.labels[analysis.positive], 14))
    series = {
        "Agreement (%)": 100 * found.agreement,
        f"Δ for {label}\nper 100 images": 100 * found.bias,
        "Median seconds\non an image": found.seconds,
    }
    series = {name: values for name, values in series.items() if not np.isnan(values).all()}

    def draw(figure: "Figure") -> None:
        stack: Any = figure.subplots(max(len(series), 1), sharex=True, squeeze=False)[:, 0]
        for axes, (name, values) in zip(stack, series.items(), strict=False):
            axes.plot(found.last_vote, values, "o-", color=BLUE, markersize=4)
            if not name.startswith("Agreement"):
                axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
            axes.set_ylabel(name)
            axes.grid(axis="y")
        stack[-1].set_xlabel("Their votes, in the order cast")
        figure.align_ylabels()

    changes = []
    if not np.isnan(found.agreement[[0, -1]]).any():
        changes.append(f"agreement went from {percent(found.agreement[0])} to {percent(found.agreement[-1])}")
    if not np.isnan(found.seconds[[0, -1]]).any():
        changes.append(f"the time on an image went from {found.seconds[0]:.1f} to {found.seconds[-1]:.1f} seconds")
    reading = f"Each point is a stretch of about {counted(found.last_vote[0], 'vote')}, so expect some scatter."
    if changes:
        reading = f"From the first stretch to the last, {', and '.join(changes)}. {reading}"
    rows = list(zip(found.last_vote, found.agreement, 100 * found.bias, found.seconds, strict=True))
    header = ["last_vote", "agreement", "delta_per_100", "median_seconds"]
    return Chart(
        f"{page}-drift", "Drift and pace", reading, header, rows, draw, (WIDTH, 0.6 + 1.2 * max(len(series), 1))
    )

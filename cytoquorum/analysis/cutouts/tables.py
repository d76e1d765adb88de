"""Predictions and scores as tables, the same from the command and from the site."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, cast

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.cutouts.names import IS_SURE, METRICS, MODEL_NAMES, OUTCOMES
from cytoquorum.analysis.cutouts.summaries import Figures, Metric, Summary
from cytoquorum.analysis.wording import listed, plural

Table = tuple[list[str], list[list[Any]]]  # a header and rows
OTHER_SETS = {"majority": "images by majority, the hard ones included", "unanimous": "unanimous images"}


def model_title(name: str, summary: Summary) -> str:
    return MODEL_NAMES[f"paper_{name}" if summary["features"] == "paper" else name]


def score_table(summary: Summary) -> Table:
    """An experiment's figures in full: one row for each model, level of noise or observer."""
    rows = []
    if summary["experiment"] == "consensus":
        for name, figures in summary["models"].items():
            cells: list[float | None] = [
                cell for metric in METRICS for cell in (figures[metric], *figures["intervals"][metric])
            ]
            rows.append([model_title(name, summary), *cells])
        always = summary["commonest"]
        cells = [cell for metric in METRICS for cell in (always[metric], None, None)]
        rows.append([f"Always {always['label']}", *cells])
        for name, other in other_sets(summary).items():
            rows += [[f"{model} ({name} set)", *rest] for model, *rest in score_table(other)[1]]
        return ["model", *_metric_columns("", "_low", "_high")], rows
    if summary["experiment"] == "observers":
        for observer, models in summary["per_observer"].items():
            for name, figures in models.items():
                rows.append([observer, model_title(name, summary), *(figures[metric] for metric in METRICS)])
        return ["observer", "model", *METRICS], rows
    for level in summary["levels"]:
        for name, figures in level["models"].items():
            cells = [cell for metric in METRICS for cell in (figures[metric], figures["sd"][metric])]
            rows.append([level["uncertain_folds"], model_title(name, summary), *cells])
    return ["uncertain_folds", "model", *_metric_columns("", "_sd")], rows


def _metric_columns(*endings: str) -> list[str]:
    return [metric + ending for metric in METRICS for ending in endings]


def readable_scores(summary: Summary) -> Table:
    """The same for people: each figure with its 95% interval or its standard deviation."""
    if summary["experiment"] == "label-noise":
        named = [
            (f"{model_title(name, summary)}, {level['uncertain_folds']} of 2 folds uncertain", level["models"][name])
            for name in summary["models"]
            for level in summary["levels"]
        ]
    else:
        named = [(model_title(name, summary), figures) for name, figures in summary["models"].items()]
    if always := summary.get("commonest"):
        named.append((f"Always “{always['label']}”", always))
    return ["Model", *METRICS.values()], [[name, *(figure(of, metric) for metric in METRICS)] for name, of in named]


def other_sets(summary: Summary) -> dict[str, Summary]:
    """The summary as it is for each other set that the models were scored on, by the set's name."""
    return {
        name: cast(Summary, {**summary, **scored, "set_words": OTHER_SETS[name], "other_sets": {}})
        for name, scored in summary.get("other_sets", {}).items()
    }


def other_scores(summary: Summary) -> list[tuple[str, Table]]:
    """A title and `readable_scores` for each of them."""
    return [(f"On {one['items']:,} {one['set_words']}", readable_scores(one)) for one in other_sets(summary).values()]


def figure(figures: Figures, metric: Metric) -> str:
    """Such as "0.912 (0.851–0.960)" or "0.912 ± 0.021"."""
    if not _defined(figures[metric]):
        return "undefined"
    text = f"{figures[metric]:.3f}"
    if "intervals" in figures and _defined(figures["intervals"][metric][0]):
        return "{} ({:.3f}–{:.3f})".format(text, *figures["intervals"][metric])
    if "sd" in figures and _defined(figures["sd"][metric]):
        return f"{text} ± {figures['sd'][metric]:.3f}"
    return text


def _defined(value: float | None) -> bool:
    return value is not None and value == value


def prediction_header(labels: Sequence[str]) -> list[str]:
    return ["item", "group", "label", "status", "best_guess", "probability", *(f"probability_{x}" for x in labels)]


def prediction_row(
    item: str, group: str, labels: Sequence[str], guess: int, outcome: int, probabilities: Sequence[float]
) -> list[Any]:
    """`label` is empty where the model abstains, so that a guess is never counted by mistake."""
    rounded = [round(probability, 4) for probability in probabilities]
    label = labels[guess] if outcome == IS_SURE else ""
    return [item, group, label, OUTCOMES[outcome], labels[guess], rounded[guess], *rounded]


def group_counts(labels: Sequence[str], answers: Iterable[tuple[str, int, int]]) -> Table:
    """From each item's (group, guess, outcome): how many of each label and each abstention every group has."""
    columns = [*labels, *OUTCOMES[1:]]
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for group, guess, outcome in answers:
        counts[group][guess if outcome == IS_SURE else len(labels) + outcome - 1] += 1
    rows = [[group, count.total(), *(count[place] for place in range(len(columns)))] for group, count in counts.items()]
    return ["group", "items", *columns], rows


def method(summary: Summary) -> str:
    """What was tested, and how, in a few sentences."""
    word = summary.get("group_word", "group")  # which a summary from 0.1.0 lacks
    folds = f"keep each of the {summary['groups']:,} {plural(word)} whole" if summary["groups"] else "are random"
    if summary["experiment"] == "consensus":
        words, share = summary["set_words"], summary["items"] / summary["voted_items"]
        text = (
            f"Tested on {summary['items']:,} {words}, {share:.0%} of those with votes.{_sources(summary)} "
            f"The {summary['folds']} folds {folds}. Brackets give 95% intervals."
        )
    elif summary["experiment"] == "observers":
        text = f"Mean ± SD over {len(summary['per_observer'])} observers, each taken as the truth. The folds {folds}."
    else:
        text = (
            f"Mean ± SD over {summary['levels'][-1]['repetitions']} repetitions, with {summary['uncertain_items']:,} "
            f"uncertain images, tested on {summary['unanimous_items']:,} unanimous ones. The folds {folds}."
        )
    about = f"those of “{summary['positive']}”" if summary["positive"] else "means over the labels"
    return f"{text} Precision and recall are {about}."


def _sources(summary: Summary) -> str:
    if summary["set"] != "final":
        return ""
    names = {"rule": Rule.parse(summary["rule"]).name}
    parts = [f"{count:,} by {names.get(source, source)}" for source, count in summary["sources"].items() if count]
    return f" The final labels are {listed(parts)}."

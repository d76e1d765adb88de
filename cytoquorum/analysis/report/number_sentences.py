"""What the figures on numbers say, in plain words, and the methods behind them."""

import math

import numpy as np

from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.analysis.numbers.differences import FEWEST_ITEMS, LIMIT_SDS, OUTLIER_RULE, can_be_judged
from cytoquorum.analysis.numbers.variances import Method
from cytoquorum.analysis.report.blocks import NUMBER, written
from cytoquorum.analysis.report.sentences import with_interval
from cytoquorum.analysis.wording import counted, listed, percent

ICC_WORDS = {0.5: "poor", 0.75: "moderate", 0.9: "good"}  # Koo and Li's (2016), by the ICC that each stays below
TELLING_GAP = 0.05  # between consistency and agreement, from which steady offsets are worth a sentence

REFERENCES = {
    "Bland and Altman, 1986": "Bland JM, Altman DG (1986). Statistical methods for assessing agreement between two "
    "methods of clinical measurement. The Lancet 327:307–310.",
    "Henderson, 1953": "Henderson CR (1953). Estimation of variance and covariance components. Biometrics 9:226–252.",
    "Koo and Li, 2016": "Koo TK, Li MY (2016). A guideline of selecting and reporting intraclass correlation "
    "coefficients for reliability research. Journal of Chiropractic Medicine 15:155–163.",
    "McGraw and Wong, 1996": "McGraw KO, Wong SP (1996). Forming inferences about some intraclass correlation "
    "coefficients. Psychological Methods 1:30–46.",
    "Shrout and Fleiss, 1979": "Shrout PE, Fleiss JL (1979). Intraclass correlations: uses in assessing rater "
    "reliability. Psychological Bulletin 86:420–428.",
}
FITS = {
    Method.ANOVA: "The table was complete, and variances came from a two-way analysis of variance.",
    Method.REML: "Not everyone answered every image, so variances came from a model with crossed random effects of "
    "image and observer, fitted to all answers by restricted maximum likelihood.",
    Method.MOMENTS: "Not everyone answered every image, so variances came from a model with crossed random effects of "
    "image and observer, fitted to all answers by the method of moments (Henderson, 1953).",
}


def style(analysis: NumberAnalysis, *, signed: bool = False) -> str:
    """How to write a figure in the answers' unit: to three digits of their standard deviation, or of the only value."""
    values = analysis.table.value
    spread = float(values.std() if np.ptp(values) else abs(values[0])) if len(values) else 0
    decimals = min(max(2 - math.floor(math.log10(spread)), int(spread < 1000)), 12) if spread > 1e-12 else 1
    return f"{'+' if signed else ''}z,.{decimals}f"


def with_unit(text: str, unit: str) -> str:
    return f"{text}{unit}" if unit in ("", "%") else f"{text} {unit}"


def gap(analysis: NumberAnalysis, size: float) -> str:
    """A difference between answers. Between percentages that is points, and no share of the answer."""
    unit = analysis.settings.unit
    return with_unit(written(size, style(analysis)), "percentage points" if unit == "%" else unit)


def headline(analysis: NumberAnalysis) -> list[str]:
    if not len(analysis.table):
        return ["No answers count yet, so there is nothing to compare."]
    return list(filter(None, [progress(analysis), agreement(analysis), offsets(analysis), apart(analysis)]))


def progress(analysis: NumberAnalysis) -> str:
    images = counted(np.count_nonzero(analysis.table.answers_per_item()), "image")
    return f"{counted(len(analysis.voters), 'observer')} gave {counted(len(analysis.table), 'number')} for {images}."


def _word(icc: float) -> str:
    return next((word for top, word in ICC_WORDS.items() if round(icc, 2) < top), "excellent")


def agreement(analysis: NumberAnalysis) -> str:
    found, shared = analysis.iccs.agreement, np.count_nonzero(analysis.table.answers_per_item() >= 2)
    if np.isnan(found.value):
        if shared and not np.ptp(analysis.table.value):
            return "The ICC is undefined, because every answer is the same."
        if not np.isnan(analysis.iccs.variances.item):
            return "The ICC is undefined, because the images' answers are alike on average."
        return "The ICC is undefined until two observers have both answered two images."
    sentence = f"Agreement between single observers is {_word(found.value)} (ICC {with_interval(found)})."
    if found.value > 0:
        sentence += (
            f" That is, {percent(found.value)} of the variation in the answers comes from the images, and the rest "
            "from who read them and from chance."
        )
    if not np.isnan(found.low) and _word(found.low) != _word(found.high):
        sentence += f" With other images and observers it could be {_word(found.low)} to {_word(found.high)}."
    return sentence + (f" That rests on only {counted(shared, 'image')}." if shared < FEWEST_ITEMS else "")


def offsets(analysis: NumberAnalysis) -> str:
    found = analysis.iccs
    if not found.consistency.value - found.agreement.value >= TELLING_GAP:
        return ""
    return (
        "Some observers score steadily higher than others. Without those offsets the ICC would be "
        f"{written(found.consistency.value, NUMBER)}."
    )


def of_the_mean(analysis: NumberAnalysis) -> str:
    found = analysis.iccs
    if np.isnan(found.mean.value):
        return ""
    mean = f"The mean of {round(found.k, 1):g} observers"
    return f"{mean} has {_word(found.mean.value)} reliability (ICC {with_interval(found.mean)})."


def typical_gap(analysis: NumberAnalysis) -> str:
    _, observer, residual = analysis.iccs.variances
    if np.isnan(residual):
        return ""
    reach = LIMIT_SDS * math.sqrt(2 * max(observer + residual, 0))
    return (
        f"Two observers' answers to one image are expected to differ by up to {gap(analysis, reach)}, 19 times in 20."
    )


def reasons(analysis: NumberAnalysis) -> dict[int, str]:
    """Why each observer who stands apart does, such as "scoring 7.5 percentage points higher"."""
    return {
        observer: f"scoring {gap(analysis, abs(mean))} {'higher' if mean > 0 else 'lower'}"
        for observer, mean in analysis.outliers.items()
    }


def apart(analysis: NumberAnalysis) -> str:
    if len(analysis.voters) == 2 and analysis.pairs:
        [pair] = analysis.pairs
        first, second = analysis.observers[pair.first], analysis.observers[pair.second]
        low, high = (written(limit, style(analysis, signed=True)) for limit in pair.limits)
        limits = "" if np.isnan(pair.spread) else f", with limits of agreement of {low} to {high}"
        if written(abs(pair.mean.value), style(analysis)) == written(0, style(analysis)):
            return f"On average {first} and {second} score alike{limits}."
        way = "lower" if pair.mean.value < 0 else "higher"
        return f"On average {first} scores {gap(analysis, abs(pair.mean.value))} {way} than {second}{limits}."
    if len(analysis.voters) <= 2:
        return ""
    cohorts = len(analysis.within_cohorts) > 1
    if not any(map(can_be_judged, analysis.within_cohorts)):
        three = "three observers of one cohort" if cohorts else "three observers"
        return f"Whether anyone stands apart shows once {three} each share {FEWEST_ITEMS} images with others."
    rest = "the rest of their cohort" if cohorts else "the others"
    ways = [(analysis.observers[observer], reason) for observer, reason in reasons(analysis).items()]
    if len(ways) == 1:
        return f"{ways[0][0]} stands apart from {rest}, by {ways[0][1]} on average."
    if ways:
        return f"{len(ways):,} observers stand apart from {rest}: {listed([' by '.join(way) for way in ways], 3)}."
    means = analysis.from_others.mean.value[analysis.from_others.items >= FEWEST_ITEMS]
    low, high = (written(end, style(analysis, signed=True)) for end in (means.min(), means.max()))
    return f"No observer stands apart from {rest}. Their mean differences run from {low} to {high}."


def cutoffs(analysis: NumberAnalysis) -> list[str]:
    said = []
    for cutoff, sides in analysis.at_cutoffs.items():
        if (found := sides.coefficients).items:
            said.append(
                f"At the cut-off of {with_unit(f'{cutoff:g}', analysis.settings.unit)}, two observers put an image on "
                f"the same side {percent(found.mean_agreement.value)} of the time. "
                f"Kappa is {written(found.fleiss_kappa, NUMBER)}."
            )
    return said


def statistics(analysis: NumberAnalysis) -> list[str]:
    """The sentences on statistics for a paper's methods."""
    found, told = analysis.iccs, analysis.settings
    if not analysis.from_others.items.any():
        return []
    said = [
        "Agreement on numbers was measured by two-way intraclass correlations (Shrout and Fleiss, 1979): absolute "
        "agreement of one observer, ICC(2,1); consistency, ICC(3,1); and absolute agreement of the mean of k "
        "observers, ICC(2,k), with k the harmonic mean of the answers for an image. They were put into words as by "
        "Koo and Li, 2016."
    ]
    if not np.isnan(found.variances.item):
        said.append(FITS[found.method])
    if not np.isnan(found.agreement.low):
        source = "a parametric bootstrap of the mean squares" if found.by_bootstrap else "the F distribution"
        cited = "" if found.by_bootstrap else " (McGraw and Wong, 1996)"
        said.append(f"Their 95% intervals, from {source}{cited}, treat images and observers as random samples.")
    said.append(
        "Each observer's answers were compared with the mean of the others' on the same images. Limits of agreement "
        f"were the mean difference ± {LIMIT_SDS} standard deviations (Bland and Altman, 1986). {OUTLIER_RULE}"
    )
    if told.cutoffs:
        values = listed([with_unit(f"{cutoff:g}", told.unit) for cutoff in analysis.at_cutoffs], len(told.cutoffs))
        said.append(f"Answers were also split at {values}, and compared by Fleiss' kappa (Fleiss, 1971).")
    return said


def final_rule(analysis: NumberAnalysis, verb: str) -> str:
    """With `verb` as "is" or "was"."""
    later = 0 if analysis.settings.reread is None else np.count_nonzero(~np.isnan(analysis.settings.reread))
    instead = f", and for {counted(later, 'image')} that of a later round's answers" if later else ""
    return f"An image's final value {verb} the median of its answers{instead}."

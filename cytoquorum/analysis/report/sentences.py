"""What the figures say, in plain words."""

from collections.abc import Mapping

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.arrays import Ints
from cytoquorum.analysis.agreement.consensus import (
    CONSENSUS,
    DISPUTED,
    KNOWN,
    NO_LABEL,
    PROVISIONAL,
    TOO_FEW,
    chance_level,
    consensus_limit,
    fewest_votes,
)
from cytoquorum.analysis.agreement.final_labels import (
    BY_ADJUDICATION,
    BY_AIDED_ROUND,
    BY_LATER_ROUND,
    BY_REVIEW,
    BY_RULE,
)
from cytoquorum.analysis.agreement.observers import FEWEST_ITEMS, Outlier, can_be_judged
from cytoquorum.analysis.agreement.resampling import Interval
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.report.blocks import NUMBER, cell, written
from cytoquorum.analysis.wording import counted, listed, percent, plural, quoted

# Landis and Koch's (1977) words, by the kappa that each goes up to.
KAPPA_WORDS = {0.0: "no better than chance", 0.2: "slight", 0.4: "fair", 0.6: "moderate", 0.8: "substantial"}
HIGH_AGREEMENT, HIGH_BY_CHANCE, LOW_KAPPA = 0.75, 0.6, 0.6  # together they make kappa worth explaining
SIGNIFICANT = 0.05


def headline(analysis: Analysis) -> list[str]:
    """How far the study is, how well people agree, how large the consensus set is, and who stands apart."""
    if not len(analysis.table):
        return ["No votes count yet, so there is nothing to compare."]
    sentences = [progress(analysis), agreement(analysis), kappa_caveat(analysis)]
    sentences += [first_votes(analysis) if analysis.extra_readers else "", *outcome(analysis), apart(analysis)]
    return [sentence for sentence in sentences if sentence]


def progress(analysis: Analysis) -> str:
    cast = f"{counted(len(analysis.voters), 'observer')} cast {counted(len(analysis.table), 'vote')}"
    items, planned = counted(len(analysis.items), "image"), analysis.settings.planned
    if not planned:
        return f"{cast} on {items}."
    found = analysis.consensus
    asked = found.status != KNOWN
    if analysis.stops:
        done = np.count_nonzero(found.closed | ~asked)
        return f"{cast}, and voting has ended on {done:,} of {items}."
    share = np.where(asked, np.minimum(found.votes, planned), 0).sum() / (planned * max(asked.sum(), 1))
    return f"{cast} on {items}: {percent(share)} of the plan of {counted(planned, 'vote')} for each."


def with_interval(figure: Interval) -> str:
    value, ends = cell(figure, NUMBER)
    return f"{value}, 95% interval {ends}" if ends else value


def who_is_left_out(reasons: Mapping[str, str]) -> list[str]:
    return [f"{name} is left out{f': {why}' if why else '.'}" for name, why in reasons.items()]


def agreement(analysis: Analysis) -> str:
    found = analysis.coefficients
    if not found.items:
        return "Agreement is undefined, because no image has votes from two observers."
    sentence = f"Two observers give an image the same label {percent(found.mean_agreement.value)} of the time"
    kappa = found.fleiss_kappa
    if np.isnan(kappa.value):
        return f"{sentence}."
    word = next((word for top, word in KAPPA_WORDS.items() if round(kappa.value, 2) <= top), "almost perfect")
    few = f" That rests on only {counted(found.items, 'image')}." if found.items < FEWEST_ITEMS else ""
    return f"{sentence} (Fleiss' kappa {with_interval(kappa)}: {word}).{few}"


def kappa_caveat(analysis: Analysis) -> str:
    """Why kappa is undefined, or low while agreement is high."""
    found = analysis.coefficients
    if not found.items:
        return ""
    totals = analysis.compared_tallies[analysis.compared_tallies.sum(axis=1) >= 2].sum(axis=0)
    commonest = quoted(analysis.labels[totals.argmax()])
    if np.isnan(found.fleiss_kappa.value):
        return (
            f"Kappa and alpha are undefined, because every vote that can be compared is {commonest}: "
            "chance alone would give that agreement."
        )
    is_high = found.mean_agreement.value >= HIGH_AGREEMENT and found.chance_agreement >= HIGH_BY_CHANCE
    if is_high and found.fleiss_kappa.value < LOW_KAPPA:
        return (
            f"Kappa is low although agreement is high, because {percent(totals.max() / totals.sum())} of the votes are "
            f"{commonest}, so chance alone gives {percent(found.chance_agreement)} agreement. Gwet's AC1, which a "
            f"common label does not pull down, is {written(found.gwet_ac1.value, NUMBER)}."
        )
    return ""


def outcome(analysis: Analysis) -> list[str]:
    """The final labels and the consensus. Where they are one and the same, or no consensus is possible, only one."""
    if analysis.final.is_consensus and not analysis.final.aided:
        return [consensus(analysis)]
    return [final(analysis), consensus(analysis) if (analysis.consensus.label != NO_LABEL).any() else ""]


def final(analysis: Analysis) -> str:
    found, items = analysis.final, len(analysis.items)
    labelled = np.count_nonzero(found.label != NO_LABEL)
    rule = found.rule.name + (" of aided votes" if found.aided else "")
    ways = {BY_RULE: rule, BY_LATER_ROUND: "a later round", BY_AIDED_ROUND: "an aided round"}
    ways |= {BY_ADJUDICATION: "adjudication", BY_REVIEW: "review"}
    how = f" by {rule}"
    if found.count(BY_RULE) < labelled:
        how = ": " + listed(
            [f"{found.count(source):,} by {way}" for source, way in ways.items() if found.count(source)]
        )
    left = np.count_nonzero(found.undecided)
    return (
        f"{labelled:,} of {counted(items, 'image')} ({percent(labelled / items)}) {'has' if labelled == 1 else 'have'} "
        f"a final label{how}{f'; {left:,} would need an adjudicator' if left else ''}."
    )


def consensus(analysis: Analysis) -> str:
    found, panel = analysis.consensus, analysis.panel
    labels, alpha = max(len(analysis.labels), 2), analysis.settings.alpha
    final, provisional = found.count(CONSENSUS), found.count(PROVISIONAL)
    needed, possible = fewest_votes(labels, alpha), min(panel, len(analysis.voters))
    if possible < needed and not final + provisional:
        advice = (
            f" If these are all the observers, plan {counted(possible, 'vote')}, and a majority can give final labels."
            if panel >= needed
            else " Choose a majority as the rule to get final labels."
        )
        return (
            f"With {counted(possible, 'vote')} an image, even a unanimous label could be chance (α = {alpha:g}), so "
            f"there is no consensus set{' yet' if panel >= needed else ''}. The unanimous set has "
            f"{counted(found.pick('unanimous')[0].sum(), 'image')}, and the majority set "
            f"{found.pick('majority')[0].sum():,}.{advice if analysis.final.rule == BINOMIAL else ''}"
        )
    rest = [
        f"{count:,} {one if count == 1 else many}"
        for count, one, many in [
            (provisional, "has a provisional one", "have a provisional one"),
            (found.count(DISPUTED), "is disputed", "are disputed"),
            (found.count(TOO_FEW), "has too few votes", "have too few votes"),
            (found.count(KNOWN), "is a practice or test image", "are practice or test images"),
        ]
        if count
    ]
    items = len(analysis.items)
    sentence = f"{final:,} of {counted(items, 'image')} ({percent(final / items)}) {'has' if final == 1 else 'have'}"
    return f"{sentence} a consensus{'; ' if rest else ''}{listed(rest)}."


def limit(analysis: Analysis) -> list[str]:
    """The consensus limit, and what it does and does not promise."""
    panel, labels, alpha = analysis.panel, max(len(analysis.labels), 2), analysis.settings.alpha
    if analysis.stopped_early:
        return [
            f"Images are settled by early stopping. Guessing settles a given label with a chance below α = {alpha:g}."
        ]
    needed, level = consensus_limit(panel, labels, alpha), chance_level(panel, labels, alpha)
    if needed is None or level is None:
        return [
            f"With {labels} labels, a consensus limit takes at least {counted(fewest_votes(labels, alpha), 'vote')}."
        ]
    sentences = [
        f"The limit is {needed} of {counted(panel, 'vote')}. Guessing reaches it for one given label with a chance of "
        f"{level:.3g} (below α = {alpha:g}), and for {'either' if labels == 2 else 'any'} label with "
        f"{labels * level:.3g}. That is not the chance that a label is wrong."
    ]
    votes = analysis.consensus.votes
    if ((votes > 0) & (votes != panel)).any():
        sentences.append("An image with another number of votes has the limit for that number.")
    if analysis.consensus.count(PROVISIONAL):
        sentences.append(
            "A provisional image passes with the votes that it has so far. Further votes can take it out again, so the "
            "set can shrink."
        )
    return sentences


def by_chance(analysis: Analysis) -> str:
    expected = analysis.consensus_by_chance
    if not expected.any() or analysis.first_votes:
        return ""
    passing = analysis.consensus.count(CONSENSUS) + analysis.consensus.count(PROVISIONAL)
    sentence = (
        f"Had the observers voted at their own label rates without looking, about {counted(expected.sum(), 'image')} "
        f"would pass the limit, against {passing:,} that do."
    )
    if expected.sum() > max(passing / 2, 1):
        sentence += f" So a consensus on {quoted(analysis.labels[int(expected.argmax())])} says little by itself."
    return sentence


def unanimity(analysis: Analysis) -> str:
    found, first = analysis.unanimity, analysis.first_votes
    if not analysis.coefficients.items:
        return ""
    unanimous = analysis.consensus.pick("unanimous")[0].sum()
    sentence = f"{counted(unanimous, 'image')} {'is' if unanimous == 1 else 'are'} unanimous"
    sentence += (
        "." if unanimous == found.observed else f", and on {found.observed:,} the first {first} votes are alike."
    )
    # With so few votes, the agreement fixes the number of unanimous items, and the comparison is empty.
    if analysis.compared_tallies.sum(axis=1).max() <= (3 if len(analysis.labels) <= 2 else 2):
        return sentence
    if np.isnan(found.expected):
        return f"{sentence} No number is expected, because agreement is below that of guessing."
    sentence += f" If all images were equally hard, {found.expected:,.1f} would be expected."
    if found.p_value < SIGNIFICANT:
        return f"{sentence} So some images are harder than others (p = {found.p_value:.2g} by simulation)."
    if found.p_value >= SIGNIFICANT:
        return f"{sentence} Chance can explain the difference (p = {found.p_value:.2g} by simulation)."
    return sentence


def _reason(analysis: Analysis, outlier: Outlier) -> str:
    if outlier.label is not None:
        return f"choosing {quoted(analysis.labels[outlier.label])} {'more' if outlier.value > 0 else 'less'} often"
    if outlier.measure == "grade":
        return f"grading {'higher' if outlier.value > 0 else 'lower'}"
    return "agreeing less often"


def reasons(analysis: Analysis) -> dict[int, str]:
    """Why each observer who stands apart does, such as "choosing “CTC” less often"."""
    return {outlier.observer: _reason(analysis, outlier) for outlier in analysis.outliers}


def apart(analysis: Analysis) -> str:
    if len(analysis.voters) < 2:
        return ""
    if not any(map(can_be_judged, analysis.within_cohorts)):
        three = "three observers of one cohort" if analysis.cohorts else "three observers"
        return f"Whether anyone stands apart shows once {three} each share {FEWEST_ITEMS} images with others."
    names: dict[str, list[str]] = {}
    for observer, reason in reasons(analysis).items():
        names.setdefault(reason, []).append(analysis.observers[observer])
    rest = "the rest of their cohort" if analysis.cohorts else "the others"
    if not names:
        return f"No observer stands apart from {rest}."
    if len(names) == 1:
        [(reason, who)] = names.items()
        return f"{listed(who)} {'stands' if len(who) == 1 else 'stand'} apart from {rest}, by {reason}."
    ways = [f"{listed(who, 3)} by {reason}" for reason, who in names.items()]
    more = "; and more" if len(ways) > 4 else ""
    return f"{len(analysis.outliers):,} observers stand apart from {rest}: {'; '.join(ways[:4])}{more}."


def intervals(analysis: Analysis) -> str:
    """What the intervals treat as independent."""
    word = analysis.settings.group_word
    if analysis.resampler.over_groups:
        return f"Intervals (95%) are over {plural(word)}, because images of one {word} resemble each other."
    if analysis.groups is not None:
        return f"Intervals (95%) are over images, because there are too few {plural(word)}, so they may be too narrow."
    return "Intervals (95%) are over images."


def first_votes(analysis: Analysis) -> str:
    """Why agreement does not use all the votes, if it doesn't."""
    if not (first := analysis.first_votes):
        return ""
    why, which = "Hard images got more votes", f"the first {first} votes of each image, which all images got"
    if extra := analysis.extra_readers:
        why = f"Only the {counted(extra.went_on, 'image')} on which the first {first} observers differed got more votes"
        if not extra.order_known:
            which = f"{first} votes of each image; as their order is not known, {first} that differ are drawn at random"
    return f"{why}, which would distort agreement and bias. So those rest on {which}."


def split(analysis: Analysis, counts: Ints) -> str:
    """One item's votes, such as "9 × CTC, 2 × no CTC"."""
    order = np.argsort(-counts, kind="stable")
    return ", ".join(f"{counts[label]} × {analysis.labels[label]}" for label in order if counts[label])

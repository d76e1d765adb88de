"""A paper's sentences on a choice among labels: its methods, apart from its findings, and the works cited."""

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.agreement.final_labels import BY_ADJUDICATION, BY_REVIEW
from cytoquorum.analysis.agreement.observers import OUTLIER_RULE
from cytoquorum.analysis.agreement.resampling import RESAMPLES
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.report.blocks import NUMBER, SHARE, written
from cytoquorum.analysis.wording import counted, listed, plural, quoted

MOST_NAMED = 9  # labels

REFERENCES = {
    "Cohen, 1960": "Cohen J (1960). A coefficient of agreement for nominal scales. "
    "Educational and Psychological Measurement 20:37–46.",
    "Cohen, 1968": "Cohen J (1968). Weighted kappa: nominal scale agreement with provision for scaled disagreement or "
    "partial credit. Psychological Bulletin 70:213–220.",
    "Dawid and Skene, 1979": "Dawid AP, Skene AM (1979). Maximum likelihood estimation of observer error-rates using "
    "the EM algorithm. Applied Statistics 28:20–28.",
    "Fleiss, 1971": "Fleiss JL (1971). Measuring nominal scale agreement among many raters. "
    "Psychological Bulletin 76:378–382.",
    "Gwet, 2008": "Gwet KL (2008). Computing inter-rater reliability and its variance in the presence of high "
    "agreement. British Journal of Mathematical and Statistical Psychology 61:29–48.",
    "Kottner et al., 2011": "Kottner J, Audigé L, Brorson S, et al. (2011). Guidelines for Reporting Reliability and "
    "Agreement Studies (GRRAS) were proposed. Journal of Clinical Epidemiology 64:96–106.",
    "Krippendorff, 2004": "Krippendorff K (2004). Content Analysis: An Introduction to Its Methodology, 2nd edition. "
    "Sage.",
    "Li, Rubinstein and Cohn, 2019": "Li Y, Rubinstein BIP, Cohn T (2019). Truth inference at scale: a Bayesian model "
    "for adjudicating highly redundant crowd annotations. Proceedings of WWW 2019, 1028–1038.",
    "Svensson, Hübler and Figge, 2015": "Svensson CM, Hübler R, Figge MT (2015). Automated classification of "
    "circulating tumor cells and the impact of interobsever variability on classifier training and performance. "
    "Journal of Immunology Research 2015:573165.",
}


def plan(analysis: Analysis) -> list[str]:
    told, labels = analysis.settings, listed([quoted(label) for label in analysis.labels], MOST_NAMED)
    said = [f"Observers chose among the {'ordered ' * told.ordered}labels {labels}."]
    if analysis.stops:
        said.append(f"Voting on an image stopped once its result was clear ({analysis.stops.boundary.describe()}).")
    elif extra := analysis.extra_readers:
        said.append(f"Each image was read by {extra.first} observers, and by more where those differed.")
    elif told.planned:
        said.append(f"The plan was {counted(told.planned, 'vote')} for each image.")
    return said


def final_labels(analysis: Analysis) -> list[str]:
    found, alpha, labels = analysis.final, analysis.settings.alpha, len(analysis.labels)
    # The votes that images have, which in one cohort or an unfinished study are fewer than planned.
    votes = analysis.panel if analysis.stops else analysis.usual_votes
    by_rule = {
        "binomial": f"a strict majority that guessing would reach with a chance below {alpha:g}, by the binomial "
        "distribution (Svensson, Hübler and Figge, 2015)",
        "majority": "more than half of its votes",
        "unanimous": "all of its votes, and at least two",
        "count": f"at least {counted(found.rule.count, 'vote')}, and more than any other label",
    }
    said = [f"An image's final label was the one with {by_rule[found.rule.kind]}."]
    if analysis.stopped_early and found.rule == BINOMIAL:
        said = [
            "An image's final label was the one that crossed a sequential boundary, which guessing crosses for a given "
            f"label with a chance below {alpha:g}, computed exactly. This extends the binomial consensus of one fixed "
            "panel (Svensson, Hübler and Figge, 2015)."
        ]
    elif not analysis.stopped_early and (level := found.rule.chance_level(votes, labels, alpha)):
        needed = found.rule.needed(votes, labels, alpha)
        said.append(f"That was {needed} of {counted(votes, 'vote')} (chance {level:.3g} for a given label).")
    elif not analysis.stopped_early:
        said.append(f"No label can meet that with {counted(votes, 'vote')}.")
    if later := analysis.settings.reread:
        said.append(
            f"For the {counted(len(later.rows), 'image')} of a later{', aided' * later.verdicts.aided} round, that "
            f"round's votes decided instead, by {later.verdicts.rule.name}."
        )
    ways = {BY_ADJUDICATION: "an adjudicator decided", BY_REVIEW: "a person reviewed"}
    if used := [way for source, way in ways.items() if found.count(source)]:
        said.append(f"Where {' or '.join(used)} an image, that label stood instead.")
    return said


def statistics(analysis: Analysis) -> list[str]:
    told, votes = analysis.settings, analysis.compared_tallies.sum(axis=1)
    if not analysis.coefficients.items:
        return []
    unequal = ", in the form for unequal numbers of votes" if np.ptp(votes[votes >= 2]) else ""
    said = [
        "Agreement was taken for each pair of observers on their common images, and pairs were weighted by the number "
        f"of those. Agreement beyond chance was measured by Fleiss' kappa (Fleiss, 1971){unequal}, Krippendorff's "
        "alpha (Krippendorff, 2004) and Gwet's AC1 (Gwet, 2008), and for pairs by Cohen's kappa (Cohen, 1960)."
    ]
    if told.ordered:
        said.append("Grades were also compared by kappa with quadratic weights (Cohen, 1968) and by ordinal alpha.")
    if single := np.count_nonzero(votes == 1):
        said.append(f"Images with only one vote ({single:,}) were left out of all these, kappa and AC1 included.")
    if first := analysis.first_votes:
        which = f"the first {first} votes of each image"
        if analysis.extra_readers and not analysis.extra_readers.order_known:
            which = f"{first} votes of each image, drawn at random among the orders that the design allows"
        said.append(f"Since hard images got more votes, these used {which}.")
    if told.intervals:
        units = plural(analysis.settings.group_word) if analysis.resampler.over_groups else "images"
        said.append(f"Brackets give 95% percentile intervals from {RESAMPLES:,} bootstrap samples of the {units}.")
    if analysis.outliers:
        said.append(OUTLIER_RULE)
    if analysis.estimate is not None:
        from cytoquorum.analysis.agreement.estimate import METHOD

        said.append(METHOD)
    return said


def findings(analysis: Analysis) -> list[str]:
    found, told = analysis.coefficients, analysis.settings
    said = ["No image had two votes, so agreement was undefined."]
    if found.items:
        said = [
            f"Mean agreement was {written(found.mean_agreement, SHARE)}, Fleiss' kappa "
            f"{written(found.fleiss_kappa, NUMBER)}, Krippendorff's alpha {written(found.krippendorff_alpha, NUMBER)} "
            f"and Gwet's AC1 {written(found.gwet_ac1, NUMBER)}."
        ]
    if found.items and told.ordered:
        said.append(
            f"Kappa with quadratic weights was {written(found.quadratic_kappa, NUMBER)}, and ordinal alpha "
            f"{written(found.ordinal_alpha, NUMBER)}."
        )
    if (again := analysis.self_agreement) is not None and again.items.any():
        alike = written(again.right.sum() / again.items.sum(), SHARE)
        said.append(f"Observers gave their first answer again in {alike} of {counted(again.items.sum(), 'repeat')}.")
    if analysis.outliers:
        said.append(f"{counted(len(analysis.outliers), 'observer')} stood apart.")
    said.append(_outcome(analysis))
    if told.left_out:
        everyone = analysis.with_everyone
        said.append(
            f"With those who were left out, Fleiss' kappa was {written(everyone.coefficients.fleiss_kappa, NUMBER)} "
            f"and {counted(np.count_nonzero(everyone.final.label != NO_LABEL), 'image')} had a final label."
        )
    return said


def _outcome(analysis: Analysis) -> str:
    found, counts = analysis.final, analysis.final.counts(len(analysis.labels))
    each = [f"{count:,} {quoted(label)}" for label, count in zip(analysis.labels, counts, strict=True) if count]
    by_person = found.count(BY_ADJUDICATION) + found.count(BY_REVIEW)
    left = np.count_nonzero(found.undecided)
    return (
        f"{counted(counts.sum(), 'image')} had a final label{f' ({listed(each, MOST_NAMED)})' if each else ''}"
        f"{f', {by_person:,} of them by a decision' if by_person else ''}, and {left:,} remained undecided."
    )

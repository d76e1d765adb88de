"""Methods and results as a paper has them, in the order of the GRRAS checklist (Kottner et al., 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from cytoquorum.analysis.comparison import AnyAnalysis
from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.analysis.report import methods, number_sentences
from cytoquorum.analysis.report.design import Design
from cytoquorum.analysis.wording import counted, listed, quoted

# By the way that the text cites each.
REFERENCES = methods.REFERENCES | number_sentences.REFERENCES


@dataclass(frozen=True)
class Manuscript:
    methods: dict[str, str]  # paragraphs by heading; they hold no finding
    results: str
    to_add: list[str]  # what the checklist asks for that is not known
    references: list[str]

    def text(self) -> str:
        """methods.txt."""
        parts = ["METHODS", *(f"{heading}. {paragraph}" for heading, paragraph in self.methods.items())]
        parts += [
            "RESULTS",
            self.results,
            "STILL TO ADD, BY THE NUMBERS OF THE GRRAS CHECKLIST",
            "\n".join(f"- {one}" for one in self.to_add),
        ]
        return "\n\n".join([*parts, "REFERENCES", *self.references]) + "\n"


def manuscript(
    analysis: AnyAnalysis, design: Design, further_analyses: Sequence[str] = (), further_findings: Sequence[str] = ()
) -> Manuscript:
    if isinstance(analysis, NumberAnalysis):
        answers, final = ["Each answer was a number."], []
        statistics = [*number_sentences.statistics(analysis), number_sentences.final_rule(analysis, "was")]
        findings = number_sentences.headline(analysis)[1:]
    else:
        answers, final = methods.plan(analysis), methods.final_labels(analysis) + design.rule_history()
        statistics, findings = methods.statistics(analysis), methods.findings(analysis)
    paragraphs = {
        "Design": [
            f"This {'simulated ' * design.simulated}study measured agreement between observers, and is reported "
            "following GRRAS (Kottner et al., 2011).",
            *answers,
            *_whose_answers(analysis),
        ],
        "Reading the images": design.procedure(),
        "Final labels": final,
        "Statistical analysis": [
            *statistics,
            *further_analyses,
            f"The analysis was made with cytoquorum {version('cytoquorum')}.",
        ],
    }
    written = {heading: " ".join(said) for heading, said in paragraphs.items() if said}
    results = " ".join([_took_part(analysis), *design.observers(len(analysis.voters)), *findings, *further_findings])
    cited = [reference for name, reference in sorted(REFERENCES.items()) if name in " ".join(written.values())]
    return Manuscript(written, results, design.unknown(), cited)


def _whose_answers(analysis: AnyAnalysis) -> list[str]:
    told, said = analysis.settings, []
    present = [one for one in np.unique(analysis.given.observer) if analysis.observers[one] not in told.left_out]
    counting = {analysis.cohort_of[one] for one in analysis.voters}
    if counting and {analysis.cohort_of[one] for one in present} - counting:
        names = [f"the cohort {quoted(name)}" if name else "observers in no cohort" for name in sorted(counting)]
        said.append(f"Only the answers of {listed(names)} were counted.")
    if told.left_out:
        said.append(f"The answers of {counted(len(told.left_out), 'observer')} were left out.")
    if told.repeats is not None and len(told.repeats):
        said.append("Where an observer read an image more than once, one reading was counted.")
    return said


def _took_part(analysis: AnyAnalysis) -> str:
    answers = np.bincount(analysis.table.item)
    answers = answers[answers > 0]
    each = " to ".join(f"{end:,}" for end in sorted({answers.min(), answers.max()})) if len(answers) else "none"
    groups = analysis.settings.groups
    among = {groups[item] for item in np.unique(analysis.table.item)} - {""} if groups else set()
    source = f" from {counted(len(among), analysis.settings.group_word)}" if among else ""
    return (
        f"{counted(len(analysis.voters), 'observer')} gave {counted(len(analysis.table), 'answer')} on "
        f"{counted(len(answers), 'image')}{source} ({each} for each image)."
    )

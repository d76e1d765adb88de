"""The files in an export that describe it, to people and to programs."""

import uuid
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from django.template.loader import render_to_string
from django.utils import timezone

from cytoquorum.analysis.agreement.consensus import NO_LABEL, STATUSES, consensus_limit
from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.analysis.report.findings import Chapter
from cytoquorum.analysis.splits import OTHER
from cytoquorum.analysis.study_json import FORMAT
from cytoquorum.annotate.counting.count import Count, Reason
from cytoquorum.annotate.exchange.exports.contents import Contents, final_sources
from cytoquorum.annotate.exchange.exports.options import LICENCES, SETS
from cytoquorum.annotate.models.questions import Example
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.studies.questions import COLUMNS

SETTINGS = "title", "alpha", "planned_votes", "mode", "state", "display", "simulated"
OBSERVER_FIELDS = "name", "cohort", "experience", "colour_vision", "unblinded", "left_out_reason", "in_first_round"
INSTRUCTION_FIELDS = "version", "question", "text", "when_unsure"
LABEL_FIELDS = "name", "key", "colour", "positive"
ROUND_FIELDS = "name", "planned_votes", "washout_days", "aid"
MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}


def study_json(contents: Contents, examples: list[tuple[Example, str]], number: int | None) -> dict[str, Any]:
    """All that an empty site needs, beside the tables and images, to hold the same study."""
    study, options, lead = contents.study, contents.options, contents.votes.question
    observers = [one for one, shown in zip(contents.votes.observers, contents.observers_shown, strict=True) if shown]
    # Colour vision is about a person's health.
    fields = [field for field in OBSERVER_FIELDS if field != "colour_vision" or not options.public]
    questions = _questions(contents, examples)
    rule = {"declared_rule": study.rule, "rule": None if lead.is_number else str(contents.count.rule)}
    return {
        "cytoquorum_export": FORMAT,
        "written_by": f"cytoquorum {version('cytoquorum')}",
        "release": number and {"number": number, "name": options.name},
        "set": options.set,
        "settings": {field: getattr(study, field) for field in SETTINGS}
        | {"ordered_labels": lead.ordered, "cutoff": lead.cutoff, **rule},
        "uncounted_cohorts": study.uncounted_cohorts if options.cohort is None else [],
        "crowd": contents.stored.crowd,
        "paths": {}
        if options.public
        else {contents.votes.item_names[index]: item.path for index, item in contents.items() if item.path},
        "displaced": contents.displaced(),
        "labels": next(one["labels"] for one in questions if one["leads"]),
        "questions": questions,
        "rounds": _rounds(contents),
        "instructions": [
            {field: getattr(one, field) for field in INSTRUCTION_FIELDS} for one in contents.stored.instructions
        ],
        "observers": [{field: getattr(observer, field) for field in fields} for observer in observers],
    }


def _questions(contents: Contents, examples: list[tuple[Example, str]]) -> list[dict[str, Any]]:
    drafts = contents.stored.questions
    return [
        {
            **{field: getattr(draft, field) for field in (*COLUMNS, "leads")},
            "condition": draft.condition
            and {"question": drafts[draft.condition.question].name, "labels": draft.condition.labels},
            "labels": [
                {
                    **{field: getattr(label, field) for field in LABEL_FIELDS},
                    "examples": [
                        {"file": file, "caption": one.caption} for one, file in examples if one.label_id == label.id
                    ],
                }
                for label in draft.labels
            ],
            "rounds": {
                count.votes.round.name: _as_counted(contents, count)
                for count in contents.counts
                if count.votes.question.pk == draft.id
            },
        }
        for draft in drafts
    ]


def _as_counted(contents: Contents, count: Count) -> dict[str, Any]:
    """What `cytoquorum analyze` can't tell from one question's votes in one round."""
    counting = next(held for held, _, _ in contents.stored.rounds if held.number == contents.study.counting_round)
    found: dict[str, Any] = {"reread_in": counting.name} if "reread" in count.decisions else {}
    if count.votes.question.is_number:
        return found
    exported, names = contents.is_exported[~count.votes.item_excluded], np.array(count.table.items, dtype=object)
    for how in sorted(count.decisions.keys() - {"reread"}):
        rows = np.flatnonzero(exported & (count.decisions[how] != NO_LABEL))
        found[how] = {names[row]: count.table.labels[count.decisions[how][row]] for row in rows}
    # These wait for no more answers, since the question that leads has all of its own.
    finished = count.final & exported & bool(count.lead)
    return found | {"rule": str(count.rule), "finished": names[finished].tolist()}


def _rounds(contents: Contents) -> list[dict[str, Any]]:
    votes = contents.votes
    names = {int(votes.item_ids[index]): votes.item_names[index] for index in contents.item_indices}
    observers = [one for one, shown in zip(votes.observers, contents.observers_shown, strict=True) if shown]
    rounds = []
    for held, people, aids in contents.stored.rounds:
        one = {field: getattr(held, field) for field in ROUND_FIELDS}
        one["counts"] = held.number == contents.study.counting_round
        if held.number != FIRST_ROUND:
            one["observers"] = [observer.name for observer in observers if observer.pk in people]
            one["items"] = {name: aids[pk] for pk, name in names.items() if pk in aids}
        rounds.append(one)
    return rounds


def image_records(contents: Contents, files: dict[int, str]) -> Iterator[dict[str, Any]]:
    """For each image in a split: its label in the exported set, and the labels' shares of its votes.

    Where a number leads, the image has its final value instead. The answers to several questions are all text, since
    loaders want one type in a column, and "" stands for none.
    """
    analysed, analysis = np.cumsum(~contents.votes.item_excluded) - 1, contents.analysis
    answers = analysis.table.answers_per_item() if isinstance(analysis, NumberAnalysis) else analysis.consensus.votes
    sources = final_sources(analysis)
    for index, file in files.items():
        if contents.splits[index] == OTHER:
            continue
        name, label, row = contents.votes.item_names[index], contents.label_in_set[index], analysed[index]
        record: dict[str, Any] = {"file_name": PurePosixPath(file).name, "item": name}
        if isinstance(analysis, NumberAnalysis):
            record |= {"value": None if label == "" else label, "votes": int(answers[row])}
        else:
            record |= {"label": label, "status": STATUSES[analysis.consensus.status[row]], "votes": int(answers[row])}
            record["soft_label"] = (analysis.tallies[row] / max(answers[row], 1)).round(6).tolist()
        if contents.options.set in ("all", "final"):
            record["final_source"] = sources[row]
        if len(contents.stored.questions) > 1:
            record["final_labels"] = {question: str(own[name][0]) for question, own in contents.finals.items()}
        yield record | {"split": contents.splits[index]}


def _title(contents: Contents, number: int | None) -> str:
    return f"{contents.study.title}, release {number}: {contents.options.name}" if number else contents.study.title


def _creator(contents: Contents) -> str:
    return contents.options.creator or f"The authors of “{contents.study.title}”"


def licence(contents: Contents) -> str:
    terms = "All rights reserved. Ask the authors before you use or pass on this dataset."
    if contents.options.licence:
        terms = "This dataset is available under the {} licence, whose terms are at\n{}"
        terms = terms.format(*LICENCES[contents.options.licence])
    return f"© {timezone.now().year} {_creator(contents)}\n\n{terms}\n"


def datasheet(contents: Contents, number: int | None) -> str:
    votes, study = contents.votes, contents.study
    shown = [(count, contents.vote_positions(count)) for count in contents.counts]
    reasons = Counter(reason for count, positions in shown for reason in count.reasons[positions].tolist())
    voted = np.unique(np.concatenate([count.votes.observer[positions] for count, positions in shown]))
    observers = sorted((votes.observers[index] for index in voted), key=lambda observer: observer.name)
    context = {
        "title": _title(contents, number),
        "study": study,
        "question": votes.question,
        "options": contents.options,
        "set": SETS[contents.options.set].lower(),
        "licence": LICENCES.get(contents.options.licence),
        "items": len(contents.item_indices),
        "excluded": sum(bool(item.excluded_reason) for _, item in contents.items()),
        "grouped": any(votes.item_groups),
        "group": "group" if contents.options.public else study.group_word,  # a public export names no column
        "labels": [label.name for label in votes.labels],
        "questions": contents.stored.questions,
        "rounds": contents.stored.rounds,
        "counting_round": next(one.round for one in contents.stored.rounds if one.round.number == study.counting_round),
        "main_round": votes.round,
        "planned": votes.planned,
        "limit": consensus_limit(votes.planned, max(len(votes.labels), 2), study.alpha),
        "rule": contents.count.rule,
        "rule_needs": contents.count.rule.describe(votes.planned, len(votes.labels), study.alpha),
        "boundary": contents.count.stops and contents.count.stops.boundary,
        "headline": Chapter(contents.analysis).headline,
        "observers": observers,
        "experts": sum(observer.experience == "expert" for observer in observers),
        "votes": reasons.total(),
        "uncounted": [(Reason(reason).wording, count) for reason, count in sorted(reasons.items()) if reason],
        "splits": sorted(Counter(contents.splits[contents.item_indices].tolist()).items()),
        "instructions": contents.stored.instructions,
        "cohort": contents.cohort,
        "adjudicated": len(contents.decisions),
        "undecidable": sum(decision.label is None for decision in contents.decisions.values()),
        "splits_last": bool(number),
    }
    # Markdown is also read raw, so only the one character that could open a tag is escaped.
    return render_to_string("exports/datasheet.md", context).replace("<", "&lt;").rstrip() + "\n"


def croissant(
    contents: Contents, files: dict[int, str], checksums: dict[str, str], number: int | None
) -> dict[str, Any]:
    """A Croissant 1.0 description, whose record set `cutouts` joins the images to their labels."""
    options = contents.options
    places = {(contents.splits[index], PurePosixPath(file).suffix) for index, file in files.items()}
    places = {(split, suffix) for split, suffix in places if split != OTHER}
    table = {"fileObject": {"@id": "labels"}}
    pictures = {"fileSet": {"@id": "pictures"}}

    def field(name: str, kind: str, source: dict[str, Any], **extract: str) -> dict[str, Any]:
        described = {"@type": "cr:Field", "@id": f"cutouts/{name}", "name": name, "dataType": f"sc:{kind}"}
        return described | {"source": {**source, "extract": extract}}

    columns = {"item": "Text", "label": "Text", "status": "Text", "votes": "Integer", "split": "Text"}
    if contents.votes.question.is_number:
        columns = {"item": "Text", "value": "Float", "votes": "Integer", "split": "Text"}
    fields = [
        field("file_name", "Text", pictures, fileProperty="filename")
        | {"references": {**table, "extract": {"column": "file_name"}}},
        field("image", "ImageObject", pictures, fileProperty="content"),
        *(field(name, kind, table, column=name) for name, kind in columns.items()),
    ]
    labels_file = {"@type": "cr:FileObject", "@id": "labels", "name": "labels", "contentUrl": "labels.jsonl"}
    picture_files = {
        "@type": "cr:FileSet",
        "@id": "pictures",
        "name": "pictures",
        "encodingFormat": sorted({MEDIA_TYPES.get(suffix.lower(), "image/tiff") for _, suffix in places}),
        "includes": sorted(f"{split}/*{suffix}" for split, suffix in places),
    }
    described = {
        "@context": CROISSANT_CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": contents.study.slug,
        "description": f"{_title(contents, number)}. Microscopy images with several observers' labels.",
        "license": LICENCES[options.licence][1] if options.licence else "All rights reserved",
        # Both are required. The site's own address would be no use to a reader, and may be confidential.
        "url": options.url or uuid.uuid5(uuid.NAMESPACE_OID, checksums["items.csv"] + checksums["votes.csv"]).urn,
        "creator": {"@type": "sc:Organization", "name": _creator(contents)},
        "datePublished": timezone.now().date().isoformat(),
        "version": f"{number or 0}.0.0",
        "distribution": [
            labels_file | {"encodingFormat": "application/jsonlines", "sha256": checksums["labels.jsonl"]},
            *([picture_files] if places else []),
        ],
        "recordSet": places and [{"@type": "cr:RecordSet", "@id": "cutouts", "name": "cutouts", "field": fields}],
    }
    return {key: value for key, value in described.items() if value}


_CROISSANT_TERMS = """citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath
    key md5 parentField path recordSet references regex repeated replace separator source subField transform""".split()  # noqa: SIM905
CROISSANT_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
}

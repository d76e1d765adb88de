"""What observers are shown beside each image of an aided round. It is worked out once, and stored as it is shown."""

from collections import Counter, defaultdict
from typing import TypedDict

import numpy as np

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.cutouts.names import MODEL_NAMES
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.wording import plural
from cytoquorum.annotate.classifiers import latest
from cytoquorum.annotate.counting.count import Count, count_study
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round
from cytoquorum.annotate.models.studies import Study


class Tally(TypedDict):
    question: str  # its short name; empty in a study with one question
    votes: list[tuple[str, int]]  # each answer that was given, and by how many


class Aid(TypedDict, total=False):
    """What is shown beside one image: either tallies or a suggestion."""

    tallies: list[Tally]
    suggestion: str  # a label's name


def frozen(kind: Round.Aid, count: Count, ids: set[int]) -> dict[int, Aid]:
    """The aid of each of those images, by id. An image that can have none is left out."""
    if kind == Round.Aid.MODEL:
        found, lacking = _suggestions(count.votes.study, ids), "a suggestion: the model has only those with votes"
    else:
        found, lacking = _tallies(count, ids), f"a vote in round “{count.votes.round.name}” yet"
    if not found:
        raise InputError(f"None of those images has {lacking}.")
    return found


def _suggestions(study: Study, ids: set[int]) -> dict[int, Aid]:
    """The better model's answers from cross-validation. A model that has learned an image would echo its votes."""
    trained = latest.training(study)
    if trained is None or trained.summary is None:
        raise InputError("This study has no trained model yet.")
    count = count_study(study, round=FIRST_ROUND)
    answers = latest.models_as_observers(count)["model_votes"].get(MODEL_NAMES[trained.summary["best"]])
    if answers is None:
        raise InputError("The model is being replaced. Try again in a moment.")
    answered = np.flatnonzero(answers != NO_LABEL)
    groups = Counter(filter(None, np.array(count.groups, dtype=object)[answered]))
    if trained.summary["groups"] is None and max(groups.values(), default=0) > 1:
        word = study.group_word
        raise InputError(
            f"The model has learned from each image's own {word}. Suggestions take two labelled {plural(word)}."
        )
    pairs = zip(count.item_ids[answered].tolist(), answers[answered].tolist(), strict=True)
    return {item: {"suggestion": count.votes.labels[label].name} for item, label in pairs if item in ids}


def _tallies(count: Count, ids: set[int]) -> dict[int, Aid]:
    study, questions = count.votes.study, list(count.votes.study.questions.all())
    tallies: dict[int, list[Tally]] = defaultdict(list)
    for question in questions:
        own = count
        if question != count.votes.question:
            own = count_study(study, question=question.number, round=count.votes.round.number)
        table, answers = (own.numbers, own.numbers.value) if question.is_number else (own.table, own.table.label)
        votes = Counter(zip(own.item_ids[table.item].tolist(), answers.tolist(), strict=True))
        given = defaultdict(list)
        for (item, answer), number in sorted(votes.items()):
            name = f"{answer:.15g} {question.unit}".strip() if question.is_number else own.table.labels[answer]
            given[item].append((name, number))
        for item in ids.intersection(given):
            tallies[item].append({"question": question.name if len(questions) > 1 else "", "votes": given[item]})
    return {item: {"tallies": one} for item, one in tallies.items()}

"""Changing how a study is dealt and checked, and carrying those settings along in an export."""

import time
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.stopping import MAX_VOTES, stopping_boundary
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import SETTING_NAMES
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Crowd, KnownItem
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Study
from cytoquorum.annotate.studies import design

OPTIONS = "least_sure_first", "ask_sure", "pass_percent", "test_percent", "repeat_percent"
MOST_PERCENT = {"pass_percent": 100, "test_percent": 50, "repeat_percent": 50}


def set_plan(*, study: Study, by: User | None, mode: str, planned_votes: int, rule: str | None = None) -> None:
    """`rule` is what `Rule.parse` reads, or "" to follow the panel. By default it stays as it is."""
    if mode not in Study.Mode.values:
        raise InputError(f"There is no mode called {mode!r}. Choose one of: {', '.join(Study.Mode.values)}.")
    rule, labels = study.rule if rule is None else rule, study.labels.count()
    if mode in Study.STOPS_EARLY and mode != study.mode and not labels:
        raise InputError("Voting can only stop on a label, and this study's leading question asks for a number.")
    if mode in Study.STOPS_EARLY and planned_votes > MAX_VOTES:
        raise InputError(f"Early stopping plans for at most {MAX_VOTES} votes for an image.")
    if mode == Study.Mode.EARLY and labels and stopping_boundary(planned_votes, labels, study.alpha) is None:
        raise InputError(f"No image could be settled with at most {planned_votes} votes. Allow more votes.")
    if rule and not (rule == study.rule == CONSENSUS_ALONE):
        declared = Rule.parse(rule)
        if labels and not declared.needed(planned_votes, labels, study.alpha):
            raise InputError(
                f"No image could get a final label by {declared.name} with {counted(planned_votes, 'vote')}. "
                "Choose another rule, or plan more votes."
            )
        rule = str(declared)
    with writing():
        if mode != study.mode:  # a panel's votes mark no item as open, so all are reviewed after a spell as one
            Crowd.objects.filter(study=study).update(reviewed_rules={})
        design.change_settings(study=study, by=by, mode=mode, planned_votes=planned_votes, rule=rule)


def change_options(*, study: Study, by: User | None, **values: Any) -> None:
    """Set any of OPTIONS, and log each one that changes."""
    for field, most in MOST_PERCENT.items():
        if values.get(field) not in (None, *range(most + 1)):
            raise InputError(f"Choose a whole number from 0 to {most} for {SETTING_NAMES[field]}.")
    with changing(study):
        design.store_settings(study, by, Crowd.objects.get_or_create(study=study)[0], values)


def as_json(study: Study, *, known_items: bool = True) -> dict[str, Any]:
    """Leave out the known items where the items' names must not be published."""
    crowd, columns = Crowd.of(study), ("item__name", "role", "label__name", "explanation")
    rows = study.known_items.values_list(*columns) if known_items else []
    known = [dict(zip(("item", "role", "label", "explanation"), row, strict=True)) for row in rows]
    return {"mode": study.mode, **{field: getattr(crowd, field) for field in OPTIONS}, "known_items": known}


def restore(*, study: Study, by: User | None, stored: dict[str, Any]) -> None:
    """Apply what `as_json` returned, once the study has its plan, labels and items."""
    with changing(study):
        try:
            design.change_settings(study=study, by=by, mode=Study.Mode(stored["mode"]).value)
            values = {field: Crowd._meta.get_field(field).to_python(stored[field]) for field in OPTIONS}  # type: ignore[union-attr]
            change_options(study=study, by=by, **values)
            _restore_known_items(study, stored["known_items"])
        except (KeyError, TypeError, ValueError, ValidationError, IntegrityError) as error:
            raise InputError(f"The study's crowd settings can't be read: {error}") from None


def _restore_known_items(study: Study, rows: list[dict[str, Any]]) -> None:
    labels = dict(study.labels.values_list("name", "id"))
    items = dict(study.items.filter(name__in=[row["item"] for row in rows]).values_list("name", "id"))
    known = [
        KnownItem(
            study=study,
            item_id=items[row["item"]],
            label_id=labels[row["label"]],
            role=KnownItem.Role(row["role"]),
            explanation=str(row["explanation"]),
            since=time.time(),
        )
        for row in rows
        if row["item"] in items and row["label"] in labels
    ]
    KnownItem.objects.bulk_create(known, ignore_conflicts=True)

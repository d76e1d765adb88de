"""An export's study.json, and its versions."""

from typing import Any, TypeGuard

from cytoquorum.analysis.errors import InputError

FORMAT = 2  # of the exports that this version writes


def describes_an_export(study: object) -> TypeGuard[dict[str, Any]]:
    """Whether the content of a study.json is ours. One from a later version is refused."""
    if not isinstance(study, dict) or "cytoquorum_export" not in study:
        return False
    if study["cytoquorum_export"] not in range(1, FORMAT + 1):
        raise InputError("This export was made by a later version of cytoquorum. Upgrade cytoquorum to read it.")
    return True


def questions_in(study: dict[str, Any]) -> list[dict[str, Any]]:
    """Format 1 knew one choice."""
    if "questions" in study:
        return study["questions"]
    settings = study["settings"]
    latest = max(study.get("instructions", []), key=lambda one: one["version"], default={"question": ""})
    own = {"text": latest["question"], "ordered": settings["ordered_labels"], "cutoff": settings["cutoff"]}
    return [{"name": "", "kind": "choice", "leads": True, "labels": study["labels"], **own}]


def rounds_in(study: dict[str, Any]) -> list[dict[str, Any]]:
    """Format 1 knew one round."""
    return study.get("rounds", [{"name": "1", "counts": True, "aid": ""}])

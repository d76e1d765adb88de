"""Small helpers for sentences."""

import re
from collections.abc import Iterable, Sequence
from typing import SupportsFloat


def plural(noun: str) -> str:
    """Some nouns are a user's own, such as "biopsy" or "mouse" for what a column calls a group."""
    if noun.endswith("mouse"):
        return f"{noun[:-4]}ice"
    if re.search(r"[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "sh", "ch")) else "s")


def counted(count: SupportsFloat, noun: str) -> str:
    """Such as "1 item" and "1,200 items"."""
    return f"{count:,.0f} {noun if round(float(count)) == 1 else plural(noun)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Such as "A, B and C", or "A, B and 40 more"."""
    names = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def quoted_list(names: Iterable[str], most: int = 20) -> str:
    """Quote names for a message, cutting a long list short."""
    names = list(names)
    shown = ", ".join(f"“{name[:80]}”" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def percent(share: float) -> str:
    """A whole percentage, which never rounds to none or to all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def quoted(label: str) -> str:
    return f"“{label}”"

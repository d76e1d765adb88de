"""The tables, by subject. Importing the modules here is what makes Django see them."""

from . import (  # noqa: F401
    accounts,
    classifiers,
    crowds,
    exports,
    fields,
    items,
    jobs,
    observers,
    paintings,
    questions,
    results,
    reviews,
    rounds,
    studies,
    tokens,
    votes,
)

"""Vote files in memory, and tables as sets that are easy to compare."""

import io


def named_file(text, name="votes.csv"):
    file = io.BytesIO(text.encode())
    file.name = name
    return file


def triples(table):
    votes = zip(table.item, table.observer, table.label, strict=True)
    return {(table.items[item], table.observers[observer], table.labels[label]) for item, observer, label in votes}

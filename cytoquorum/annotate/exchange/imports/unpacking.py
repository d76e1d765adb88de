"""Opening one of our own exports, and checking all of it before anything is stored."""

import hashlib
from dataclasses import dataclass
from typing import Any

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import File, Folder
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.study_json import describes_an_export
from cytoquorum.analysis.tables import read_table
from cytoquorum.analysis.text_files import MAX_JSON_BYTES, read_json_records
from cytoquorum.analysis.votes.answers import Reading
from cytoquorum.analysis.votes.reading import read_exported


@dataclass(frozen=True)
class Unpacked:
    description: dict[str, Any]  # study.json
    items: list[dict[str, str]]
    flags: list[dict[str, str]]
    adjudications: list[dict[str, str]]
    reviewed: list[tuple[str, str | None, str]]  # final labels from a grid: item, question if there are several, label
    key: list[dict[str, str]]  # to the pseudonyms of its public exports
    votes: Reading | None
    files: dict[str, File]  # those whose checksum is right, by their place in the export


def unpack(folder: Folder, progress: Progress = silent) -> Unpacked | None:
    """The export in a folder or ZIP, or None if it holds something else."""
    everything = {file.name: file for file in folder.images + folder.others}
    found = [name for name in everything if name.rpartition("/")[2] == "study.json"]
    if not found:
        return None
    root = min(found, key=len).removesuffix("study.json")
    files = {name.removeprefix(root): file for name, file in everything.items() if name.startswith(root)}
    description = next(iter(read_json_records(files["study.json"].as_source(MAX_JSON_BYTES))), None)
    if not describes_an_export(description):
        return None
    files = _checked(files, progress)
    if missing := {"study.json", "items.csv", "votes.csv"} - set(files):
        raise InputError(f"The export is incomplete: it has no {min(missing)}.")

    def rows(name: str) -> Any:
        return read_table(files[name].as_source(), is_header=lambda cells: cells[0] == "item")

    any_votes = rows("votes.csv").height > 0
    finals = [name for name in ("final_labels.csv", "consensus.csv") if name in files][:1]
    reviewed = [row for name in finals for row in rows(name).to_dicts() if row.get("final_source") == "reviewed"]
    return Unpacked(
        description=description,
        items=rows("items.csv").to_dicts(),
        flags=rows("flags.csv").to_dicts() if "flags.csv" in files else [],
        adjudications=rows("adjudications.csv").to_dicts() if "adjudications.csv" in files else [],
        reviewed=[(row["item"], row.get("question"), row["final_label"]) for row in reviewed],
        key=read_table(files["key.csv"].as_source()).to_dicts() if "key.csv" in files else [],
        votes=read_exported(files["votes.csv"].as_source()) if any_votes else None,
        files=files,
    )


def _checked(files: dict[str, File], progress: Progress) -> dict[str, File]:
    if "SHA256SUMS" not in files:
        raise InputError("The export is incomplete: it has no SHA256SUMS.")
    lines = files["SHA256SUMS"].as_source(MAX_JSON_BYTES).read().decode(errors="replace").split("\n")
    wanted = {name: digest for digest, _, name in (line.rstrip("\r").partition("  ") for line in lines if line)}
    for number, (name, digest) in enumerate(wanted.items()):
        progress("Checking the export", number, len(wanted))
        if name not in files:
            raise InputError(f"The export is incomplete: it has no {name}.")
        with files[name].open() as opened:
            if hashlib.file_digest(opened, "sha256").hexdigest() != digest:  # type: ignore[call-overload]
                raise InputError(
                    f"{name} is not as it was exported: it is damaged, or has been edited. "
                    "To import edited votes, give that table on its own."
                )
    return {name: files[name] for name in wanted}

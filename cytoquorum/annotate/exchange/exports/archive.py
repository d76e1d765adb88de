"""Writing an export. Images pass through one at a time, so memory does not grow with their size."""

import contextlib
import dataclasses
import hashlib
import io
import json
import re
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from cytoquorum.analysis.imaging.reading import JPEG, PNG, read_image
from cytoquorum.analysis.imaging.writing import encode_image
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.report.files import report_files
from cytoquorum.analysis.tables import write_csv
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.exchange.exports import descriptions
from cytoquorum.annotate.exchange.exports.contents import Contents, Rows
from cytoquorum.annotate.models.questions import Example
from cytoquorum.annotate.results.for_the_report import which_round_counts

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".czi", ".nd2")


class Archive:
    """A ZIP that keeps each file's checksum."""

    def __init__(self, zip_file: zipfile.ZipFile) -> None:
        self.zip_file, self.time = zip_file, time.localtime()[:6]
        self.checksums: dict[str, str] = {}

    def add(self, name: str, data: bytes | str) -> None:
        self.stream(name, [data.encode() if isinstance(data, str) else data], large=False)

    def stream(self, name: str, pieces: Iterable[bytes], *, large: bool = True) -> None:
        entry = zipfile.ZipInfo(name, self.time)
        entry.external_attr = 0o644 << 16
        entry.compress_type = zipfile.ZIP_STORED if name.lower().endswith(SUFFIXES) else zipfile.ZIP_DEFLATED
        digest = hashlib.sha256()
        with self.zip_file.open(entry, "w", force_zip64=large) as inside:
            for piece in pieces:
                inside.write(piece)
                digest.update(piece)
        self.checksums[name] = digest.hexdigest()

    @contextlib.contextmanager
    def text(self, name: str) -> Iterator[IO[str]]:
        with tempfile.TemporaryFile() as spool:
            writer = io.TextIOWrapper(spool, encoding="utf-8", newline="")
            yield writer
            writer.detach().seek(0)
            self.stream(name, iter(lambda: spool.read(2**20), b""))

    def table(self, name: str, rows: Rows) -> None:
        with self.text(name) as file:
            write_csv(file, *rows)


def write_export(
    contents: Contents, target: IO[bytes], *, number: int | None = None, progress: Progress = silent
) -> None:
    """Write the archive, or the one table that the options ask for. Only a release has a `number`."""
    if table := contents.options.table:
        text = io.TextIOWrapper(target, encoding="utf-8", newline="")
        write_csv(text, *contents.table(table))
        text.detach()
        return
    with zipfile.ZipFile(target, "w") as zip_file:
        archive = Archive(zip_file)
        files = _add_images(archive, contents, progress)
        progress("Writing the tables", 0, 0)
        archive.table("consensus.csv", contents.consensus_rows())
        if len(contents.stored.questions) > 1:
            archive.table("final_labels.csv", contents.final_rows())
        archive.table("votes.csv", contents.vote_rows())
        archive.table("items.csv", contents.item_rows(files))
        archive.table("adjudications.csv", contents.adjudication_rows())
        if not contents.options.public:
            archive.table("flags.csv", contents.flag_rows())
            if contents.stored.ledger.has_pseudonyms:
                archive.table("key.csv", contents.key_rows())
        _add_metadata(archive, contents, files)
        if contents.findings.questions:
            is_first = contents.findings.chapters[0].analysis is contents.analysis
            title, notes = contents.study.title, which_round_counts(contents.study)
            for name, data in report_files(contents.findings, title=title, notes=notes, progress=progress):
                if name != "consensus.csv":
                    archive.add(name, data)
                elif not is_first:  # the export's own is of the round that counts
                    archive.add("tables/consensus.csv", data)
        examples = _add_examples(archive, contents)
        archive.add("study.json", _json(descriptions.study_json(contents, examples, number)))
        archive.add("DATASHEET.md", descriptions.datasheet(contents, number))
        archive.add("LICENSE.txt", descriptions.licence(contents))
        archive.add("croissant.json", _json(descriptions.croissant(contents, files, archive.checksums, number)))
        with archive.text("SHA256SUMS") as sums:
            sums.writelines(f"{digest}  {name}\n" for name, digest in archive.checksums.items())


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _add_images(archive: Archive, contents: Contents, progress: Progress) -> dict[int, str]:
    """Returns each item's place in the archive."""
    files: dict[int, str] = {}
    taken: set[str] = set()
    for done, (index, item) in enumerate(contents.items()):
        progress("Packing the images", done, len(contents.item_indices))
        if item.file:
            data = default_storage.read_even_if_deleted(item.file)
            if contents.options.public:  # the pixels, and nothing else that the file held
                image = read_image(io.BytesIO(data), as_stored=True)
                bare = dataclasses.replace(image, channel_names=("",) * image.pixels.shape[2], pixel_size_um=None)
                data = encode_image(bare)[0]
            files[index] = f"{contents.splits[index]}/{_file_name(contents.votes.item_names[index], data, taken)}"
            archive.add(files[index], data)
    return files


def _file_name(item: str, data: bytes, taken: set[str]) -> str:
    """The item's name, changed only where a file system or loader would refuse it, or another file has it."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.sub(r"[/\\]", "__", item))
    name = re.sub(r"^(\.|__)", r"item\1", name)  # loaders skip these as hidden
    if not name.lower().endswith(SUFFIXES):
        name += ".png" if data.startswith(PNG) else ".jpg" if data.startswith(JPEG) else ".tif"
    suffix = PurePosixPath(name).suffix
    stem = name.removesuffix(suffix).encode()[:230].decode(errors="ignore")
    name, number = stem + suffix, 1
    while name.casefold() in taken:
        number += 1
        name = f"{stem}-{number}{suffix}"
    taken.add(name.casefold())
    return name


def _add_metadata(archive: Archive, contents: Contents, files: dict[int, str]) -> None:
    """What Hugging Face's `imagefolder` reads, and one table of the same for Croissant.

    JSON Lines and not CSV, whose loader turns "007" into 7 and "NA" into nothing, and refuses splits whose columns
    it guesses differently.
    """
    with archive.text("labels.jsonl") as labels, contextlib.ExitStack() as opened:
        metadata: dict[str, IO[str]] = {}
        for record in descriptions.image_records(contents, files):
            print(json.dumps(record), file=labels)
            if (split := record.pop("split")) not in metadata:
                metadata[split] = opened.enter_context(archive.text(f"{split}/metadata.jsonl"))
            print(json.dumps(record), file=metadata[split])


def _add_examples(archive: Archive, contents: Contents) -> list[tuple[Example, str]]:
    named = [(example, f"examples/{number}.png") for number, example in enumerate(contents.stored.examples, start=1)]
    for example, name in named:
        archive.add(name, default_storage.read_even_if_deleted(example.file))
    return named

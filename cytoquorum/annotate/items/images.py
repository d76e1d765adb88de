"""Adding cutouts to a study. Each file is stored under a name that says nothing about it.

It is stored byte for byte, unless it is turned or inverted, or its channels are reordered. Then the result is stored.
"""

import collections
import contextlib
import functools
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import Display
from cytoquorum.analysis.imaging.folders import File, folder_of, shared_folder
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.reading import TIFF, read_image
from cytoquorum.analysis.imaging.writing import encode_image, tiff_bytes
from cytoquorum.analysis.names import match_names
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.core.database import changing, in_chunks
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.core.storage.overlapping import overlapping
from cytoquorum.annotate.items import displays
from cytoquorum.annotate.items.matching import could_be_one, file_stem
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.classifiers import Prediction
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.questions import Example
from cytoquorum.annotate.models.studies import Study

MOST_PIXELS = 4096 * 4096
MOST_BYTES = 256 * 2**20
LONGEST_NAME = 255
CHUNK = 200


@dataclass
class ImageReport:
    added: int = 0
    already_there: int = 0
    duplicates: list[str] = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)  # excluded, because the display can't show them
    hard_to_see: list[str] = field(default_factory=list)  # the display shows them badly, but they stay in
    item_of: dict[str, str] = field(default_factory=dict)  # each file that is now in the study: its item's name

    @property
    def problems(self) -> list[str]:
        held_back = [f"Held back from observers: {line}" for line in self.held_back]
        return [*held_back, *self.hard_to_see, *self.duplicates, *self.clashes, *self.unreadable]

    def lines(self) -> list[str]:
        there = f" Already in the study: {self.already_there:,}." if self.already_there else ""
        return [f"Added {counted(self.added, 'image')}.{there}", *self.problems]


def add_images(
    *, study: Study, by: User | None, files: Sequence[File], short_names: bool = False, progress: Progress = silent
) -> ImageReport:
    """Make an item of each file, named with its folders, or give its image to the item that has only votes so far.

    With `short_names`, the folder that all files share goes into `Item.path` alone, unless the study has those names.
    """
    if not files:
        raise InputError("There are no images in that. cytoquorum reads PNG, JPEG and TIFF files.")
    intake = _Intake(study, files, short_names)
    report = intake.report
    coming = [functools.partial(_image_in, file) for file in files if not intake.has_place_of(file)]
    earlier = displays.follow(study=study, coming=coming)
    display = displays.current(study)
    for start in range(0, len(files), CHUNK):
        progress("Reading the images", start, len(files))
        with storing(study) as store:
            items = [item for file in files[start : start + CHUNK] if (item := intake.admit(file, display, store))]
        if items:
            _save(study, items)
            report.added += len(items)
    for chunk in in_chunks(intake.learnt_paths.items(), 50):
        with changing(study):
            for name, path in chunk:
                study.items.filter(name=name).update(path=path)
    if report.added:
        log(study, by, Action.ADDED_IMAGES, count=report.added)
    if display:
        _deal_with_hidden(intake, by, display, earlier)
    return report


def _deal_with_hidden(
    intake: "_Intake", by: User | None, display: Display, earlier: dict[str, displays.Loader]
) -> None:
    """Hold back, or else list, the images that the display can't show.

    One that has votes, or comes from an export, is never held back, since that would change the results.
    """
    study, report = intake.study, intake.report
    # A faint object among clear ones is part of the sample. A whole upload of them was exposed differently.
    hidden = intake.too_bright | (intake.too_dark if 2 * len(intake.too_dark) > report.added else {})
    held = set() if displays.follows_images(study) else set(hidden) - set(intake.imageless)
    for name, load in earlier.items():
        with contextlib.suppress(InputError, OSError):  # a lost file is not the display's fault
            if reason := displays.why_hidden(image := load(), display):
                hidden[name] = reason
                held |= set() if display.takes(image) else {name}
    if held:
        held &= set(study.items.filter(votes=None).values_list("name", flat=True))
    displays.hold_back(study=study, by=by, reasons={name: hidden[name] for name in held})
    for name, reason in hidden.items():
        (report.held_back if name in held else report.hard_to_see).append(f"{name}: {reason}")


class _Intake:
    """Decides, file by file, whether it is a new image, one that votes have waited for, or one to leave out."""

    def __init__(self, study: Study, files: Sequence[File], short_names: bool) -> None:
        self.study, self.report = study, ImageReport()
        self.path_of: dict[str, str] = {}  # of the items with an image, by name
        self.names_with: dict[str, list[str]] = collections.defaultdict(list)  # by the digest of the pixels
        self.imageless: dict[str, Item] = {}
        for pk, name, path, file, digest, excluded in study.items.values_list(
            "id", "name", "path", "file", "digest", "excluded_reason"
        ):
            if file:
                self.path_of[name] = path or name
                self.names_with[digest].append(name)
            else:
                self.imageless[name] = Item(pk=pk, name=name, excluded_reason=excluded)
        self.examples = dict(Example.objects.filter(label__question__study=study).values_list("digest", "label__name"))
        self.taken = {text.casefold() for pair in self.path_of.items() for text in pair}
        unplaced = [file.name for file in files if not self.has_place_of(file) or file.name in self.imageless]
        self.awaited = {file: name for name, file in match_names(self.imageless, unplaced).items()}
        shared = shared_folder(file.name for file in files) if short_names else ""
        in_use = self.taken | {name.casefold() for name in self.imageless.keys() - self.awaited.values()}
        is_free = in_use.isdisjoint(file.name.removeprefix(shared).casefold() for file in files)
        self.unnamed_folder = shared if is_free else ""
        self.learnt_paths: dict[str, str] = {}  # of items that were first added without their folder
        self.too_bright: dict[str, str] = {}  # items by name, with the reason in words
        self.too_dark: dict[str, str] = {}
        self.channel_names = displays.channel_names(study)
        self.stored_folder = self._stored_folders(files)

    def has_place_of(self, file: File) -> bool:
        return file.name.casefold() in self.taken

    def admit(self, file: File, display: Display | None, store: Callable[[bytes], str]) -> Item | None:
        report, folder = self.report, folder_of(file.name)
        path = self.stored_folder.get(folder, folder) + file.name.removeprefix(folder)
        item = self.imageless.get(self.awaited.get(file.name, ""))
        item = item or Item(study=self.study, name=path.removeprefix(self.unnamed_folder))
        try:
            if len(file.name) > LONGEST_NAME:
                raise InputError(
                    f"{file.name[:60]}… has a name of more than {LONGEST_NAME} characters, with its folders."
                )
            data, image = _read(file)
            if not file.as_stored:
                image = image.in_order(self.channel_names, file.name, "the study's other images")
            digest = pixel_digest(image.pixels)
            same = self._same_image(path, digest)
            if not (same or image.is_as_stored):  # The study may hold this very file, unturned.
                same = self._same_image(path, pixel_digest(read_image(io.BytesIO(data), as_stored=True).pixels))
            if same and not item.pk:
                report.already_there += 1
                report.item_of[file.name] = same
                if folder_of(path) and not folder_of(self.path_of[same]):
                    self.learnt_paths[same] = self.path_of[same] = path
                return None
            assert display  # there is one as soon as any file can be read
            if not item.excluded_reason:
                displays.check_kind(file.name, image, display)
        except InputError as error:
            report.unreadable.append(str(error))
            return None
        if not item.pk:  # an item with votes needs its image, even if another has the same pixels
            if path.casefold() in self.taken or path in self.imageless:
                report.clashes.append(f"{path} was left out: another image has that name.")
                return None
            if twin := self._twin(digest):
                report.duplicates.append(f"{path} was left out: it has the same pixels as {twin}.")
                return None
        if not item.excluded_reason and (fault := display.hides(image)):
            (self.too_dark if fault == "too dark" else self.too_bright)[item.name] = displays.why_hidden(image, display)
        item.path = path if len(folder_of(path)) > len(folder_of(item.name)) else ""
        self.channel_names = self.channel_names or image.channel_names
        item.file, item.digest, item.pixel_size_um = store(_to_store(data, image)), digest, image.pixel_size_um
        self.path_of[item.name] = item.path or item.name
        self.names_with[digest].append(item.name)
        self.taken |= {item.name.casefold(), path.casefold()}
        report.item_of[file.name] = item.name
        return item

    def _same_image(self, path: str, digest: str) -> str | None:
        return next((name for name in self.names_with.get(digest, ()) if could_be_one(path, self.path_of[name])), None)

    def _twin(self, digest: str) -> str:
        if self.names_with.get(digest):
            return self.names_with[digest][0]
        label = self.examples.get(digest)
        return f"an example of {label}, which tells observers its answer" if label else ""

    def _stored_folders(self, files: Sequence[File]) -> dict[str, str]:
        """The study's name for each folder that it knows from another level, as all/p1/ is its p1/.

        One image tells. Without this, a patient's later images would be in a folder, and a group, of their own.
        """
        stems = set(map(file_stem, self.path_of.values()))
        witnesses = {folder_of(file.name): file for file in reversed(files) if file_stem(file.name) in stems}
        stored = {}
        for folder, file in witnesses.items():
            if folder and not self.has_place_of(file):
                with contextlib.suppress(InputError):
                    same = self._same_image(file.name, pixel_digest(_image_in(file).pixels))
                    stored[folder] = (same and folder_of(self.path_of[same])) or folder
        return stored


def store_image(study: Study, data: bytes) -> str:
    """Put a file in the storage and return its name there. Storing the same bytes twice keeps one copy."""
    with storing(study) as store:
        return store(data)


@contextlib.contextmanager
def storing(study: Study) -> Iterator[Callable[[bytes], str]]:
    """`store_image` for many files, several times as fast. No row may name one of them until the block has ended."""

    def write_unless_there(name: str, data: bytes) -> None:
        if not (default_storage.exists(name) and default_storage.size(name) == len(data)):
            default_storage.write(name, data)

    def store(data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        name = f"{study.folder}/images/{digest[:2]}/{digest}"
        write(name, data)
        return name

    with overlapping(write_unless_there) as write:
        yield store


def discard_unused(study: Study, files: Iterable[str]) -> None:
    """Delete stored images whose rows have gone. They are named after their content, so another row may share one."""
    unused = set(files) - {""}
    for rows in (
        study.items.values_list("file"),
        study.fields.values_list("file", "overview", "thumbnail", "given"),
        Example.objects.filter(label__question__study=study).values_list("file"),
        Prediction.objects.filter(application__study=study).values_list("file", "field_file"),
    ):
        unused.difference_update(file for row in rows.iterator() for file in row)
    for file in unused:
        default_storage.delete(file)


def load_image(file: str) -> Image:
    """An item's pixels at full depth, from `Item.file`."""
    return read_image(io.BytesIO(default_storage.read(file)), as_stored=True)


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode() + pixels.tobytes()).hexdigest()


def _read(file: File) -> tuple[bytes, Image]:
    if file.size > MOST_BYTES:
        raise InputError(
            f"{file.name} is too large to show as one image. Add it as a microscope field, and cut objects from it."
        )
    with file.open() as opened:
        data = opened.read()
    return data, read_image(io.BytesIO(data), file.name, max_pixels=MOST_PIXELS, as_stored=file.as_stored)


def content_of(file: File) -> bytes:
    """What to store of a file, so that `load_image` gives what a viewer shows."""
    return _to_store(*_read(file))


def _to_store(data: bytes, image: Image) -> bytes:
    if image.is_as_stored:
        return data
    return tiff_bytes(image) if data.startswith(TIFF) else encode_image(image)[0]


def _image_in(file: File) -> Image:
    return _read(file)[1]


def _save(study: Study, items: list[Item]) -> None:
    awaited = [item for item in items if item.pk]
    with changing(study):
        Item.objects.bulk_create([item for item in items if not item.pk], ignore_conflicts=True)
    for chunk in in_chunks(awaited, 50):
        with changing(study):
            for item in chunk:
                row = Item.objects.filter(pk=item.pk)
                row.update(path=item.path, file=item.file, digest=item.digest)
                if item.pixel_size_um:
                    row.filter(pixel_size_um=None).update(pixel_size_um=item.pixel_size_um)

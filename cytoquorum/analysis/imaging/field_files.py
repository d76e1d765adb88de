"""Which files make up which field: a file may be one channel of a field, or hold several stage positions."""

import bisect
import collections
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.cutting import stem
from cytoquorum.analysis.imaging.display import in_colour, named_nuclear_channel, thinned
from cytoquorum.analysis.imaging.folders import File
from cytoquorum.analysis.imaging.image import NO_CHOICE, Header, Image, StackChoice
from cytoquorum.analysis.imaging.reading import read_header
from cytoquorum.analysis.names import natural_key
from cytoquorum.analysis.progress import Progress, silent

STAINS = (
    r"dapi|hoechst|draq5|dna|nuclei|fitc|e?gfp|[ycr]fp|tritc|cy[2357]|apc|pe|m?cherry|t(?:exas|x)[ _]?red|cd\d+|"
    r"(?:pan)?ck|cytokeratin|epcam|actin|tubulin|red|green|blue|(?:af|alexa)\d{3}|\d{3}nm"
)
GUID = r"\[?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\]?"
# The part of a name that tells channels apart. The whole match is dropped from the name, and `mark` names the channel.
MARKS = (
    rf"_(?P<mark>w\d)(?:_?{GUID}|[a-z][^_./]*)?(?![0-9])",  # MetaMorph
    r"(?<=f\d\d)(?P<mark>d\d)(?=\.)",  # Cellomics
    r"[-_ .]?(?<![a-z])(?P<mark>ch(?:annel)?[-_ ]?\d+)",  # Leica, Opera, Keyence
    r"(?:^|(?<=/))(?P<mark>(?-i:C)\d)-",  # Fiji's Split Channels
    r"[-_ .]?(?<![a-z])(?P<mark>(?-i:c)(?:\d|00\d))(?![0-9])",  # Zeiss, Nikon; C7 and c07 are wells
    r"(?<=z\d\d)(?P<mark>c\d\d)(?=\.)",  # Yokogawa
    rf"[-_ .]?(?<![a-z0-9])(?P<mark>{STAINS})(?![a-z0-9])",
)
# What microscopes save beside the images themselves.
THUMBNAIL = re.compile(rf"_thumb(?:nail)?\d?_?(?:{GUID})?(?=\.[a-z]+$)", re.IGNORECASE)
OVERLAY = re.compile(r"[-_ .]?(?<![a-z])(?:overlay|merged?|composite|c\d(?:[-+]\d)+)(?![a-z0-9])", re.IGNORECASE)
OFF_TINT = 0.04  # how far a tinted channel's pixels stray from its colour, as a share of the brightest


@dataclass(frozen=True)
class FieldFiles:
    name: str
    files: tuple[File, ...]  # one, or one for each channel
    header: Header  # of all its channels, at the file's first position
    position: int | None = None

    def own_header(self) -> Header:
        """A file's positions may differ in size and in magnification."""
        if (self.position or 1) == 1:
            return self.header
        with self.files[0].open() as opened:
            own = read_header(opened, self.name, position=self.position or 1)
        return replace(self.header, height=own.height, width=own.width, pixel_size_um=own.pixel_size_um)

    def plane(self, choice: StackChoice) -> StackChoice:
        """The choice along the axes that this field has."""
        return StackChoice(choice.z if self.header.slices > 1 else None, choice.time if self.header.times > 1 else None)

    def read(self, choice: StackChoice = NO_CHOICE, brightfield: bool | None = None) -> Image:
        choice = replace(choice, position=self.position or choice.position)
        if len(self.files) == 1:
            return in_colour(self.files[0].read_image(choice=choice), brightfield)
        images = (file.read_image(choice=choice) for file in self.files)
        pixels = np.dstack([one.pixels.max(axis=2) if one.is_rgb else one.pixels for one in images])
        return in_colour(Image(pixels, self.header.channel_names, self.header.pixel_size_um), brightfield)


@dataclass
class Listing:
    fields: list[FieldFiles] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each file or field that is left out
    previews: list[str] = field(default_factory=list)  # thumbnails and overlays of the fields, which are left out too


def list_fields(
    files: Sequence[File], *, match_channels: bool = True, marks: Sequence[str] = (), progress: Progress = silent
) -> Listing:
    """Sort files into fields by their names and headers. `marks` are the words that tell channels apart, in order."""
    listing = Listing()
    singles = []
    full_size = sorted(file.name for file in files if not THUMBNAIL.search(file.name))
    for number, file in enumerate(files):
        progress("Looking at the files", number, len(files))
        if _is_thumbnail(file.name, full_size):
            listing.previews.append(file.name)
            continue
        try:
            with file.open() as opened:
                singles.append(FieldFiles(file.name, (file,), read_header(opened, file.name)))
        except InputError as error:
            listing.problems.append(str(error))
    found = []
    own_marks = [rf"[-_ .]?(?<![a-z])(?P<mark>{'|'.join(map(re.escape, marks))})(?![a-z0-9])"]
    for pattern in (own_marks if marks else MARKS) if match_channels else ():
        joined, singles = _join_channels(singles, re.compile(pattern, re.IGNORECASE), marks, listing.problems)
        found += joined
    if marks and not found and not listing.problems:
        listing.problems.append(
            f"No files can be joined by the marks {', '.join(marks)}. "
            "A field's files must each hold one channel, and have names that differ in nothing but the mark."
        )
    joined_stems = {stem(one.name) for one in found}
    overlays = {
        one.name for one in singles if OVERLAY.search(one.name) and stem(OVERLAY.sub("", one.name)) in joined_stems
    }
    listing.previews += sorted(overlays)
    singles = [one for one in singles if one.name not in overlays]
    taken: dict[str, str] = {}
    for whole in sorted(found + singles, key=lambda one: natural_key(one.name)):
        for one in _each_position(whole):
            if (key := stem(one.name).casefold()) in taken:
                listing.problems.append(f"{one.name} and {taken[key]} would give cutouts of one name. Rename one.")
            else:
                taken[key] = one.name
                listing.fields.append(one)
    return listing


def _is_thumbnail(name: str, full_size: list[str]) -> bool:
    """Whether it is called one, and one of the sorted names begins as it does."""
    if not (match := THUMBNAIL.search(name)):
        return False
    start = name[: match.start()]
    place = bisect.bisect_left(full_size, start)
    return place < len(full_size) and full_size[place].startswith(start)


def _is_one_channel(one: FieldFiles) -> bool:
    """Keyence, Leica and Zeiss export a channel as an RGB picture in which all pixels have one tint."""
    if not one.header.is_rgb:
        return one.header.channels == 1
    try:
        image = one.files[0].read_image(choice=StackChoice(1, 1, 1))
    except InputError:  # It is reported when the field is read.
        return False
    colours = thinned(image.pixels).reshape(-1, 3).astype(np.float32)
    light = colours.max(axis=1, keepdims=True)
    tint = (light * colours).sum(axis=0) / max(float((light**2).sum()), 1e-30)
    # A scale bar may be drawn in, so a few pixels may stray. JPEG moves every one a little.
    return bool(np.percentile(np.abs(colours - light * tint).max(axis=1), 99) <= max(OFF_TINT * light.max(), 3))


def _join_channels(
    singles: list[FieldFiles], pattern: re.Pattern[str], order: Sequence[str], problems: list[str]
) -> tuple[list[FieldFiles], list[FieldFiles]]:
    """The fields that this pattern joins, and the files that it leaves alone."""
    sets: dict[str, dict[str, FieldFiles]] = collections.defaultdict(dict)
    for one in singles:
        matches = list(pattern.finditer(one.name))
        if matches and (one.header.channels == 1 or one.header.is_rgb):
            mark = matches[-1]["mark"]
            # The mark may be in the folder's name as well as the file's. Another stain's name is part of the sample's.
            rest = one.name
            for match in reversed(matches):
                if match["mark"] == mark:
                    rest = rest[: match.start()] + rest[match.end() :]
            sets[re.sub(r"(^|/)[-_ /]+", r"\1", rest)].setdefault(mark.casefold(), one)
    for name, parts in list(sets.items()):
        # Pixels are looked at only where there is a partner, and no further than the first true colour picture.
        if any(one.header.is_rgb for one in parts.values()) and not (
            len(parts) > 1 and all(map(_is_one_channel, parts.values()))
        ):
            sets[name] = {mark: one for mark, one in parts.items() if not one.header.is_rgb}
            if not sets[name]:
                del sets[name]
    complete = [parts for parts in sets.values() if len(parts) > 1]
    if not complete:
        return [], singles
    [(usual_marks, _)] = collections.Counter(map(frozenset, complete)).most_common(1)
    shapes = {(one.header.height, one.header.width) for parts in complete for one in parts.values()}
    joined, used = [], set()
    for name, parts in sets.items():
        first = next(iter(parts.values()))
        # A lone file like those of the sets has lost its partners. Any other is a field of its own.
        is_like_the_sets = parts.keys() <= usual_marks and (first.header.height, first.header.width) in shapes
        if len(parts) == 1 and not is_like_the_sets:
            continue
        used |= {one.name for one in parts.values()}
        try:
            if missing := usual_marks - parts.keys():
                raise InputError(f"it has no file for the channel {', '.join(sorted(missing))}.")
            joined.append(_joined(name if stem(name) else "field" + name, parts, order))
        except InputError as error:
            problems.append(f"The field of {first.name} cannot be used: {error}")
    return joined, [one for one in singles if one.name not in used]


def _joined(name: str, parts: dict[str, FieldFiles], order: Sequence[str]) -> FieldFiles:
    marks = sorted(parts, key=lambda mark: (named_nuclear_channel([mark]) is None, natural_key(mark)))
    if order:
        marks.sort(key=[mark.casefold() for mark in order].index)
    headers = [parts[mark].header for mark in marks]
    if len({(h.height, h.width, h.slices, h.times, h.positions) for h in headers}) > 1:
        raise InputError("its channels differ in size.")
    stored = ["" if header.is_rgb else header.channel_names[0] for header in headers]
    names = stored if all(stored) and len(set(stored)) == len(stored) else [mark.upper() for mark in marks]
    dtype = np.result_type(*(h.dtype for h in headers))
    header = replace(headers[0], channel_names=tuple(names), dtype=dtype, is_rgb=False)
    header.check_size()
    return FieldFiles(name, tuple(parts[mark].files[0] for mark in marks), header)


def _each_position(whole: FieldFiles) -> list[FieldFiles]:
    if whole.header.positions == 1:
        return [whole]
    folder, slash, last = whole.name.rpartition("/")
    fields = []
    for position in range(1, whole.header.positions + 1):
        name = f"{folder}{slash}{stem(last)}_position{position}"
        fields.append(replace(whole, name=name, position=position))
    return fields

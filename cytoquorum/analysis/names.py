"""When two spellings are the same name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

IMAGE_ENDING = re.compile(r"(\.ome)?\.(png|jpe?g|tiff?|bmp|gif|webp|stk|lsm|czi|nd2)$", re.IGNORECASE)
ID_ENDING = re.compile(r"[ _-]?(ID|Id)$|[ _-](?i:id|name|number)$")  # of a column's heading
# How R, pandas, SPSS, databases and spreadsheets in any language write a cell that has no value.
NO_VALUE = re.compile(r"(?i:|na|n/a|n\.a\.?|nan|<na>|#n/?[adv]|#\S+[!?]|err:\d{3})|NULL|\\N|\.")


def is_missing(text: str) -> bool:
    return bool(NO_VALUE.fullmatch(text))


def label_key(label: str) -> str:
    """Equal for "Tumour", "tumour." and "tumour", and for the "1.0" and "1" that pandas mixes. "01" is not "1"."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]\d\d", key):  # as NumPy writes numbers
        key = str(float(key))
    if re.fullmatch(r"-?\d+\.0+", key):
        return key.partition(".")[0]
    return key[:-1] if re.search(r"\w\.$", key) else key


def commonest_spellings(uses: Mapping[str, int], key: Callable[[str], str] = label_key) -> dict[str, str]:
    """Map each name to the most used of the names with its key."""
    best: dict[str, str] = {}
    for name in sorted(uses, key=lambda name: (-uses[name], len(name), name)):
        best.setdefault(key(name), name)
    return {name: best[key(name)] for name in uses}


def natural_key(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts "observer 2" before "observer 10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if index % 2 else (0, part) for index, part in enumerate(parts)
    ], name


def match_names(names: Iterable[str], files: Iterable[str]) -> dict[str, str]:
    """Which file each name in a table means. A name that fits no file, or several equally, is left out.

    The exact name wins. Failing that, letter case, the kind of slash, folders that only one side gives and an ending
    that only one side gives are ignored. Folders that differ mean different files, as slide1/1.png and slide2/1.png
    are, unless both are full paths, as on two computers. No two names get the same file.
    """
    names, files = list(dict.fromkeys(names)), list(dict.fromkeys(files))
    known = set(files)
    matches = {name: name for name in names if name in known}
    if len(matches) == len(names):
        return matches
    by_stem: dict[str, list[_Path]] = defaultdict(list)
    for path in map(_Path, files):
        by_stem[path.stem].append(path)
    wanted: dict[str, list[_Path]] = defaultdict(list)
    for path in map(_Path, names):
        wanted[path.stem].append(path)
    renamed: dict[str, list[_Path]] = defaultdict(list)
    for stem in by_stem.keys() - wanted.keys():
        # Label Studio renames an upload as Django does: "cell (3).png" comes back as "cell_3.png".
        renamed[re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))] += by_stem[stem]
    by_stem = renamed | by_stem
    for stem, paths in wanted.items():
        if stem in by_stem:
            matches.update(_match_alike(paths, by_stem[stem], matches))
    return matches


class _Path:
    def __init__(self, text: str) -> None:
        self.text = text
        plain = unicodedata.normalize("NFC", text).strip().casefold().replace("\\", "/")
        *folders, name = [part for part in plain.split("/") if part not in ("", ".")] or [""]
        self.folders = tuple(reversed(folders))  # innermost first
        self.is_full = plain.startswith("/") or ":/" in plain
        self.stem = IMAGE_ENDING.sub("", name)
        self.ending = name[len(self.stem) :]


def _match_alike(names: list[_Path], files: list[_Path], exact: dict[str, str]) -> dict[str, str]:
    """Match names and files that share a stem, by the most inner folders in common."""
    below: dict[tuple[str, ...], list[_Path]] = defaultdict(list)
    for file in files:
        for depth in range(len(file.folders) + 1):
            below[file.folders[:depth]].append(file)
    claims: dict[str, list[_Path]] = defaultdict(list)
    for name in names:
        if name.text in exact:
            claims[name.text].append(name)
            continue
        depth = max(depth for depth in range(len(name.folders) + 1) if name.folders[:depth] in below)
        fits = [
            file
            for file in below[name.folders[:depth]][:100]
            if (depth in (len(name.folders), len(file.folders)) or (name.is_full and (file.is_full or depth > 0)))
            and (file.ending == name.ending or not file.ending or not name.ending)
        ]
        if len(fits) == 1:
            claims[fits[0].text].append(name)
    return {claimants[0].text: file for file, claimants in claims.items() if len(claimants) == 1}


def group_column(rows: Sequence[tuple[str, Mapping[str, str]]]) -> str:
    """The column that images' groups came from, given each one's group and its row in a table of images.

    A row keeps all its columns, except one that is called "group".
    """
    for column in rows[0][1] if rows else ():
        if all(label_key(row.get(column, "")) == label_key(group) for group, row in rows):
            return column
    return "group"


def group_word(rows: Sequence[tuple[str, Mapping[str, str]]]) -> str:
    """What sentences call one of those groups, such as "slide" for a column "Slide ID"."""
    return ID_ENDING.sub("", group_column(rows)).replace("_", " ").lower() or "group"

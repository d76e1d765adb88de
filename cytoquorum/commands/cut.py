"""`cytoquorum cut`: from microscope fields to cutouts."""

import collections
import contextlib
import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.wording import counted
from cytoquorum.commands._options import FILE_OR_FOLDER, POSITIVE, Number, plane
from cytoquorum.commands._terminal import print_json, progress_bar

if TYPE_CHECKING:
    from cytoquorum.analysis.imaging.batch import Summary
    from cytoquorum.analysis.imaging.field_files import FieldFiles
    from cytoquorum.analysis.imaging.folders import File


@click.command("cut", short_help="Find objects on microscope fields, and cut them out.")
@click.argument("paths", metavar="FIELD...", nargs=-1, required=True, type=FILE_OR_FOLDER)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder to write the cutouts into.")
@click.option("--size", type=click.IntRange(16, 2048), metavar="PIXELS", help="A cutout's side. [default: 3.5 nuclei]")
@click.option("--pixel-size", type=POSITIVE, metavar="UM", help="A pixel's edge in µm, in place of what the files say.")
@click.option("--z", callback=plane, metavar="N|max|mean|channels", help="For Z-stacks: a slice or a projection.")
@click.option("--time", callback=plane, metavar="N|max|mean", help="For time series: a time point or a projection.")
@click.option("--position", type=click.IntRange(1), metavar="N", help="One stage position. [default: each is a field]")
@click.option(
    "--channel-marks",
    metavar="A,B,C",
    help="With one file for each channel: the words that tell them apart, such as dapi,fitc. [default: found]",
)
@click.option("--separate-files", is_flag=True, help="Never join files as the channels of one field.")
@click.option("--channel", metavar="N|NAME", help="The nuclear channel, counted from 1. [default: found]")
@click.option("--brightfield/--fluorescence", default=None, help="Whether nuclei are dark or bright. [default: found]")
@click.option("--unit", type=click.Choice(["um", "px"]), default="um", help="The unit of the diameters. [default: um]")
@click.option("--diameter", type=POSITIVE, metavar="WIDTH", help="How wide a typical nucleus is. [default: found]")
@click.option("--min-diameter", type=Number(0, 1e6), metavar="WIDTH", help="Leave out smaller objects.")
@click.option("--max-diameter", type=POSITIVE, metavar="WIDTH", help="Leave out larger objects.")
@click.option("--max-elongation", default=8.0, show_default=True, help="Leave out objects with more length over width.")
@click.option("--sensitivity", default=1.0, show_default=True, help="2 also finds nuclei that are half as bright.")
@click.option("--splitting", default=0.0, show_default=True, help="Above 0 splits more touching nuclei, below 0 fewer.")
@click.option("--keep-edges/--no-edges", default=True, help="Keep nuclei that the field's edge cuts. [default: keep]")
@click.option(
    "--objects",
    multiple=True,
    type=FILE_OR_FOLDER,
    help="Cut out what another program found: label masks, QuPath's GeoJSON, or a table of x and y.",
)
@click.option(
    "--group-by-folder/--group-by-field",
    default=True,
    help="Where fields lie in several folders, each folder is one group, such as a patient. Or else each field is.",
)
@click.option("--geojson", is_flag=True, help="Also write each field's outlines for QuPath.")
@click.option("--overwrite", is_flag=True, help="Replace the cutouts of an earlier run in --out.")
@click.option("--dry-run", is_flag=True, help="Only list the fields, with their files and channels.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    paths: tuple[Path, ...],
    out: Path | None,
    size: int | None,
    pixel_size: float | None,
    z: int | str | None,
    time: int | str | None,
    position: int | None,
    channel_marks: str | None,
    separate_files: bool,
    channel: str | None,
    objects: tuple[Path, ...],
    group_by_folder: bool,
    geojson: bool,
    overwrite: bool,
    dry_run: bool,
    as_json: bool,
    **search: Any,
) -> None:
    """Find the nuclei on each FIELD (a file, a folder or a ZIP), and write a cutout of each at full depth.

    items.csv gives each cutout's source, and its centre x and y in pixels from the top left corner.

    \b
    Examples:
      cytoquorum cut fields/ --out cutouts
      cytoquorum cut stack.czi --z max --min-diameter 5 --size 100 --out cutouts
      cytoquorum cut fields/ --objects masks/ --out cutouts
    """  # fmt: skip
    from cytoquorum.analysis.imaging.batch import cut_fields
    from cytoquorum.analysis.imaging.field_files import list_fields
    from cytoquorum.analysis.imaging.image import StackChoice
    from cytoquorum.analysis.imaging.imported_objects import match_objects
    from cytoquorum.analysis.imaging.settings import SIZES, Settings

    if not (out or dry_run):
        raise click.UsageError("Missing option '--out': the folder to write the cutouts into.")
    if channel_marks and separate_files:
        raise click.UsageError("--channel-marks joins files, and --separate-files keeps them apart. Give one of them.")
    with contextlib.ExitStack() as opened, progress_bar() as progress:
        marks = [mark.strip() for mark in (channel_marks or "").split(",") if mark.strip()]
        images = _files(paths, opened, skip=[path for path in (out, *objects) if path])
        listing = list_fields(images, match_channels=not separate_files, marks=marks, progress=progress)
        fields = [one for one in listing.fields if not position or one.position in (None, position)]
        if listing.problems:
            raise InputError("\n".join(listing.problems))
        if not listing.fields:
            raise InputError("There are no images in that. Give PNG, JPEG, TIFF, CZI or ND2 files.")
        if not fields:
            raise InputError(f"No file has a position {position}.")
        if previews := listing.previews:
            click.echo(f"Left out {counted(len(previews), 'preview')} of the fields, such as {previews[0]}.", err=True)
        if dry_run or not out:
            return _show(fields, as_json)
        _check_choice(fields, z, time)
        if search["unit"] == "um" and any(search[name] for name in SIZES) and not (pixel_size or objects):
            _check_calibrated(fields)
        given = None
        if objects:
            headers = {one.name: one.own_header() for one in fields}
            if pixel_size:
                headers = {name: dataclasses.replace(one, pixel_size_um=pixel_size) for name, one in headers.items()}
            planes = {one.name: one.plane(StackChoice(z, time)) for one in fields}
            given = match_objects(_files(objects, opened, others=True), headers, planes)
        summary = cut_fields(
            fields,
            out,
            settings=Settings(channel=_channel(channel, fields), **search),
            choice=StackChoice(z, time),
            given=given,
            size=size,
            pixel_size_um=pixel_size,
            group_by_folder=group_by_folder,
            geojson=geojson,
            overwrite=overwrite,
            progress=progress,
        )
    total = sum(summary.counts.values())
    for one in fields:
        if len(one.files) > 1:
            click.echo(f"Joined as channels: {', '.join(file.name for file in one.files)}", err=True)
        if not summary.counts[one.name]:
            where = "" if objects else f" It was searched for {_searched(summary, one.name)}."
            click.echo(f"No objects were {'given for' if objects else 'found on'} {one.name}.{where}", err=True)
    for sought, count in collections.Counter(_searched(summary, name) for name in summary.searched).items():
        click.echo(f"Searched {counted(count, 'field')} for {sought}.", err=True)
    if summary.searched and not total:
        click.echo("If that is wrong, add --channel, --brightfield or --fluorescence.", err=True)
    if as_json:
        print_json({"fields": len(fields), "items": total, "size": summary.size, "counts": summary.counts})
    else:
        click.echo(f"Wrote {total:,} cutouts of {summary.size} × {summary.size} pixels, and items.csv, to {out}.")


def _searched(summary: "Summary", field: str) -> str:
    if (channel := summary.searched[field]) is None:
        return "dark nuclei in bright field"
    name = summary.channels[field][channel]
    return f"bright nuclei in channel {channel + 1}" + (name and f" ({name})")


def _files(
    paths: tuple[Path, ...], opened: contextlib.ExitStack, *, others: bool = False, skip: list[Path] | None = None
) -> "list[File]":
    """The files under the paths, named from the folder that they share, without what lies under the paths in `skip`."""
    from cytoquorum.analysis.imaging.folders import on_disk, open_folder

    found: dict[Path, File] = {}
    for path in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (a link keeps its own name)
        if path.is_file() and path.suffix.lower() != ".zip":
            found[path] = on_disk(path, path.name)
            continue
        folder = opened.enter_context(open_folder(path))
        inside = [place.absolute() for place in skip or [] if path in place.absolute().parents]
        for file in folder.images + (folder.others if others else []):
            if not any((path / file.name).is_relative_to(place) for place in inside):
                found[path / file.name] = file
    shared = os.path.commonpath([path.parent for path in found]) if found else ""
    return [dataclasses.replace(file, name=path.relative_to(shared).as_posix()) for path, file in found.items()]


def _check_choice(fields: "list[FieldFiles]", z: int | str | None, time: int | str | None) -> None:
    for one in fields:
        if one.header.slices > 1 and z is None:
            raise InputError(f"{one.name} has {one.header.slices} slices. Add --z max, --z mean, or --z with a slice.")
        if one.header.times > 1 and time is None:
            raise InputError(f"{one.name} has {one.header.times} time points. Add --time with one of them, or max.")


def _check_calibrated(fields: "list[FieldFiles]") -> None:
    for one in fields:
        if not one.header.pixel_size_um:
            raise InputError(
                f"Diameters are in µm, and the pixel size of {one.name} is unknown. "
                "Add --pixel-size, or --unit px for diameters in pixels."
            )


def _channel(wanted: str | None, fields: "list[FieldFiles]") -> int | None:
    if wanted is None:
        return None
    first = fields[0].header.channel_names
    # Fields with the first one's channels in another order are put into its order as they are read.
    alike = all(
        sorted(map(str.casefold, one.header.channel_names)) == sorted(map(str.casefold, first)) for one in fields
    )
    if alike and wanted.casefold() in (lowered := [name.casefold() for name in first]):
        return lowered.index(wanted.casefold())
    if not wanted.isdecimal():
        names = ", ".join(filter(None, first)) or "no named channels"
        raise InputError(
            f"Not every field has the same channels with {wanted} among them. {fields[0].name} has {names}."
        )
    return int(wanted) - 1


def _show(fields: "list[FieldFiles]", as_json: bool) -> None:
    if as_json:
        print_json({"fields": {one.name: [file.name for file in one.files] for one in fields}})
        return
    for one in fields:
        click.echo(f"{one.name}: {one.header.describe()}")
        for name, file in zip(one.header.channel_names, one.files if len(one.files) > 1 else (), strict=False):
            click.echo(f"  {name}: {file.name}")

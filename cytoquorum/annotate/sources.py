"""Files from an upload or an archive, in the form that the readers of tables take."""

from django.core.files import base

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import File
from cytoquorum.analysis.text_files import MAX_LINE_BYTES, MAX_TABLE_BYTES


def as_source(file: File, limit: int = MAX_TABLE_BYTES) -> base.File:
    """A large file stays on the disk, for a reader to refuse unread. Small ones may be too many to keep open."""
    if file.size > limit:
        raise InputError(f"{file.name} is larger than {limit >> 20:,} MB.")
    if file.size > MAX_LINE_BYTES:
        return base.File(file.open(), file.name)
    with file.open() as opened:
        return base.ContentFile(opened.read(), file.name)

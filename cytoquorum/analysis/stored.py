"""Model files: a JSON description and plain arrays in NumPy's .npz format.

Nothing in such a file can run, and it does not depend on the version of the library that fitted the model.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.errors import InputError

MOST_BYTES = 1_000_000_000  # once unpacked


def pack(kind: str, version: int, description: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> bytes:
    """The bytes of a file that holds a model of this `kind`, in this `version` of its format."""
    header = json.dumps({"kind": kind, "version": version, "description": description})
    file = io.BytesIO()
    np.savez_compressed(file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes, kind: str, version: int) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The description and arrays of a file made by `pack`. The caller checks their shapes and indices."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            assert archive.zip
            if sum(member.file_size for member in archive.zip.infolist()) > MOST_BYTES:
                raise InputError(f"This file would unpack to over {MOST_BYTES / 1e9:g} GB, more than any {kind} does.")
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
        header = json.loads(arrays.pop("header").tobytes())
        found_kind, found_version, description = header["kind"], int(header["version"]), dict(header["description"])
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError):
        raise InputError(f"This is not a cytoquorum {kind} file, or it is damaged.") from None
    if found_kind != kind:
        raise InputError(f"This file holds a {found_kind}, not a {kind}.")
    if found_version > version:
        raise InputError(f"This {kind} was made by a newer cytoquorum. Upgrade to use it.")
    return description, arrays

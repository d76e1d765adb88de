"""What the classifiers keep in the storage."""

import contextlib
import hashlib
import json
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage


def read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def write(name: str, content: bytes) -> None:
    default_storage.save(name, ContentFile(content))


def remove_folder(folder: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)


def digest(*parts: Any) -> str:
    """Of JSON values and arrays."""
    return hashlib.sha256(json.dumps(parts, default=lambda array: array.tolist()).encode()).hexdigest()


def storable(summary: dict[str, Any]) -> dict[str, Any]:
    """Databases refuse NaN in JSON, so an undefined figure is stored as null."""
    return json.loads(json.dumps(summary), parse_constant=lambda _: None)

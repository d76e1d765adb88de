"""What the classifiers keep in the storage."""

import hashlib
import json
from typing import Any

from django.core.files.base import ContentFile

from cytoquorum.annotate.storage.base import default_storage


def read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def write(name: str, content: bytes) -> None:
    default_storage.save(name, ContentFile(content))


def digest(*parts: Any) -> str:
    """Of JSON values and arrays."""
    return hashlib.sha256(json.dumps(parts, default=lambda array: array.tolist()).encode()).hexdigest()


def storable(summary: dict[str, Any]) -> dict[str, Any]:
    """Databases refuse NaN in JSON, so an undefined figure is stored as null."""
    return json.loads(json.dumps(summary), parse_constant=lambda _: None)

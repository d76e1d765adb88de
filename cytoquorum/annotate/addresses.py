"""The address that links to this site start with."""

from django.conf import settings
from django.http import HttpRequest

DEFAULT_PORT = 8000


def remember_address(address: str) -> None:
    """So that commands print links to where the site was last served."""
    (settings.HOME / "address").write_text(address)


def full_url(path: str, request: HttpRequest | None = None) -> str:
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path
    if request:
        return request.build_absolute_uri(path)
    remembered = settings.HOME / "address"
    return (remembered.read_text() if remembered.exists() else f"http://127.0.0.1:{DEFAULT_PORT}") + path

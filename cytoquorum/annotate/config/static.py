"""Scripts and styles, straight from the package: compressed, cached for good, and never stale.

Their addresses start with a digest of all of them. A digest in each file's name would miss the scripts that other
scripts import, and would need a `collectstatic` step.
"""

import functools
import hashlib
import re
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest, HttpResponse
from django.middleware.gzip import GZipMiddleware
from whitenoise.middleware import WhiteNoiseMiddleware

WITH_DIGEST = re.compile(r"/static/([0-9a-f]{12})/(.+)")


@functools.cache
def digest() -> str:
    found = sorted((name, source.path(name)) for finder in finders.get_finders() for name, source in finder.list([]))
    everything = hashlib.sha256()
    for name, path in found:
        everything.update(name.encode() + Path(path).read_bytes())
    return everything.hexdigest()[:12]


class DigestStorage(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        return super().url(name if settings.WHITENOISE_AUTOREFRESH else f"{digest()}/{name}")


class StaticFiles(WhiteNoiseMiddleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(self.static_prefix):
            return self.get_response(request)
        if parts := WITH_DIGEST.fullmatch(request.path_info):
            request.path_info = self.static_prefix + parts[2]
        response = super().__call__(request)
        if response.status_code != 200 or request.method != "GET":
            return response
        # In one piece, since waitress closes the connection after a reply of unknown length.
        with response.file_to_stream as file:
            whole = HttpResponse(file.read(), headers=response.headers)
        if parts and parts[1] == digest():
            whole["Cache-Control"] = "public, max-age=31536000, immutable"
        return GZipMiddleware(self.get_response).process_response(request, whole)  # type: ignore[return-value]

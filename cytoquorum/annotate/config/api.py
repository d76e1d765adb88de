"""Settings of the REST API."""

from collections.abc import Callable
from importlib.metadata import version

from django.http import HttpRequest, HttpResponse

URLCONF = "cytoquorum.annotate.api.urls"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "cytoquorum.annotate.api.authentication.BearerToken",
        "rest_framework.authentication.SessionAuthentication",  # for the browsable page
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "cytoquorum.annotate.api.errors.as_response",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "cytoquorum",
    "DESCRIPTION": "Make a token on your account's page, and send it as `Authorization: Bearer TOKEN`.",
    "VERSION": version("cytoquorum"),
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_URLCONF": URLCONF,
    "POSTPROCESSING_HOOKS": [],
}


def load_api_when_called(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The API's libraries take up to 30 MB, which a site that never calls it is spared."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/api/"):
            request.urlconf = URLCONF  # type: ignore[attr-defined]
        return respond(request)

    return middleware

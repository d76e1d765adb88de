"""Settings of the REST API."""

from importlib.metadata import version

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
    "POSTPROCESSING_HOOKS": [],
}

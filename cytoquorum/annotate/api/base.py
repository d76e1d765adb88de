"""What the API's views share: who may call them, pages, and how their replies are described."""

import uuid
from collections.abc import Callable
from typing import Any, get_args

from django.core.files.storage import default_storage
from django.db.models import Model, QuerySet
from django.http import FileResponse
from django.utils.cache import patch_cache_control
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.api.errors import Conflict, StillBlind
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.models.jobs import Job, Wait
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.views import access, blinding
from cytoquorum.annotate.views.editing import merge

FILE = {(200, "application/octet-stream"): OpenApiTypes.BINARY}
REFUSALS = {
    "400": "The request cannot be used.",
    "401": "No valid token.",
    "403": "Not allowed for this account.",
    "404": "No such thing, or not in a study of yours.",
    "409": "You are still a blind observer, or a PATCH's `was` is out of date.",
    "415": "The body is of another type.",
}


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation: Any = super().get_operation(*args, **kwargs)
        error = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
        for status, description in REFUSALS.items() if operation else ():
            operation["responses"][status] = {
                "description": description,
                "content": {"application/json": {"schema": error}},
            }
        return operation

    def get_tags(self) -> list[str]:
        return [type(self.view).__module__.rpartition(".")[2]]

    def get_operation_id(self) -> str:
        return f"{self.method.lower()}{type(self.view).__name__}"

    def _is_list_view(self, serializer: Any = None) -> bool:
        return self.method == "GET" and isinstance(self.view, Listing)


def example(**body: Any) -> list[OpenApiExample]:
    """For the API's page. Left to itself it fills in every field, and each number with the largest allowed."""
    return [OpenApiExample("Example", body, request_only=True)]


class Pages(CursorPagination):
    """By id, so that a page costs the same however deep it is, and no row is missed while others arrive."""

    ordering = "id"
    page_size = 200
    page_size_query_param = "size"
    max_page_size = 1000

    def decode_cursor(self, request: Any) -> Any:
        try:
            cursor = super().decode_cursor(request)
            if cursor is None or cursor.position is None or 0 <= int(cursor.position) < 2**63:
                return cursor
        except (NotFound, ValueError):
            pass
        raise InputError("That cursor is not one of ours. Follow the addresses in “next” and “previous”.")


class View(GenericAPIView):
    schema = Schema()
    pagination_class = Pages
    request: Any

    def given(self, serializer: type[serializers.Serializer], **options: Any) -> dict[str, Any]:
        """The checked body of the request."""
        checked = serializer(data=self.request.data, **options)
        checked.is_valid(raise_exception=True)
        return checked.validated_data

    def changes(self, thing: Model, serializer: type[serializers.Serializer]) -> dict[str, Any]:
        """The checked body of a PATCH, without what would change nothing. Call it inside `changing`.

        The body's `was` may hold the values as the caller read them. Then those that the caller left alone are not
        saved, and one that someone else has changed too is refused.
        """
        sent = self.request.data
        seen = sent.get("was", {}) if isinstance(sent, dict) else None
        if not isinstance(seen, dict):
            raise InputError("The body, and its “was”, must be JSON objects.")
        thing.refresh_from_db()
        stored, changed = self.get_serializer(thing).data, dict(sent)
        for name in (name for name in sent if name in stored):
            value, clash = merge(seen.get(name, stored[name]), sent[name], stored[name])
            if clash:
                raise Conflict(f"{name}: Someone has changed this since you read it. Read it again.")
            if value == stored[name]:
                del changed[name]
        checked = serializer(data=changed, partial=True)
        checked.is_valid(raise_exception=True)
        return checked.validated_data

    def reply(self, thing: Any, status: int = 200) -> Response:
        return Response(self.get_serializer(thing).data, status)

    def finalize_response(self, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(*args, **kwargs)
        patch_cache_control(response, private=True, no_store=True)
        return response


class Listing(View):
    def page(self, rows: QuerySet, complete: Callable[[list], list] = list) -> Response:
        """`complete` adds what has to be worked out for the rows of one page."""
        shown = complete(list(self.paginate_queryset(rows) or []))
        return self.get_paginated_response(self.get_serializer(shown, many=True).data)


class ForCoordinators(View):
    study: Study

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.study = access.coordinated_study(request.user, kwargs["slug"])
        if not blinding.may_open(type(self).__name__, self.study, request.user):
            raise StillBlind

    def received_files(self) -> str:
        """Hand the request's files to the workers, as the page's drop zone does. Returns the upload's name."""
        files, upload = self.given(UploadSerializer)["files"], uuid.uuid4().hex
        pieces = [(index, file.name, file.size) for index, file in enumerate(files)]
        data = b"".join(file.read() for file in files)
        uploads.store_part(study=self.study, upload=upload, number=0, pieces=pieces, data=data)
        return upload

    def started(self, job: Job) -> Response:
        return Response(JobSerializer(job).data, 202)


class ForObservers(View):
    observer: Observer

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.observer = access.own_seat(request.user, kwargs["slug"])


class UploadSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), min_length=1, max_length=100)


class WaitSerializer(serializers.Serializer):
    reason = serializers.ChoiceField(get_args(Wait.__annotations__["reason"]))
    title = serializers.CharField(help_text="Of this study's job that comes first, if one does.")


class JobSerializer(serializers.ModelSerializer):
    waits_for = WaitSerializer(read_only=True, allow_null=True, help_text="Null unless the job is waiting.")

    class Meta:
        model = Job
        fields = read_only_fields = ["id", "title", "state", "step", "done", "total", "error", "result", "waits_for"]


def download(file: str, name: str) -> FileResponse:
    stored = default_storage.open(file)
    return FileResponse(stored, as_attachment=True, filename=name, content_type="application/octet-stream")

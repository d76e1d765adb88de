"""Pinned models, and each patient's reviewed counts."""

from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from cytoquorum.analysis.cutouts.names import SAMPLE_SIZE
from cytoquorum.analysis.cutouts.review import Cutoff, Verdict
from cytoquorum.annotate.api.base import FILE, ForCoordinators, JobSerializer, Listing, UploadSerializer
from cytoquorum.annotate.api.models import MODELS
from cytoquorum.annotate.classifiers import applying, patients, pinning
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.models.classifiers import Application, PinnedModel


class PinnedSerializer(serializers.ModelSerializer):
    model = serializers.ChoiceField(MODELS, required=False, help_text="By default the better one.")

    class Meta:
        model = PinnedModel
        fields = ["id", "name", "model", "revision", "items", "scores", "created_at"]
        read_only_fields = ["revision", "items", "scores"]


class PinnedModels(ForCoordinators, Listing):
    serializer_class = PinnedSerializer

    def get(self, request: Any, slug: str) -> Response:
        """The pinned models, oldest first."""
        return self.page(self.study.pinned.all())

    @extend_schema(responses={201: PinnedSerializer})
    def post(self, request: Any, slug: str) -> Response:
        """Pin the latest model under a name. It never changes."""
        pinned = pinning.pin(study=self.study, by=request.user, **self.given(PinnedSerializer))
        return Response(PinnedSerializer(pinned).data, 201)


class PinnedFile(ForCoordinators):
    @extend_schema(responses=FILE)
    def get(self, request: Any, slug: str, id: int) -> HttpResponse:
        """A pinned model, as a file for `cytoquorum predict`."""
        file = get_object_or_404(self.study.pinned, pk=id).file
        return HttpResponse(default_storage.read(file), "application/octet-stream")


class SampleSerializer(serializers.ModelSerializer):
    class Meta:
        model = Application
        fields = ["id", "title", "pinned", "sample_size", "cutoff", "notes", "created_at"]


class NewSampleSerializer(UploadSerializer):
    pinned = serializers.IntegerField(min_value=1, max_value=2**31, help_text="The id of a pinned model.")
    title = serializers.CharField(max_length=200, default="")
    holds = serializers.ChoiceField(list(applying.HOLDS), default="cutouts")
    size = serializers.IntegerField(min_value=1, max_value=1_000_000, default=SAMPLE_SIZE)
    cutoff = serializers.CharField(default="", help_text="Such as CTC=5 or positive=20%.")


class Samples(ForCoordinators, Listing):
    serializer_class = SampleSerializer
    parser_classes = [MultiPartParser]

    def get(self, request: Any, slug: str) -> Response:
        """The samples. `predictions/ID/` has what the model said of one."""
        return self.page(self.study.applications.filter(in_review=True).defer("counts"))

    @extend_schema(request=NewSampleSerializer, responses={202: JobSerializer})
    def post(self, request: Any, slug: str) -> Response:
        """Count cutouts or fields with a pinned model, ready for review in the grid. Each folder is a patient."""
        data = self.given(NewSampleSerializer)
        label, _, number = data["cutoff"].rpartition("=")
        job = applying.count_sample(
            study=self.study,
            by=request.user,
            pinned=get_object_or_404(self.study.pinned, pk=data["pinned"]),
            cutoff=Cutoff.parse(label, number) if data["cutoff"] else None,
            upload=self.received_files(),
            **{name: data[name] for name in ("title", "holds", "size")},
        )
        return self.started(job)


class PatientSerializer(serializers.Serializer):
    group = serializers.CharField(source="name")
    images = serializers.IntegerField()
    looked_at = serializers.IntegerField()
    state = serializers.CharField(help_text="in review, reviewed or signed off")
    counts = serializers.SerializerMethodField(help_text="For each label. Null until the review is finished.")
    cutoff = serializers.ChoiceField([one.value for one in Verdict], source="verdict", allow_null=True)
    reviewers = serializers.ListField(child=serializers.CharField())
    signed_by = serializers.CharField()
    signed_at = serializers.DateTimeField(source="review.signed_at", allow_null=True)

    def get_counts(self, patient: patients.Patient) -> dict[str, dict[str, int]] | None:
        return {label: asdict(one) for label, one in patient.counts.items()} if patient.counts else None


class Patients(ForCoordinators, Listing):
    serializer_class = PatientSerializer

    def get(self, request: Any, slug: str, id: int) -> Response:
        """Each patient's count of each label, with its 95% interval from `low` to `high`."""
        sample = get_object_or_404(self.study.applications, pk=id, in_review=True)
        return self.page(sample.reviews.all(), lambda page: patients.patients(sample, page) if page else [])

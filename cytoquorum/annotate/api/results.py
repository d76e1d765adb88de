"""Votes, the consensus and the analysis."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Q
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from cytoquorum.analysis.agreement.consensus import STATUSES
from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.annotate.api.base import ForCoordinators, JobSerializer, Listing, UploadSerializer
from cytoquorum.annotate.counting.count import Count, Reason
from cytoquorum.annotate.exchange.imports.vote_uploads import import_upload
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.votes import Import, Kind, Vote
from cytoquorum.annotate.results import snapshots
from cytoquorum.annotate.results.analysing import any_analysis_of
from cytoquorum.annotate.results.selection import Selection

SELECTING = [
    OpenApiParameter("question", description="Only the question with this short name."),
    OpenApiParameter("round", description="Only the round with this name."),
    OpenApiParameter("cohort", description="Count only this cohort's votes."),
]
BY_COLUMN = OpenApiParameter("by", description="Also analyse each value of this column of the table of images.")


class Counted(ForCoordinators):
    """An item's result rests on its own votes alone, so a page of a list is counted afresh and is never out of date."""

    @cached_property
    def selection(self) -> Selection:
        return Selection.read(self.study, self.request.query_params.dict())


class VoteSerializer(serializers.ModelSerializer):
    # Only for the schema: `Votes` builds its rows itself, several times as fast.
    item = serializers.CharField()
    observer = serializers.CharField()
    label = serializers.CharField(allow_null=True, help_text="Null for a number, and for “cannot judge”.")
    question = serializers.CharField(help_text="Its short name, which a study's only question may lack.")
    round = serializers.CharField()
    kind = serializers.CharField(read_only=True)
    cast_at = serializers.DateTimeField(read_only=True, allow_null=True)
    counts = serializers.BooleanField()
    reason = serializers.CharField(help_text="Why it does not count.")

    class Meta:
        model = Vote
        fields = ["id", "item", "observer", "label", "counts", "reason", "kind", "corrects", "seconds", "cast_at"]
        fields += [*Vote.DETAILS, "question", "round", "value"]


class Votes(Counted, Listing):
    serializer_class = VoteSerializer
    parser_classes = [MultiPartParser]

    @extend_schema(parameters=SELECTING)
    def get(self, request: Any, slug: str) -> Response:
        """Every vote, in order of arrival, with whether it counts."""
        shown = self.study.votes.filter(Q(imported=None) | Q(imported__state=Import.State.COMPLETE))
        shown = shown.filter(
            **{key: number for key in ("question", "round") if (number := getattr(self.selection, key))}
        )
        columns = [name for name in VoteSerializer.Meta.fields if name not in ("counts", "reason")]
        rows: list[Any] = list(self.paginate_queryset(shown.values(*columns)) or [])
        described = []
        for question, round in {(row["question"], row["round"]) for row in rows}:
            own = [row for row in rows if (row["question"], row["round"]) == (question, round)]
            described += self._described(own, replace(self.selection, question=question, round=round))
        return self.get_paginated_response(sorted(described, key=lambda row: row["id"]))

    def _described(self, rows: list[Any], selection: Selection) -> list[dict[str, Any]]:
        count = selection.count(self.study, {row["item"] for row in rows})
        votes = count.votes
        reasons = dict(zip(votes.ids.tolist(), count.reasons.tolist(), strict=True))
        items = dict(zip(votes.item_ids.tolist(), votes.item_names, strict=True))
        observers, labels = ({one.pk: one.name for one in named} for named in (votes.observers, votes.labels))
        return [
            row
            | {
                "item": items[row["item"]],
                "observer": observers.get(row["observer"], ""),  # gone, if it was merged this moment
                "question": votes.question.name,
                "round": votes.round.name,
                "label": labels.get(row["label"]),
                "kind": Kind(row["kind"]).name.lower(),
                "cast_at": None if row["cast_at"] is None else datetime.fromtimestamp(row["cast_at"], UTC),
                "counts": not reasons[row["id"]],
                "reason": Reason(reasons[row["id"]]).code,
            }
            for row in rows
            if row["id"] in reasons
        ]

    @extend_schema(request=UploadSerializer, responses={202: JobSerializer})
    def post(self, request: Any, slug: str) -> Response:
        """Import files of votes that were cast elsewhere, with the study's own labels."""
        return self.started(
            import_upload.enqueue(
                self.study, by=request.user, upload=self.received_files(), options={}, add_labels=False
            )
        )


class VerdictSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    item = serializers.CharField()
    label = serializers.CharField(allow_null=True, help_text="The final consensus.")
    status = serializers.ChoiceField(STATUSES, required=False)
    votes = serializers.DictField(child=serializers.IntegerField(), required=False, help_text="For each label.")
    provisional = serializers.CharField(allow_null=True, help_text="A consensus that later votes could undo.")
    unanimous = serializers.CharField(allow_null=True)
    majority = serializers.CharField(allow_null=True)
    final_label = serializers.JSONField(allow_null=True, help_text="A label, or a number.")
    final_source = serializers.CharField(allow_null=True)
    numbers = serializers.DictField(
        required=False, help_text="For a number, in place of `status` and `votes`: answers, median, lowest and highest."
    )


def _medians(count: Count) -> list[dict[str, Any]]:
    found = any_analysis_of(count)
    assert isinstance(found, NumberAnalysis)
    columns = found.final, found.table.answers_per_item(), found.medians, *found.extremes
    figures = zip(*(np.where(np.isnan(one), np.array(None), one).tolist() for one in columns), strict=True)
    return [
        {
            "id": count.item_ids[row],
            "item": found.items[row],
            "final_label": final,
            "final_source": found.final_sources[row] or None,
            "numbers": dict(zip(("answers", "median", "lowest", "highest"), numbers, strict=True)),
        }
        for row, (final, *numbers) in enumerate(figures)
    ]


class Consensus(Counted, Listing):
    serializer_class = VerdictSerializer

    @extend_schema(parameters=SELECTING)
    def get(self, request: Any, slug: str) -> Response:
        """Each item's result. The best estimate needs all the votes at once, so it is in the exports."""
        items = self.study.items.filter(excluded_reason="").only("id", "study")
        if (round := self.selection.round or self.study.main_round) != FIRST_ROUND:
            items = items.filter(round_items__round__number=round)
        return self.page(items, self._verdicts)

    def _verdicts(self, items: list[Item]) -> list[dict[str, Any]]:
        count = self.selection.count(self.study, {item.pk for item in items})
        if count.votes.question.is_number:
            return _medians(count)
        found, table = count.consensus, count.table
        names = [*table.labels, None]  # NO_LABEL picks the last
        agreed, final = found.pick("consensus")[1], count.final_labels
        sources = final.source_names()
        return [
            {
                "id": count.item_ids[row],
                "item": table.items[row],
                "label": names[agreed[row]],
                "status": status,
                "votes": dict(zip(table.labels, tallies, strict=True)),
                "provisional": names[found.label[row]] if status == "provisional" else None,
                "unanimous": names[found.unanimous[row]],
                "majority": names[found.majority[row]],
                "final_label": names[final.label[row]],
                "final_source": sources[row] or None,
            }
            for row, (status, tallies) in enumerate(zip(found.status_names(), table.tallies().tolist(), strict=True))
        ]


class AnalysisSerializer(serializers.Serializer):
    current = serializers.BooleanField(help_text="If not, newer figures are being worked out: ask again.")
    revision = serializers.IntegerField(allow_null=True, help_text="The study's, when these were worked out.")
    error = serializers.CharField(help_text="Why the last attempt to work them out failed, if it did.")
    figures = serializers.DictField(
        allow_null=True, help_text="As from `cytoquorum analyze --json`; null with no votes."
    )


class Analysis(Counted):
    serializer_class = AnalysisSerializer

    @extend_schema(parameters=[*SELECTING, BY_COLUMN])
    def get(self, request: Any, slug: str) -> Response:
        """Agreement, bias and consensus, as last worked out."""
        watched = snapshots.watch(self.study, "figures", self.selection)
        last = watched.snapshot
        found = {"revision": last and last.revision, "figures": last and last.content.get("as_json")}
        return self.reply({"current": not watched.stale, "error": watched.error, **found})

"""A study's observers and coordinators."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from cytoquorum.annotate.api.base import ForCoordinators, Listing
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.exchange.imports import plans
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.people import accounts, members
from cytoquorum.annotate.people.addresses import full_url


class ObserverSerializer(serializers.ModelSerializer):
    has_account = serializers.SerializerMethodField()
    left_out_reason = serializers.CharField(max_length=1000, allow_blank=True, help_text="Empty counts them again.")

    class Meta:
        model = Observer
        read_only_fields = ["id", "name", "answered", "unblinded", "paused"]
        fields = [*read_only_fields, "has_account", "cohort", "left_out_reason"]

    def get_has_account(self, observer: Observer) -> bool:
        return observer.user_id is not None


class InvitationSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100)
    cohort = serializers.CharField(max_length=60, allow_blank=True, default="")
    id = serializers.IntegerField(read_only=True)
    link = serializers.CharField(read_only=True)


class Observers(ForCoordinators, Listing):
    serializer_class = ObserverSerializer

    def get(self, request: Any, slug: str) -> Response:
        return self.page(self.study.observers.all())

    @extend_schema(request=InvitationSerializer, responses={201: InvitationSerializer})
    def post(self, request: Any, slug: str) -> Response:
        """Invite an observer. Send them the link. An imported name’s votes become theirs."""
        data = self.given(InvitationSerializer)
        cohort = members.known_cohort(self.study, data["cohort"])
        link = accounts.invite(study=self.study, by=request.user, name=data["name"], cohort=cohort, take_over=False)
        invited = vars(link.observer) | {"link": full_url(link.get_absolute_url(), request)}
        return Response(InvitationSerializer(invited).data, 201)


class OneObserver(ForCoordinators):
    serializer_class = ObserverSerializer

    def get(self, request: Any, slug: str, id: int) -> Response:
        return self.reply(get_object_or_404(self.study.observers, pk=id))

    def patch(self, request: Any, slug: str, id: int) -> Response:
        """Put them in a cohort, leave them out with a reason, or count them again."""
        with plans.counting_more_observers(self.study, request.user, id), changing(self.study):
            observer = get_object_or_404(self.study.observers, pk=id)
            data = self.changes(observer, ObserverSerializer)
            reason = data.get("left_out_reason", observer.left_out_reason)
            if "cohort" in data:
                members.set_cohort(observer=observer, by=request.user, cohort=data["cohort"])
            if reason and reason != observer.left_out_reason:
                members.leave_out(observer=observer, by=request.user, reason=reason)
            elif observer.left_out_reason and not reason:
                members.bring_back(observer=observer, by=request.user)
        return self.reply(observer)

    @extend_schema(responses={204: None})
    def delete(self, request: Any, slug: str, id: int) -> Response:
        """End their access. Their votes stay."""
        members.remove_observer(observer=get_object_or_404(self.study.observers, pk=id), by=request.user)
        return Response(status=204)


class CoordinatorSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()


class Coordinators(ForCoordinators, Listing):
    serializer_class = CoordinatorSerializer

    def get(self, request: Any, slug: str) -> Response:
        return self.page(self.study.coordinators.all())

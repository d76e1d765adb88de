"""A study's rounds, and its tests of staff."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.api.base import ForCoordinators, Listing, example
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.rounds import progress, staff_tests, starting


def _ids() -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), max_length=10_000, help_text="Observers' ids.")


def _people(study: Study, ids: list[int]) -> list[Observer]:
    known = study.observers.in_bulk()
    if unknown := set(ids) - set(known):
        raise InputError(f"people: The study has no observer {min(unknown)}.")
    return [known[pk] for pk in set(ids)]


class StartSerializer(serializers.Serializer):
    people = _ids()
    name = serializers.CharField(max_length=60, allow_blank=True, default="")
    only_this_round = serializers.BooleanField(default=False, help_text="Those with no answers skip the first round.")


class NewRoundSerializer(StartSerializer):
    images = serializers.ChoiceField([str(one) for one in starting.Images], default="all")
    sample = serializers.IntegerField(min_value=1, required=False, help_text="Its size, if `images` is sample.")
    washout_days = serializers.IntegerField(min_value=0, max_value=starting.LONGEST_WASHOUT, default=0)
    aid = serializers.ChoiceField(["tallies", "model"], allow_blank=True, default="")
    based_on = serializers.IntegerField(required=False, help_text="The round whose disputes or tallies are taken.")


class NewTestSerializer(StartSerializer):
    answers = serializers.ChoiceField([str(one) for one in staff_tests.Answers], default="truth")
    size = serializers.IntegerField(min_value=1, max_value=staff_tests.MOST_IMAGES)
    pass_percent = serializers.IntegerField(min_value=1, max_value=100)


class RoundSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    name = serializers.CharField()
    images = serializers.SerializerMethodField()
    people = serializers.SerializerMethodField()
    washout_days = serializers.IntegerField()
    aid = serializers.CharField()
    pass_percent = serializers.IntegerField(allow_null=True, help_text="Of a test.")
    counts = serializers.SerializerMethodField(help_text="Whether it gives the final labels.")

    def get_images(self, round: Round) -> int:
        return progress.images_in(round)

    def get_people(self, round: Round) -> list[int]:
        return [one.pk for one in starting.people_of(round)]

    def get_counts(self, round: Round) -> bool:
        return round.number == round.study.counting_round


class StandingSerializer(serializers.Serializer):
    observer = serializers.IntegerField(source="observer.pk")
    done = serializers.IntegerField()
    total = serializers.IntegerField(allow_null=True)
    not_before = serializers.DateTimeField(allow_null=True, help_text="The end of their washout.")


class RoundProgressSerializer(RoundSerializer):
    progress = serializers.SerializerMethodField()

    @extend_schema_field(StandingSerializer(many=True))
    def get_progress(self, round: Round) -> Any:
        return StandingSerializer(progress.Standings().of(round, starting.people_of(round)), many=True).data


class RoundChangeSerializer(serializers.Serializer):
    people = _ids()
    counts = serializers.BooleanField()


class SheetSerializer(serializers.Serializer):
    observer = serializers.IntegerField(source="observer.pk")
    finished_at = serializers.DateTimeField()
    right = serializers.IntegerField()
    asked = serializers.IntegerField()
    passed = serializers.BooleanField()
    by_label = serializers.SerializerMethodField(help_text="For each label's name: right, asked.")
    missed = serializers.SerializerMethodField(help_text="Images' ids.")

    def get_by_label(self, sheet: staff_tests.Sheet) -> dict[str, list[int]]:
        return {label.name: [right, asked] for label, right, asked in sheet.by_label}

    def get_missed(self, sheet: staff_tests.Sheet) -> list[int]:
        return [mark.item_id for mark in sheet.missed]


class StaffTestSerializer(RoundSerializer):
    sheets = serializers.SerializerMethodField(help_text="Of those who have finished.")

    @extend_schema_field(SheetSerializer(many=True))
    def get_sheets(self, test: Round) -> Any:
        return SheetSerializer(staff_tests.sheets(test), many=True).data


class Rounds(ForCoordinators, Listing):
    serializer_class = RoundSerializer

    def get(self, request: Any, slug: str) -> Response:
        return self.page(self.study.rounds.all())

    @extend_schema(
        request=NewRoundSerializer, responses={201: RoundSerializer}, examples=example(people=[1, 2], washout_days=14)
    )
    def post(self, request: Any, slug: str) -> Response:
        """Start another round."""
        data = self.given(NewRoundSerializer)
        data["people"] = _people(self.study, data["people"])
        return self.reply(starting.start_round(study=self.study, by=request.user, **data), 201)


class OneRound(ForCoordinators):
    serializer_class = RoundProgressSerializer

    def _round(self, number: int) -> Round:
        return get_object_or_404(Round.with_tests, study=self.study, number=number)

    def get(self, request: Any, slug: str, number: int) -> Response:
        """A round or a test, with each person's progress."""
        return self.reply(self._round(number))

    @extend_schema(request=RoundChangeSerializer, examples=example(counts=True))
    def patch(self, request: Any, slug: str, number: int) -> Response:
        """Change who takes part, or let it give the final labels."""
        with changing(self.study):
            round = self._round(number)
            data = self.changes(round, RoundChangeSerializer)
            if "people" in data:
                starting.set_people(round=round, by=request.user, people=_people(self.study, data["people"]))
            if data.get("counts"):
                starting.let_count(round=round, by=request.user)
            elif "counts" in data and round.number == round.study.counting_round:
                raise InputError("counts: One round always counts. Set it on the one that is to take this one's place.")
        return self.reply(round)

    @extend_schema(responses={204: None})
    def delete(self, request: Any, slug: str, number: int) -> Response:
        """Remove a round or a test that has no answers."""
        starting.remove_round(round=self._round(number), by=request.user)
        return Response(status=204)


class StaffTests(ForCoordinators, Listing):
    serializer_class = StaffTestSerializer

    def get(self, request: Any, slug: str) -> Response:
        """The tests of staff, with each person's score."""
        return self.page(staff_tests.tests_of(self.study))

    @extend_schema(
        request=NewTestSerializer,
        responses={201: StaffTestSerializer},
        examples=example(people=[1, 2], size=20, pass_percent=80),
    )
    def post(self, request: Any, slug: str) -> Response:
        """Make a test. Change or remove it as a round, by its number."""
        data = self.given(NewTestSerializer)
        data["people"] = _people(self.study, data["people"])
        return self.reply(staff_tests.make_test(study=self.study, by=request.user, **data), 201)

"""The form with which a study is created and edited."""

import copy
import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.models.questions import Question
from cytoquorum.annotate.studies import limits
from cytoquorum.annotate.studies.questions import QuestionDraft, check_questions, lead_of
from cytoquorum.annotate.views.design.question_form import (
    OF_A_CHOICE,
    OF_A_NUMBER,
    QuestionForm,
    Words,
    as_draft,
    as_fields,
)
from cytoquorum.annotate.views.editing import EditForm, merge
from cytoquorum.annotate.views.forms import refusals_shown_on

SETTINGS = "title", "instructions", "when_unsure", "planned_votes", "alpha"


class PlanForm(forms.Form):
    planned_votes = forms.IntegerField(
        label="Votes planned for each image",
        help_text="Usually the number of observers.",
        **limits.PLANNED_VOTES,
    )
    alpha = forms.FloatField(
        label="Significance level (α)",
        help_text="How rarely guessing may reach a consensus on a label.",
        **limits.ALPHA,
    )


class Order(Words):
    def merge(self, seen: list[str], typed: list[str], stored: list[str]) -> tuple[list[str], bool]:
        """Both people's new questions are kept, and both people's removals."""
        typed = list(dict.fromkeys(typed)) or seen
        shared = [slot for slot in seen if slot in typed and slot in stored]
        moved = iter(merge(*([slot for slot in one if slot in shared] for one in (seen, typed, stored)))[0])
        order = [next(moved) if slot in shared else slot for slot in typed if slot in stored or slot not in seen]
        return order + [slot for slot in stored if slot not in seen and slot not in order], False


def _name(slot: str, field: str) -> str:
    return field if slot == "1" else f"{slot}-{field}"


class StudyForm(EditForm, PlanForm):
    """Each question has a slot, which its fields are named by: its number in the study, or `new1`, `new2` and so on."""

    order = Order(required=False)
    lead = forms.CharField(required=False)
    title = forms.CharField(**limits.TITLE)
    instructions = forms.CharField(
        help_text="Markdown works: **bold**, lists that start with “- ”, and [links](https://example.org).",
        required=False,
        **limits.INSTRUCTIONS,
        widget=forms.Textarea({"rows": 10}),
    )
    when_unsure = forms.CharField(
        label="What to do when unsure",
        help_text="If you don't say, some observers guess while others answer “no”, and they end up far apart.",
        required=False,
        **limits.WHEN_UNSURE,
        widget=forms.Textarea({"rows": 2}),
    )

    pattern = QuestionForm(prefix="SLOT")  # of a new question
    most_questions = limits.MOST_QUESTIONS

    def __init__(
        self,
        data: QueryDict | None,
        initial: dict[str, Any],
        questions: Sequence[QuestionDraft],
        numbers: Sequence[int],
    ) -> None:
        self.stored = dict(zip(map(str, numbers), questions, strict=True))
        slots, sent = list(self.stored), data.getlist("order") if data else []
        if len(sent) > limits.MOST_QUESTIONS or not all(re.fullmatch(r"(new)?\d{1,5}", slot) for slot in sent):
            raise InputError(f"A study has 1 to {limits.MOST_QUESTIONS} questions.")
        super().__init__(data, initial=initial | {"order": slots, "lead": slots[lead_of(questions)]})
        self.data = MultiValueDict(dict(data.lists())) if data else {}
        self.slots = list(dict.fromkeys(slots + sent))
        for slot in self.slots:
            values = as_fields(self.stored[slot], slots) if slot in slots else {}
            for field_name, field in QuestionForm.base_fields.items():
                name, value = _name(slot, field_name), values.get(field_name)
                self.fields[name], self.initial[name] = copy.deepcopy(field), value
                if sent and slot not in sent:  # removed here, or added by someone else: none of its fields was edited
                    self.data.setlist(name, value or [] if isinstance(field, Words) else [field.prepare_value(value)])  # type: ignore[attr-defined]

    def questions(self) -> list[tuple[str, dict[str, forms.BoundField]]]:
        fields = QuestionForm.base_fields
        return [(slot, {name: self[_name(slot, name)] for name in fields}) for slot in self["order"].value()]

    def changes(self) -> dict[str, Any]:
        changed = super().changes()
        found = {name: changed.pop(name) for name in SETTINGS if name in changed}
        return found | {"questions": self.drafts} if changed else found

    def full_clean(self) -> None:
        super().full_clean()
        if not self.is_bound:
            return
        order = self["order"].value()
        lead = self["lead"].value() if self["lead"].value() in order else next(iter(order), "")
        values = {slot: self._values(slot, slot in order, slot == lead) for slot in self.slots}
        for slot in self.slots:
            if slot not in order:
                self._note_lost_edits(slot)
        if self.errors:
            return
        ids = {slot: draft.id for slot, draft in self.stored.items()}
        self.drafts = [as_draft(values[slot], order, leads=slot == lead, id=ids.get(slot)) for slot in order]
        with refusals_shown_on(self):
            check_questions(self.drafts)

    def _note_lost_edits(self, slot: str) -> None:
        """Of a question that one person removed while the other edited it. Like any clash, it is an error once."""
        fields = {_name(slot, name) for name in QuestionForm.base_fields}
        if slot in self.stored and fields & self.edited_meanwhile:
            clash = f"changed “{self.stored[slot].text}”. Save again to remove it all the same."
        elif slot not in self.stored and fields & self.edited:
            clash = "removed a question that you changed. Add it again, or save again to do without it."
        else:
            return
        self.add_error(None, f"While you were editing, someone {clash}")

    def _values(self, slot: str, is_kept: bool, leads: bool) -> dict[str, Any]:
        """Of a question's fields that apply to it. The others are hidden, so their errors don't count."""
        values = {name: self.cleaned_data.get(_name(slot, name)) for name in QuestionForm.base_fields}
        is_number, was = values["kind"] == Question.Kind.NUMBER, self.stored.get(slot, QuestionDraft(""))
        for name in list(values) if not is_kept else OF_A_CHOICE if is_number else OF_A_NUMBER:
            self.errors.pop(_name(slot, name), None)
            del values[name]
        # An import may have stored a number with no range, or labels with no positive one.
        for end in ("minimum", "maximum"):
            may_lack = was.kind == Question.Kind.NUMBER and getattr(was, end) is None
            if values.get(end, 0) is None and not may_lack and _name(slot, end) not in self.errors:
                self.add_error(_name(slot, end), "Give a number.")
        labels, never_had_one = values.get("labels"), was.labels and not any(one.positive for one in was.labels)
        if leads and labels and not (never_had_one or any(one.positive for one in labels)):
            self.add_error(_name(slot, "labels"), "Choose which of the labels is the positive one.")
        return values

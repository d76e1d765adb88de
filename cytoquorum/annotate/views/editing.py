"""Forms that edit stored values. They save only what was changed, and show where two people's changes clash.

Such a form carries the values that it was shown with. When it comes back there are three versions of each value: as
it was seen, as it was typed, and as it is stored by now.
"""

import contextlib
import textwrap
from typing import Any

from django import forms
from django.core import signing
from django.utils.datastructures import MultiValueDict

from cytoquorum.analysis.errors import InputError


def merge(seen: Any, typed: Any, stored: Any) -> tuple[Any, bool]:
    """The value to go on with, and whether it would overwrite someone else's change."""
    return (stored, False) if typed == seen else (typed, stored not in (seen, typed))


class EditForm(forms.Form):
    """Its `initial` is what is stored now. Its template must show the hidden field `seen`.

    After validation it holds the stored values with the user's changes on top. A clash is an error, once: the form that
    is shown next has seen the other person's value. A field with several parts may have a `merge` of its own.
    """

    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def changes(self) -> dict[str, Any]:
        """The cleaned values that differ from those stored."""
        return {name: value for name, value in self.cleaned_data.items() if name in self._changed}

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name == "seen":
            return signing.dumps(self._stored(), salt=__name__, compress=True)
        return super().get_initial_for_field(field, field_name)

    def full_clean(self) -> None:
        clashes = self._merge() if self.is_bound else {}
        super().full_clean()
        if self.is_bound:
            self.cleaned_data.pop("seen", None)
        for name, theirs in clashes.items():
            text = f"While you were editing, someone changed this to {theirs}. Save again to replace that with yours."
            self.add_error(name, text)

    def _stored(self) -> dict[str, Any]:
        fields = {name: field for name, field in self.fields.items() if name != "seen"}
        return {name: _comparable(field, self.get_initial_for_field(field, name)) for name, field in fields.items()}

    def _merge(self) -> dict[str, str]:
        stored, data = self._stored(), MultiValueDict[str, Any]()
        try:
            seen = signing.loads(self["seen"].data, salt=__name__) if self["seen"].data else {}
        except signing.BadSignature:
            raise InputError("This page is out of date. Load it again.") from None
        data.update(self.data)
        self._changed, clashes = set(), {}
        self.edited: set[str] = set()  # the fields that the user changed
        self.edited_meanwhile: set[str] = set()  # and those that someone else did
        for name, theirs in stored.items():
            field, key = self.fields[name], self.add_prefix(name)
            versions = seen.get(name, theirs), _comparable(field, self[name].data), theirs
            for edits, version in zip((self.edited, self.edited_meanwhile), versions[1:], strict=True):
                if version != versions[0]:
                    edits.add(name)
            value, clash = getattr(field, "merge", merge)(*versions)
            data.setlist(key, value if isinstance(field, forms.MultipleChoiceField) else [value])
            if value == theirs:  # an import may have stored what can't be typed
                field.validators = []
            else:
                self._changed.add(name)
            if clash:
                clashes[name] = _worded(field, theirs)
        data[self.add_prefix("seen")] = self["seen"].initial
        self.data = data
        return clashes


class Ticks(forms.MultipleChoiceField):
    """Each box is a value of its own, so two people's ticks never clash."""

    widget = forms.CheckboxSelectMultiple

    def merge(self, seen: list[str], typed: list[str], stored: list[str]) -> tuple[list[str], bool]:
        boxes = [value for value, _ in self.choices]  # type: ignore[union-attr,misc]
        return [box for box in boxes if merge(box in seen, box in typed, box in stored)[0]], False


def _comparable(field: forms.Field, value: Any) -> Any:
    """So that "5" is 5, and a browser's CR LF is no edit."""
    with contextlib.suppress(forms.ValidationError):
        value = field.to_python(value)
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def _worded(field: forms.Field, value: Any) -> str:
    if isinstance(value, bool):
        return "ticked" if value else "not ticked"
    if value in field.empty_values:
        return "nothing"
    choices = {str(choice): text for choice, text in getattr(field, "choices", [])}
    text = field.describe(value) if hasattr(field, "describe") else choices.get(str(value), value)
    return f"“{textwrap.shorten(str(text), 2000, placeholder='…')}”"

"""A study's pixel classes, and each painter's choice of method."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from django.db.models import F

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.pixels.measuring import Ratio
from cytoquorum.analysis.pixels.settings import Settings
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.paintings import Painter, PixelClass
from cytoquorum.annotate.models.studies import Study

MOST_CLASSES = 9  # one for each digit key
# Okabe and Ito's palette, and one more.
COLOURS = ["#f0e442", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#999999", "#882255"]


@dataclass(frozen=True)
class ClassDraft:
    number: int
    name: str
    colour: str
    role: str = ""


def _preset(*classes: tuple[str, str]) -> list[ClassDraft]:
    return [ClassDraft(row + 1, name, COLOURS[row], role) for row, (name, role) in enumerate(classes)]


PRESETS = {
    "Ki-67": _preset(("Background", ""), ("Negative nuclei", "negative"), ("Positive nuclei", "positive")),
    "H&E": _preset(("Background", ""), ("Nuclei", "counted"), ("Other tissue", "")),
    "Fluorescence": _preset(("Background", ""), ("Objects", "counted")),
}


def set_classes(*, study: Study, by: User | None, drafts: Sequence[ClassDraft]) -> None:
    """Make these the study's classes. One that is left out is deleted, unless it has strokes."""
    if len(drafts) < 2:
        raise InputError("Name at least two classes, such as the objects and their background.")
    if len({draft.name.casefold() for draft in drafts}) < len(drafts):
        raise InputError("Two classes have the same name.")
    if len({draft.role for draft in drafts} & {PixelClass.Role.POSITIVE, PixelClass.Role.NEGATIVE}) == 1:
        raise InputError("An index needs a positive and a negative class. Choose both, or neither.")
    with writing():
        dropped = study.pixel_classes.exclude(number__in=[draft.number for draft in drafts])
        if painted := dropped.filter(strokes__isnull=False).first():
            raise InputError(f"{painted.name} has strokes. Delete them first, with the button beside it.")
        dropped.delete()
        for draft in drafts:
            study.pixel_classes.update_or_create(number=draft.number, defaults=asdict(draft))
        study.painters.update(revision=F("revision") + 1)
        log(study, by, Action.SET_PIXEL_CLASSES, classes=[draft.name for draft in drafts])


def ratio_of(classes: Sequence[PixelClass]) -> Ratio | None:
    part, rest = (tuple(one.number for one in classes if one.role == role) for role in ("positive", "negative"))
    return Ratio(part, rest) if part and rest else None


def counted(classes: Sequence[PixelClass]) -> list[int]:
    return [one.number for one in classes if one.role]


def painter_for(study: Study, user: User) -> Painter:
    if painter := study.painters.filter(user=user).first():
        return painter
    with writing():
        return study.painters.get_or_create(user=user, defaults={"name": user.name})[0]


def choose_method(*, painter: Painter, settings: Settings, unguided: bool, diameter: float | None) -> None:
    with writing():
        Painter.objects.filter(pk=painter.pk).update(
            settings=asdict(settings), unguided=unguided, diameter=diameter, revision=F("revision") + 1
        )

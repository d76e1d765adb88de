"""A coordinator's sidebar and tabs, in the order of the work, and the part of the manual that explains each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from django.urls import reverse

from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.paintings import Stroke
from cytoquorum.annotate.models.results import Truth
from cytoquorum.annotate.models.rounds import Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.results.selection import item_columns


@dataclass(frozen=True)
class Tab:
    title: str
    route: str  # the name of its address, and after a space the address's argument, if it has one
    help: str  # a page of the manual, and a heading in it
    # Whether it has something to show or to do. A coordinator who observes sees the tabs, so this can't ask what the
    # votes say.
    is_useful: Callable[[Study], bool] = lambda study: True
    parts: "tuple[Tab, ...]" = ()  # the pages among which one chooses within it

    @property
    def argument(self) -> str:
        return self.route.partition(" ")[2]

    def url(self, slug: str) -> str:
        name, *arguments = self.route.split()
        return reverse(name, args=[slug, *arguments])


def _has_items(study: Study) -> bool:
    return study.items.exists()


def _has_images(study: Study) -> bool:
    return bool(study.display)


def _has_votes(study: Study) -> bool:
    return study.votes.exists()


def _has_votes_on_labels(study: Study) -> bool:
    return _has_votes(study) and study.labels.exists()


def _may_read_again(study: Study) -> bool:
    return _has_votes(study) or Round.with_tests.filter(study=study).count() > 1


def _may_test(study: Study) -> bool:
    return _has_images(study) and (_may_read_again(study) or Truth.objects.filter(study=study).exists())


def _has_cohorts(study: Study) -> bool:
    experts = study.observers.filter(experience=Observer.Experience.EXPERT)
    return _has_votes(study) and (len(members.cohorts(study)) > 1 or experts.exists())


def _has_rounds(study: Study) -> bool:
    return study.rounds.count() > 1


def _has_columns(study: Study) -> bool:
    return _has_votes(study) and bool(item_columns(study))


def _has_groups(study: Study) -> bool:
    return _has_votes(study) and study.items.exclude(group="").exists()


def _has_model_or_samples(study: Study) -> bool:
    return _has_model(study) or study.pinned.exists() or study.applications.exists()


def _has_model(study: Study) -> bool:
    return study.trainings.exists()


def _has_pixel_classes(study: Study) -> bool:
    return study.pixel_classes.exists()


def _has_strokes(study: Study) -> bool:
    """Whether someone has painted, or uses a method that needs no strokes."""
    painted = Stroke.objects.filter(painting__painter__study=study).exists()
    return painted or study.painters.filter(unguided=True).exists()


def _has_two_painters(study: Study) -> bool:
    return study.painters.filter(paintings__strokes__isnull=False).distinct().count() > 1


RESULTS, MODELS, PIXELS = "guide#results", "guide#models", "guide#pixel-classifier"
CHECKS = "guide#practice-and-hidden-checks"


def _result(title: str, page: str, is_useful: Callable[[Study], bool] = _has_votes, *parts: Tab) -> Tab:
    return Tab(title, f"dashboard-tab {page}", RESULTS, is_useful, parts)


OBSERVERS = _result("Agreement and bias", "observers"), _result("Checks and self-agreement", "checks")
CONSENSUS = _result("Consensus", "consensus"), _result("Best estimate", "estimate"), _result("More votes?", "planner")
COMPARISONS = (
    _result("Rounds", "rounds", _has_rounds),
    _result("Cohorts", "cohorts", _has_cohorts),
    _result("Counts for each {study.group_word}", "groups", _has_groups),
    _result("Kinds of image", "by", _has_columns),
    _result("Against a truth", "truth", _has_items),
)

SIDEBAR = {
    "Overview": [Tab("Progress", "study", "guide#overview"), Tab("Log", "log", "guide#overview")],
    "Design": [
        Tab("Question and plan", "settings", "guide#design"),
        Tab("Examples", "instructions", "guide#design"),
        Tab("How many?", "size", "methods#planning-a-studys-size"),
        Tab("Rule and workload", "crowd", "guide#final-labels"),
        Tab("Practice", "practice", CHECKS, lambda study: _has_images(study) and study.labels.exists()),
        Tab("Hidden checks", "checks", CHECKS, _has_images),
        Tab("Rounds", "rounds", "rounds#reading-images-again", _may_read_again),
    ],
    "Images": [
        Tab("Images", "images", "guide#images"),
        Tab("Microscope fields", "fields", "guide#cutting-microscope-fields"),
        Tab("Channels and display", "channels", "guide#channels-and-display", _has_images),
    ],
    "People": [
        Tab("People", "people", "guide#people"),
        Tab("Staff tests", "staff-tests", "rounds#testing-staff", _may_test),
        Tab("Volunteers", "public-page", "guide#people"),
    ],
    "Results": [
        Tab("Summary", "dashboard", RESULTS),
        _result("Agreement", "agreement"),
        _result("Observers", "observers", _has_votes, *OBSERVERS),
        _result("Consensus", "consensus", _has_votes, *CONSENSUS),
        _result("Comparisons", "comparisons", _has_items, *COMPARISONS),
    ],
    "Review": [
        Tab("Gallery", "gallery", "guide#review"),
        Tab("Adjudication", "adjudication", "guide#adjudication", _has_votes_on_labels),
        Tab("Grid", "piles", "guide#the-grid", _has_model),
    ],
    "Models": [
        Tab("Scores", "models", MODELS),
        Tab("Samples", "samples", "guide#counting-a-patients-cells", _has_model_or_samples),
        Tab("Follow-up study", "follow-up", MODELS, _has_votes_on_labels),
        Tab("Experiments", "experiments", MODELS, _has_model),
    ],
    "Pixel classifier": [
        Tab("Paint", "painter", PIXELS),
        Tab("Classes", "painter-settings", PIXELS, _has_pixel_classes),
        Tab("Results", "painter-batch", PIXELS, _has_strokes),
        Tab("Make cutouts", "painter-cutouts", PIXELS, _has_strokes),
        Tab("Agreement", "painter-agreement", PIXELS, _has_two_painters),
        Tab("Experiments", "painter-experiments", PIXELS, _has_strokes),
    ],
    "Import and export": [
        Tab("Export", "exports", "guide#publishing"),
        Tab("Import votes", "vote-imports", "guide#using-votes-that-you-already-have"),
    ],
}


@lru_cache(maxsize=256)  # every tag of a page asks, and so does each poll
def place(slug: str, path: str) -> tuple[str, Tab]:
    """The entry of the sidebar and the tab that a page belongs under: the one with most of its address."""
    pages = [(page.url(slug), entry, tab) for entry in SIDEBAR for tab in SIDEBAR[entry] for page in (tab, *tab.parts)]
    above = [page for page in pages if path.startswith(page[0])]
    return max(above, key=lambda page: len(page[0]), default=("", "Overview", SIDEBAR["Overview"][0]))[1:]

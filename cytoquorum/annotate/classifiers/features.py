"""A study's training data. Each cutout is measured once, and its features are kept. Only workers import this."""

import contextlib
import io
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.features import FEATURES_VERSION, SAMPLE, Recipe, paper_recipe
from cytoquorum.analysis.cutouts.measuring import Cutout, Measured, choose_recipe, measure
from cytoquorum.analysis.cutouts.study import Panel, TrainingData, gather
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import Display
from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.classifiers import files
from cytoquorum.annotate.classifiers.sample_files import stored_file
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.count import Count, count_study
from cytoquorum.annotate.labelling.doubtful_first import random_share
from cytoquorum.annotate.models.classifiers import Retraining
from cytoquorum.annotate.models.studies import Study

# The paper's forest takes about a minute to cross-validate on this many, and holds up experiments meanwhile.
MOST_PAPER_ITEMS = 1500
SAVED_EVERY = 20_000  # cutouts, so that a stopped job does not start from nothing
COLUMNS = ("id", "name", "file", "pixel_size_um", "group")
NO_LABELS = "Models learn to choose a label, and this study's leading question asks for a number."
NO_IMAGES = "Models learn from images, and this study has none yet."


class StoredCutout(NamedTuple):
    id: int
    name: str
    file: str  # named by its contents
    pixel_size_um: float | None
    group: str

    @property
    def key(self) -> str:
        return files.digest(self.file, self.pixel_size_um)[:24]

    def opened(self) -> Cutout:
        return Cutout(stored_file(self.name, self.file), self.pixel_size_um)


def cutouts_of(study: Study) -> dict[int, StoredCutout]:
    """The items that have an image, by id."""
    rows = study.items.exclude(file="").values_list(*COLUMNS)
    return {row[0]: StoredCutout(*row) for row in rows.iterator()}


class Material:
    """What a study offers to learn from just now. Raises InputError, naming what is missing, if that is too little."""

    def __init__(self, study: Study) -> None:
        self.cutouts = cutouts_of(study)
        if not self.cutouts:
            raise InputError(NO_IMAGES)
        self.count: Count = count_study(study)
        self.study = self.count.votes.study
        if self.count.votes.question.is_number:
            raise InputError(NO_LABELS)
        self.item_ids: list[int] = self.count.item_ids.tolist()
        self.panel = Panel.of(
            self.count.table,
            self.count.consensus,
            self.count.final_labels,
            alpha=self.study.alpha,
            groups=self.count.groups,
            group_word=self.study.group_word,
            positive=next((label.name for label in self.count.votes.labels if label.positive), None),
            planned=self.count.votes.planned,
        )
        if (by_chance := random_share(self.study)) is not None:
            self.panel = replace(self.panel, fair=np.isin(self.item_ids, list(by_chance)))
        if self.panel.missing:
            raise InputError(self.panel.missing)

    def digest(self, *settings: object) -> str:
        """Equal for as long as training would give the same result."""
        table, panel = self.count.table, self.panel
        voted = np.flatnonzero(panel.tallies().any(axis=1))
        cutouts = [self.cutouts.get(self.item_ids[item]) for item in voted.tolist()]
        names = table.labels, table.observers, panel.positive, panel.fair is None, panel.set_name, panel.any_provisional
        columns: list[NDArray] = [panel.agreed, panel.final.source, *panel.other_sets.values()]
        labels = [column[voted] for column in columns]
        rule = str(panel.final.rule)
        return files.digest(cutouts, panel.tallies()[voted], *labels, names, rule, FEATURES_VERSION, settings)

    def training_data(self, features: str, progress: Progress) -> TrainingData:
        recipe = _default_recipe(self.study)
        if features == "paper":
            recipe = paper_recipe(recipe.channels, Display.from_json(self.study.display))

        def rows_of(places: NDArray[np.int64]) -> Measured:
            return measure_cached(self.study, recipe, [self.cutouts[self.item_ids[p]] for p in places], progress)

        pictured = np.isin(self.item_ids, list(self.cutouts))
        return gather(self.panel, recipe, rows_of, among=pictured, most_paper_items=MOST_PAPER_ITEMS)


def _default_recipe(study: Study) -> Recipe:
    rows = study.items.exclude(file="").order_by("digest", "id").values_list(*COLUMNS)[: SAMPLE - 1]
    sample = [StoredCutout(*row) for row in rows]
    chosen_from = files.digest([cutout.key for cutout in sample], FEATURES_VERSION)
    state = Retraining.objects.filter(study=study)
    stored = state.values_list("recipe", flat=True).first() or {}
    if stored.get("chosen_from") == chosen_from:
        return Recipe.from_json(stored)
    recipe = choose_recipe([cutout.opened() for cutout in sample], "default")
    with writing():
        state.update(recipe=asdict(recipe) | {"chosen_from": chosen_from})
    return recipe


def measure_cached(study: Study, recipe: Recipe, cutouts: Sequence[StoredCutout], progress: Progress) -> Measured:
    name, recipe_digest = f"{study.folder}/models/{recipe.name}-features.npz", files.digest(asdict(recipe))
    known = _load(name, recipe_digest)
    keys = [cutout.key for cutout in cutouts]
    if recipe.name == "paper":  # its rows are large, and only a sample is ever needed
        known = {key: known[key] for key in keys if key in known}
    new = [place for place, key in enumerate(keys) if key not in known]
    failed: dict[int, str] = {}
    for start in range(0, len(new), SAVED_EVERY):
        places = new[start : start + SAVED_EVERY]
        measured = measure(
            recipe,
            [cutouts[place].opened() for place in places],
            progress=lambda step, done, _, start=start: progress(step, start + done, len(new)),  # type: ignore[misc]
        )
        failed |= {places[number]: why for number, why in measured.failed.items()}
        for number in np.flatnonzero(measured.usable):
            known[keys[places[number]]] = measured.rows[number], measured.unscaled[number]
        _save(name, recipe_digest, known)

    rows, unscaled = np.zeros((len(keys), len(recipe.feature_names)), np.float32), np.zeros(len(keys), bool)
    for place, key in enumerate(keys):
        if key in known:
            rows[place], unscaled[place] = known[key]
    return Measured(recipe, rows, unscaled, failed)


def _load(name: str, recipe_digest: str) -> dict[str, tuple[NDArray, bool]]:
    # A cache that is absent, or was cut short by a crash, is made again.
    with contextlib.suppress(FileNotFoundError, zipfile.BadZipFile), default_storage.open(name) as file:
        stored = np.lib.npyio.NpzFile(file)
        if stored["recipe"] == recipe_digest:
            return dict(zip(stored["keys"].tolist(), zip(stored["rows"], stored["unscaled"], strict=True), strict=True))
    return {}


def _save(name: str, recipe_digest: str, known: dict[str, tuple[NDArray, bool]]) -> None:
    content = io.BytesIO()
    rows, unscaled = [row for row, _ in known.values()], [flag for _, flag in known.values()]
    np.savez(content, recipe=recipe_digest, keys=list(known), rows=rows, unscaled=unscaled)
    default_storage.write(name, content.getvalue())

"""From a pinned model to each patient's count, the grid, and a large picture's tiles."""

import csv
import json
import math
import re
from typing import Any

import numpy as np

from benchmarks.interfaces.bench import API, PAGE, Bench
from benchmarks.interfaces.client import Client, wait_for
from benchmarks.interfaces.inputs import Inputs, zipped
from cytoquorum.analysis.imaging.display import png_bytes

TITLE = "A sample of 100 cutouts, and a picture of a megapixel"
CUTOUTS, SIDE, DRAWN = 100, 1024, 500
TRAINING_SCALE = 0.25  # at every size, since training is not the subject
PIN, ADD, COUNT = "Pin a model", "Add the sample", "Get the reviewed counts"
COUNTING = """
import csv, numpy as np
from cytoquorum.analysis.cutouts.samples import Sample
rows, labels = list(csv.DictReader(open("predictions.csv"))), ["yes", "no"]
guesses = np.array([labels.index(row["best_guess"]) for row in rows])
doubts = np.array([int(not row["label"]) for row in rows])
sample = Sample(labels, [row["item"] for row in rows], [""] * len(rows), guesses, doubts)
sample.count(dict.fromkeys(sample.to_review, "no"))
"""


def measure(bench: Bench) -> None:
    cutouts = bench.inputs.cutouts("sample", CUTOUTS)
    archive, known = zipped(cutouts.iterdir()), Inputs(bench.folder / "known", TRAINING_SCALE, bench.inputs.seed + 100)
    bench.run("import", "study", "--images", known.images, "--labels", "yes,no", "--votes", known.votes)
    with bench.site("study", queues=()) as client:
        wait_for(lambda: client.listing("models/"))
        bench.wait_for_workers()
        with bench.timing(PIN, PAGE):
            client.post("models/apply/pin/", name="By page", model="svm")
        with bench.timing(PIN, API):
            pinned = client.api("POST", "pinned/", json={"name": "By API", "model": "rf"}).json()["id"]
        (bench.folder / "model.cytomodel").write_bytes(client.api("GET", f"pinned/{pinned}/").content)

        options = {"pinned": pinned, "holds": "cutouts", "size": DRAWN}
        with bench.timing(ADD, API):
            client.send("samples/", "sample.zip", archive, **options)
        with bench.timing(ADD, PAGE):
            job = client.submit("models/apply/", upload=client.drop("sample.zip", archive), **options)
            page = client.get(sample := f"models/apply/{job['result']['application']}/").text
        grid = re.findall(r"/review/study/\d+/", page)[0]
        _review(bench, client, grid, "of the sample")
        with bench.timing(COUNT, PAGE):
            client.pictures(client.get(f"{grid}counts/").text)
            client.get(f"{sample}reviewed-counts.csv")
        with bench.timing(COUNT, API):
            assert client.listing(f"samples/{job['result']['application']}/")[0]["counts"]

        client.submit("images/", upload=client.drop("sample.zip", archive))
        bench.wait_for_workers()
        grid = re.findall(r"/review/study/\d+/", client.get("models/grid/").text)[0]
        with bench.timing("Sort as many unlabelled images for the grid", PAGE):
            client.get(grid)
            bench.wait_for_workers()
        _review(bench, client, grid, "of those", most=5)
        _tiles(bench, client)
    _by_command(bench, "model.cytomodel", cutouts, "--out", "predictions.csv")


def _review(bench: Bench, client: Client, grid: str, which: str, most: float = math.inf) -> None:
    def act(action: str, **form: Any) -> list[Any]:
        return client.post(f"{grid}answer/", action=action, **form).json()["pages"]

    with bench.timing(f"Deal the first three pages {which}", PAGE):
        pages, accepted = act("look"), 0
    with bench.timing(f"Accept a page {which}, and get another", PAGE, repeats=lambda: accepted):
        while pages and accepted < most:
            page, *pages = pages
            answers = json.dumps({tile["id"]: tile["answer"] for tile in page["tiles"]})
            pages += act("accept", token=page["token"], answers=answers, have=[one["token"] for one in pages])
            accepted += 1


def _by_command(bench: Bench, *arguments: object) -> None:
    bench.command(ADD, "predict", *arguments)
    with (bench.folder / "predictions.csv").open() as file:
        answers = [f"{row['item']},{row['best_guess']}" for row in csv.DictReader(file) if row["review"]]
    (bench.folder / "answers.csv").write_text("\n".join(["item,label", *answers]))
    bench.command(COUNT, "predict", *arguments, "--reviewed", "answers.csv", "--counts", "counts.csv")
    bench.script(COUNT, COUNTING)


def _tiles(bench: Bench, client: Client) -> None:
    side, rng = round(SIDE * bench.inputs.scale**0.5), np.random.default_rng(bench.inputs.seed)
    blocks = rng.integers(0, 240, (side // 8, side // 8, 3), dtype=np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    picture = png_bytes(blocks + rng.integers(0, 8, blocks.shape, dtype=np.uint8))
    client.create_study("large")
    client.send("items/", "large.png", picture)
    observer = client.observer(client.api("POST", "observers/", json={"name": "Reader"}).json()["link"])
    with bench.timing("Show the picture to an observer", PAGE):
        shown = observer.post("/observe/large/answer/", action="look").json()["turns"][0]["picture"]
        observer.get(shown["src"])
    tiles = shown["tiles"]
    across = math.ceil(shown["width"] / tiles["side"])
    with bench.timing("A tile of it at full size", PAGE, repeats=across**2):
        for column, row in np.ndindex(across, across):
            observer.get(f"{tiles['url']}{tiles['last_level']}/{column}/{row}")
    with bench.timing("Show the picture to an observer", API):
        observer.get("/api/observe/large/turns/")

"""The site on a small machine: its memory, whether a long job holds up a short one, and its longest waits.

python -m benchmarks.footprint [memory] [fairness] [report] [training] [--before CHECKOUT]

It needs Linux, which alone reports PSS.
"""

import contextlib
import io
import secrets
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.interfaces.bench import PAGE, Bench
from benchmarks.interfaces.client import Client, wait_for
from benchmarks.interfaces.fields import add_fields
from benchmarks.interfaces.inputs import Inputs, zipped
from benchmarks.versions import run_parts
from cytoquorum.analysis.imaging.simulation import simulate_fields
from cytoquorum.analysis.imaging.writing import tiff_bytes

REST_SECONDS = 120
MANY_FIELDS, THEIR_SIDE, THEIR_NUCLEI = 2000, 256, 12
LONGEST_WAIT = 60  # seconds, for the upload beside them


def tree() -> list[tuple[float, float]]:
    """Each process's PSS and RSS in MiB. Other Pythons on the machine lower the PSS, by sharing libraries."""
    sizes = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            memory = process.memory_full_info()
            sizes.append((memory.pss / 2**20, memory.rss / 2**20))
    return sizes


def total(sizes: list[tuple[float, float]]) -> float:
    return sum(pss for pss, _ in sizes)


def show(what: str, sizes: list[tuple[float, float]]) -> None:
    each = ", ".join(f"{pss:.0f} ({rss:.0f})" for pss, rss in sizes if rss)
    print(f"{what}: {total(sizes):.0f} MiB. PSS (and RSS) by process: {each}", flush=True)


@contextlib.contextmanager
def peak(what: str) -> Iterator[None]:
    samples, ended = [tree()], threading.Event()

    def sample() -> None:
        while not ended.wait(0.2):
            samples.append(tree())

    threading.Thread(target=sample, daemon=True).start()
    yield
    ended.set()
    show(f"Peak, {what}", max(samples, key=total))


def memory(bench: Bench) -> None:
    """One feature after another with no pause, so that the workers of each are still there for the next."""
    inputs = bench.inputs
    images, votes, fields = zipped(inputs.images.iterdir()), inputs.votes.read_bytes(), zipped(inputs.fields.iterdir())
    with bench.site(queues=()) as client:
        time.sleep(10)
        show("Idle", tree())
        client.create_study("study")
        with peak("images, votes and the dashboard"):
            client.submit("images/", upload=client.drop("images.zip", images))
            client.send("votes/", "votes.csv", votes)
            client.results("dashboard/")
            client.pictures(client.results("gallery/"))
        with peak("the report, an export and training"):
            client.submit("dashboard/report/")
            client.finish(client.api("POST", "exports/", json={}))
            wait_for(lambda: client.listing("models/"))
        with peak("an experiment while predicting"):
            options = {"features": "default", "repetitions": 2, "seed": 0}
            experiment = client.post("models/experiments/", experiment="label-noise", **options)
            client.send("predictions/", "new.zip", zipped(inputs.new_images.iterdir()), model="rf")
            client.finish(experiment)
        with peak("fields"):
            client.create_study("fields")
            first = add_fields(client, fields)
            wait_for(lambda: client.post(f"fields/{first}/preview/").json().get("found"))
            client.submit("fields/cut/")
        with peak("the painter"):
            _paint(client, f"painter/{first}/1/state/", inputs.strokes)
            client.submit("painter/results/", suffix=".png")
            client.submit("painter/experiments/", run="methods")
        time.sleep(REST_SECONDS)
        show(f"{REST_SECONDS} s later", tree())


def _paint(client: Client, state: str, strokes: list[dict]) -> None:
    client.post("painter/start/", preset="Fluorescence")
    for start in range(0, len(strokes), 4):
        client.call("POST", state, json=[{"add": stroke} for stroke in strokes[start : start + 4]])
        wait_for(lambda: not client.get(state).json()["working"])


def _many_fields(seed: int) -> bytes:
    """A ZIP of shifted copies of one small field, no two of them alike."""
    [field] = simulate_fields(1, seed=seed, objects=THEIR_NUCLEI, height=THEIR_SIDE, width=THEIR_SIDE)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number in range(MANY_FIELDS):
            pixels = np.roll(field.image.pixels, divmod(number, THEIR_SIDE), axis=(0, 1))
            archive.writestr(f"slide{number:04}.tif", tiff_bytes(replace(field.image, pixels=pixels)))
    return buffer.getvalue()


def fairness(bench: Bench) -> None:
    three = zipped(sorted(bench.inputs.new_images.iterdir())[:3])
    with bench.site(queues=()) as client:

        def state(study: str, job: object) -> str:
            return client.get(f"/api/studies/{study}/jobs/{job}/").json()["state"]

        client.create_study("large")
        add_fields(client, _many_fields(bench.inputs.seed))
        cutting = client.job_of(client.post("fields/cut/"))
        wait_for(lambda: state("large", cutting) == "running")
        client.create_study("small")
        started = time.perf_counter()
        upload = client.job_of(client.api("POST", "items/", files={"files": ("three.zip", three)}))
        while (waits := state("small", upload) == "waiting") and time.perf_counter() - started < LONGEST_WAIT:
            time.sleep(0.05)
        outcome = f"{'still wait' if waits else 'start'} after {time.perf_counter() - started:.1f} s"
        print(f"3 images {outcome}; another study's cutting of {MANY_FIELDS:,} fields is {state('large', cutting)}")
        client.post(f"/studies/large/jobs/{cutting}/cancel/")


def report(bench: Bench) -> None:
    """Of 600 cutouts. Each is the first of its site, and then made again after a change, by the same worker."""
    makers = {
        "The report": lambda client: client.submit("dashboard/report/"),
        "A small export": lambda client: client.submit("export/", set="all"),
    }
    for what, make in makers.items():
        with tempfile.TemporaryDirectory() as folder:
            own = Bench(Path(folder), bench.inputs)
            own.run("import", "study", "--images", own.inputs.images, "--votes", own.inputs.votes)
            with own.site("study") as client:
                for observer, when in zip(client.listing("observers/"), ["first", "again"], strict=False):
                    client.api("PATCH", f"observers/{observer['id']}/", json={"left_out_reason": "A change"})
                    with own.timing(f"{what}, {when}", PAGE):
                        make(client)


def training(bench: Bench) -> None:
    inputs = bench.inputs
    bench.run("import", "study", "--images", inputs.images, "--labels", "yes,no")
    new = zipped(inputs.new_images.iterdir())
    with bench.site("study", queues=()) as client:
        client.send("votes/", "votes.csv", inputs.votes.read_bytes())
        with peak("training"), bench.timing("Training on 6,000 cutouts", PAGE):
            wait_for(lambda: client.listing("models/"))
        bench.wait_for_workers()
        form: dict[str, object] = {"model": "rf"}
        if "/pin/" in client.get("models/apply/").text:  # 0.1.0 applies the latest model
            client.post("models/apply/pin/", name="First", model="rf")
            form = {"pinned": client.listing("pinned/")[0]["id"], "holds": "cutouts", "size": 500}
        with peak("predicting"), bench.timing("Predicting 3,000 cutouts", PAGE):
            job = client.submit("models/apply/", upload=client.drop("new.zip", new), **form)
            client.get(f"models/apply/{job['result']['application']}/predictions.csv")


def main() -> None:
    with tempfile.TemporaryDirectory() as inputs:
        usual, large = (Inputs(Path(inputs, str(scale)), scale, secrets.randbelow(10**6)) for scale in (1, 10))

        def on_a_new_site(part: Callable[[Bench], None]) -> None:
            with tempfile.TemporaryDirectory() as folder:
                part(Bench(Path(folder), large if part is training else usual))

        run_parts(__doc__, memory, fairness, report, training, call=on_a_new_site)


if __name__ == "__main__":
    main()

"""The main job through each interface that users call, at the usual size and at ten times that.

    python -m benchmarks.interfaces

The inputs are simulated afresh: cutouts of noise, and votes by 11 observers.
"""

import argparse
import io
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import requests

from benchmarks.site import serving
from cytoquorum.analysis.imaging.display import png_bytes

PART = 8 * 2**20
ZIP_FILES = 2000  # keeps a request to the API under its limit


def write_inputs(folder: Path, items: int) -> None:
    rng = np.random.default_rng(items)
    (folder / "images").mkdir()
    for number in range(items):
        pixels = rng.integers(0, 16, (100, 100, 3), dtype=np.uint8) * 6
        (folder / "images" / f"{number}.png").write_bytes(png_bytes(pixels))
    yes = rng.random((items, 11)) < rng.beta(0.2, 0.2, (items, 1))
    rows = (f"{item}.png,observer {seat},{'yes' if vote else 'no'}\n" for (item, seat), vote in np.ndenumerate(yes))
    (folder / "votes.csv").write_text("item,observer,label\n" + "".join(rows))


def zipped(files: list[Path]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return buffer.getvalue()


class Client:
    """The calls that the pages make, and the API's."""

    def __init__(self, site: str, link: str) -> None:
        self.site, self.session = site, requests.Session()
        self.session.get(link)
        self.post(link.removeprefix(site), data={"name": "C", "username": "c", "password": uuid.uuid4().hex})

    def get(self, path: str) -> requests.Response:
        reply = self.session.get(self.site + path)
        reply.raise_for_status()
        return reply

    def post(self, path: str, **options: Any) -> requests.Response:
        headers = {"X-CSRFToken": self.session.cookies["csrftoken"]}
        reply = self.session.post(self.site + path, headers=headers, **options)
        reply.raise_for_status()
        return reply

    def finish(self, slug: str, reply: requests.Response) -> Any:
        """Wait for the job that a page or the API has started."""
        job = re.search(r"jobs/(\d+)", reply.url)
        path = f"/api/studies/{slug}/jobs/{job[1] if job else reply.json()['id']}/"
        while (state := self.get(path).json())["state"] in ("waiting", "running"):
            time.sleep(0.05)
        assert state["state"] == "done", state
        return state["result"]

    def drop(self, slug: str, name: str, data: bytes) -> str:
        upload = str(uuid.uuid4())
        for number, start in enumerate(range(0, len(data), PART)):
            part = data[start : start + PART]
            pieces = {"pieces": json.dumps([[0, name, len(part)]])}
            self.post(f"/studies/{slug}/uploads/{upload}/{number}/", data=pieces, files={"data": part})
        return upload

    def until(self, path: str, text: str) -> None:
        while text not in self.get(path).text:
            time.sleep(0.05)


def measure(items: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as probe:
        folder, port = Path(name), probe.getsockname()[1]
        probe.close()
        write_inputs(folder, items)
        environment = {**os.environ, "CYTOQUORUM_HOME": str(folder / "home")}
        times = {}

        def timed(what: str, work: Callable[[], Any]) -> None:
            started = time.perf_counter()
            work()
            times[what] = time.perf_counter() - started

        def run(*arguments: str) -> None:
            subprocess.run([sys.executable, *arguments], env=environment, cwd=folder, check=True, capture_output=True)

        def command(what: str, line: str) -> None:
            timed(f"{what}, command", lambda: run("-m", "cytoquorum", *line.split()))

        command("Add the images", "import command --images images --labels yes,no")
        command("Import the votes", "import command --votes votes.csv")
        command("Analyse", "analyze votes.csv --json")
        call = "from cytoquorum.analysis.results import analyze_votes as a; a('votes.csv').summary()"
        timed("Analyse, Python", lambda: run("-c", call))
        command("Export the ZIP", "export command --out all.zip")
        command("Export consensus.csv", "export command --out consensus.csv")
        command("Back up", "backup backup.zip")

        # A site of its own, and votes last, so that no model trains meanwhile.
        environment["CYTOQUORUM_HOME"] = str(folder / "served")
        with serving(environment, port) as server:
            assert server.stdout
            link = next(found[0] for line in server.stdout if (found := re.search(rb"http\S+/link/\S+", line)))
            _through_the_site(Client(f"http://127.0.0.1:{port}", link.decode()), folder, timed)
    return times


def _through_the_site(client: Client, folder: Path, timed: Callable[[str, Callable[[], Any]], None]) -> None:
    files, votes = sorted((folder / "images").iterdir()), (folder / "votes.csv").read_bytes()
    whole, parts = zipped(files), [zipped(files[n : n + ZIP_FILES]) for n in range(0, len(files), ZIP_FILES)]
    for slug in ("page", "api"):
        client.post("/api/studies/", json={"title": slug, "labels": [{"name": "yes"}, {"name": "no"}]})
    api = "/api/studies/api"

    def page_upload() -> None:
        client.finish(
            "page", client.post("/studies/page/images/", data={"upload": client.drop("page", "a.zip", whole)})
        )

    def api_upload(call: str, name: str, contents: list[bytes]) -> None:
        for content in contents:
            client.finish("api", client.post(f"{api}/{call}/", files={"files": (name, content)}))

    def all_pages(path: str | None) -> None:
        while path:
            path = (client.get(path).json()["next"] or "").removeprefix(client.site)

    def export(path: str, **body: Any) -> None:
        client.get(f"{api}/exports/{client.finish('api', client.post(path, **body))['export']}/")

    timed("Add the images, page", page_upload)
    timed("Add the images, API", lambda: api_upload("items", "a.zip", parts))
    timed("Import the votes, API", lambda: api_upload("votes", "votes.csv", [votes]))
    timed("Analyse, page", lambda: client.until("/studies/api/dashboard/", "Krippendorff"))
    timed("Analyse, API", lambda: client.until(f"{api}/analysis/", '"current":true'))
    timed("Export consensus.csv, API", lambda: all_pages(f"{api}/consensus/?size=1000"))
    timed(
        "Export consensus.csv, page", lambda: export("/studies/api/export/", data={"set": "all", "table": "consensus"})
    )
    timed("Export the ZIP, page", lambda: export("/studies/api/export/", data={"set": "all"}))
    timed("Export the ZIP, API", lambda: export(f"{api}/exports/", json={}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, nargs="+", default=[600, 6000])
    runs = {items: measure(items) for items in parser.parse_args().items}
    print("Seconds for", *(f"{items:,} items" for items in runs), sep=" | ")
    for what in sorted(next(iter(runs.values()))):
        print(what, *(f"{times[what]:.2f}" for times in runs.values()), sep=" | ")


if __name__ == "__main__":
    main()

"""A full disk during a vote, a review, an upload, an export and a command. It mounts a tmpfs, so it needs root."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cytoquorum.analysis.imaging.display import png_bytes
from faults import voters
from faults.site import JSON, Person, Site, holds, new_site, options, run, wait_for

STUDY = "/studies/benchmark"
FULL = "disk is full"
SMALL_EXPORT = {"set": "all", "table": "votes"}


@contextlib.contextmanager
def small_disk() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk: Path, *, leaving: int = 0) -> None:
    (disk / "filler").unlink(missing_ok=True)
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - leaving)


def main() -> None:
    chosen = options(__doc__)
    chosen.postgres = chosen.s3 = False  # their disks are not ours to fill
    with small_disk() as disk, new_site(chosen, disk / "home") as site:
        study = voters.build(items=300, observers=2, votes=900)
        os.environ["TMPDIR"] = str(disk)  # as on a machine with one disk
        server = site.serve("--no-workers")
        site.start("worker", "files")
        coordinator = Person(site, study["coordinator"])
        observer = Observer(Person(site, study["observers"][1]), study["labels"][0])  # of the second round
        reviewer = Reviewer(coordinator)
        earlier = _ended(coordinator.post(f"{STUDY}/export/", SMALL_EXPORT))
        holds(earlier.state == "done", "an export is made while there is room", earlier.error)
        before = _stored_files()

        fill(disk, leaving=5 * 2**20)
        _nearly_full(site, coordinator, observer, disk)
        holds(reviewer.accept().ok, "and so does reviewing")
        _quite_full(site, coordinator, observer, disk)
        refused = reviewer.accept()
        holds(refused.status_code == 503 and FULL in refused.text, "a page of the grid is refused", refused.text)
        server.kill()
        server.wait()
        site.serve("--no-workers")
        holds(coordinator.get(f"{STUDY}/").ok, "the site starts on the full disk, and can be read")

        (disk / "filler").unlink()
        holds(observer.vote().ok and reviewer.accept().ok, "with room again, the vote and the page go through")
        _check_data(observer, reviewer, before)
        again = _ended(coordinator.post(f"{STUDY}/export/", SMALL_EXPORT))
        holds(again.state == "done", "and so does an export, by the same worker", again.error)


class Observer:
    def __init__(self, person: Person, label: int) -> None:
        from cytoquorum.annotate.models.questions import Question

        self.person, self.acknowledged = person, 0
        self.answers = json.dumps(dict(zip(Question.objects.values_list("id", flat=True), [label, 1, 2], strict=True)))
        self.token = self._answer(action="look").json()["turns"][0]["token"]

    def vote(self) -> Any:
        reply = self._answer(action="vote", token=self.token, answers=self.answers)
        if reply.ok:
            self.acknowledged, self.token = self.acknowledged + 1, reply.json()["turns"][0]["token"]
        return reply

    def _answer(self, **form: object) -> Any:
        return self.person.post("/observe/benchmark/answer/", form, headers=JSON)


class Reviewer:
    def __init__(self, person: Person) -> None:
        from cytoquorum.annotate.models.reviews import Review

        self.person, self.url, self.accepted = person, f"{Review.objects.get().get_absolute_url()}answer/", {}
        self.pages = person.post(self.url, {"action": "look"}, headers=JSON).json()["pages"]

    def accept(self) -> Any:
        answers = {tile["id"]: tile["answer"] for tile in self.pages[0]["tiles"]}
        form = {"action": "accept", "token": self.pages[0]["token"], "answers": json.dumps(answers)}
        if (reply := self.person.post(self.url, form, headers=JSON)).ok:
            self.accepted, self.pages = self.accepted | answers, self.pages[1:]
        return reply


def _nearly_full(site: Site, coordinator: Person, observer: Observer, disk: Path) -> None:
    refused = coordinator.upload(f"{STUDY}/images/", ("large.png", _noise(1500)))
    holds(refused.status_code == 503 and FULL in refused.json()["error"], "an upload is refused plainly", refused.text)
    job = _ended(coordinator.post(f"{STUDY}/export/", {"set": "all"}))
    page = coordinator.get(job.get_absolute_url()).text
    holds(job.state == "failed" and FULL in job.error and FULL in page, "an export fails, and says why", job.error)
    holds(observer.vote().ok, "voting goes on, in the room that is kept for it")
    for command in (["backup", disk / "out.zip"], ["export", "benchmark", "--out", disk / "out.zip"]):
        ended = run(*command)
        said = ended.returncode and FULL in ended.stderr and "Traceback" not in ended.stderr
        holds(said and not (disk / "out.zip").exists(), f"`{command[0]}` says so, and leaves no file", ended.stderr)


def _quite_full(site: Site, coordinator: Person, observer: Observer, disk: Path) -> None:
    from django.db import connection

    (disk / "filler").unlink()
    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or votes would reuse the room of SQLite's log
    fill(disk)
    refused = wait_for(lambda: [] if (reply := observer.vote()).ok else [reply], "a vote meets the full disk", 60)[0]
    holds(refused.status_code == 503 and FULL in refused.json()["error"], "a vote gets 503 and the cause", refused.text)
    refused = coordinator.upload(f"{STUDY}/images/", ("large.png", _noise(1500)))
    holds(refused.status_code == 503 and FULL in refused.json()["error"], "so does an upload", refused.text)
    page = coordinator.post(f"{STUDY}/export/", {"set": "all"})
    holds(page.status_code == 503 and FULL in page.text, "and the page that asks for an export", page.text)
    holds(FULL in coordinator.get(f"{STUDY}/").text, "a coordinator's pages carry a warning")
    ended = run("invite", "benchmark", "Late Comer")
    holds(
        ended.returncode and FULL in ended.stderr and "Traceback" not in ended.stderr, "a command says it", ended.stderr
    )
    ended = run("backup", site.scratch / "rescue.zip")
    holds(
        not ended.returncode and not zipfile.ZipFile(site.scratch / "rescue.zip").testzip(),
        "a backup to another disk works",
        ended.stderr,
    )


def _check_data(observer: Observer, reviewer: Reviewer, before: dict[str, bytes]) -> None:
    from django.db import connection

    from cytoquorum.annotate.models.exports import Export
    from cytoquorum.annotate.models.reviews import Tile
    from cytoquorum.annotate.models.votes import Vote

    stored = Counter(Vote.objects.values_list("round", "question"))
    sent = {(1, 1): 900} | {(2, question): observer.acknowledged for question in (1, 2, 3)}
    holds(stored == sent, "every acknowledged turn of the second round has its three answers, once", stored)
    reviewed = dict(Tile.objects.exclude(answered_at=None).values_list("id", "answer"))
    holds(reviewed == reviewer.accepted, "the grid has the pages that were accepted, and no other")
    holds(connection.cursor().execute("PRAGMA integrity_check").fetchone() == ("ok",), "the database is sound")
    holds(
        _stored_files() == before and Export.objects.count() == 1, "earlier files are intact, and no half file is left"
    )


def _ended(page: Any) -> Any:
    from cytoquorum.annotate.models.jobs import Job

    return wait_for(Job.objects.filter(pk=page.url.split("/")[-2], state__in=["done", "failed"]).first, "the job ends")


def _stored_files() -> dict[str, bytes]:
    from cytoquorum.annotate.core.storage.base import default_storage

    return {name: Path(default_storage.path(name)).read_bytes() for name in default_storage.walk("")}


def _noise(size: int) -> bytes:
    return png_bytes(np.random.default_rng(0).integers(0, 256, (size, size, 3), dtype=np.uint8))


if __name__ == "__main__":
    main()

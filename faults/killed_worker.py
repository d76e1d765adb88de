"""Workers that are killed, frozen or stopped in the middle of a job, with two workers on the same queue."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

import psutil

from benchmarks.simulated_study import build
from faults.site import Person, Site, holds, new_site, options, run, wait_for

STUDY = "/studies/benchmark"


def main() -> None:
    chosen = options(__doc__)
    with new_site(chosen) as site:
        size = 150 if chosen.quick else 617
        study = build(items=size, observers=0, votes=size * 11, voters=11, planned_votes=11)
        site.serve("--no-workers")
        trial = Trial(site, Person(site, study["coordinator"]), hurry=chosen.quick)
        trial.releases()
        trial.models()


class Trial:
    def __init__(self, site: Site, coordinator: Person, *, hurry: bool) -> None:
        from cytoquorum.annotate.models.jobs import Job

        self.site, self.coordinator, self.hurry, self.jobs = site, coordinator, hurry, Job.objects

    def releases(self) -> None:
        from cytoquorum.annotate.models.exports import Export

        job, worker = self._release_under_way("Stopped")
        worker.terminate()
        worker.wait()
        holds(job.filter(state="waiting", attempts=0), "a worker that is stopped puts its job back at once")
        worker = self.site.start("worker", "files")
        self._when_writing(job)
        worker.kill()
        pair = [self.site.start("worker", "files") for _ in range(2)]
        self._until(job.filter(state="done").exists, self._whole_releases)
        holds(job.get().attempts == 2, "after kill -9, another worker finishes the release")

        names = [f"Shared {number}" for number in range(2 if self.hurry else 6)]
        for name in names:
            self._ask_for_release(name)
        self._until(lambda: not self.jobs.filter(queue="files").exclude(state="done").exists(), self._whole_releases)
        attempts = list(self.jobs.filter(queue="files").values_list("attempts", flat=True))
        holds(attempts[1:] == [1] * len(names), "two workers at once run each job once", attempts)

        for worker in pair:
            worker.terminate()
            worker.wait()
        job, frozen = self._release_under_way("Frozen")
        self._freeze(frozen)
        other = self.site.start("worker", "files")
        self._until(job.filter(state="done").exists, self._whole_releases)
        other.terminate()
        other.wait()
        frozen.resume()
        last = self._ask_for_release("After the thaw")  # by then it has done whatever it would with its old job
        self._until(last.filter(state="done").exists, self._whole_releases)
        made = [(one.number, one.options["name"]) for one in Export.objects.order_by("id")]
        expected = list(enumerate(["Stopped", *names, "Frozen", "After the thaw"], start=1))
        holds(made == expected, "a worker that wakes up too late adds nothing: each release is there once", made)
        holds(self._whole_releases() == len(made), "every release that was offered, at any moment, was whole")
        frozen.terminate()

    def models(self) -> None:
        from cytoquorum.annotate.models.classifiers import Training

        worker = self.site.start("worker", "models")
        wait_for(self.jobs.filter(queue="models", state="running").exclude(step="").exists, "a training starts")
        worker.kill()
        holds(not self._model(), "no model is offered after kill -9 in the first training")
        for _ in range(2):
            self.site.start("worker", "models")
        self._until(self._model, lambda: None)
        (self.site.scratch / "model").write_bytes(self._model())
        with zipfile.ZipFile(io.BytesIO(self.coordinator.get(self._offered()[0]).content)) as release:
            picture = release.extract(
                next(name for name in release.namelist() if re.match(r".*images.*png", name)), self.site.scratch
            )
        used = run("predict", self.site.scratch / "model", picture, "--out", self.site.scratch / "predicted.csv")
        holds(used.returncode == 0, "the first model that is offered works", used.stderr)
        holds(Training.objects.filter(features="default").count() == 1, "it was stored once")

    def _ask_for_release(self, name: str) -> Any:
        page = self.coordinator.post(f"{STUDY}/releases/", {"set": "all", "name": name})
        return self.jobs.filter(pk=page.url.split("/")[-2])

    def _release_under_way(self, name: str) -> tuple[Any, psutil.Popen]:
        job, worker = self._ask_for_release(name), self.site.start("worker", "files")
        self._when_writing(job)
        return job, worker

    def _when_writing(self, job: Any) -> None:
        wait_for(
            job.filter(state="running").exclude(step__in=["", "Counting the votes"]).exists, "the job is under way"
        )

    def _freeze(self, worker: psutil.Popen) -> None:
        """Between transactions: one that is frozen within one stops all writing to SQLite, as it should."""
        from cytoquorum.annotate.database import writing

        with writing():
            list(self.jobs.select_for_update())
            worker.suspend()

    def _until(self, ended: Callable[[], object], meanwhile: Callable[[], object]) -> None:
        from cytoquorum.annotate.worker import LAPSE

        if self.hurry:  # as if the dead worker had been silent for long enough
            for job in self.jobs.filter(state="running", attempts=1).exclude(arguments__icontains="Shared"):
                self.jobs.filter(pk=job.pk).update(heartbeat=job.heartbeat - LAPSE)
        wait_for(lambda: (meanwhile(), ended())[1], "the job finishes", pause=0.5)

    def _offered(self) -> list[str]:
        return re.findall(rf'href="({STUDY}/export/\d+/)"', self.coordinator.get(f"{STUDY}/releases/").text)

    def _whole_releases(self) -> int:
        from cytoquorum.annotate.models.exports import Export

        for url in (offered := set(self._offered())):
            content = self.coordinator.get(url).content
            if hashlib.sha256(content).hexdigest() != Export.objects.get(pk=url.split("/")[-2]).sha256:
                holds(False, f"{url} is whole")
        return len(offered)

    def _model(self) -> bytes:
        reply = self.coordinator.get(f"{STUDY}/models/download/svm/")
        return reply.content if "attachment" in reply.headers.get("Content-Disposition", "") else b""


if __name__ == "__main__":
    main()

"""Workers that are killed, frozen or stopped in the middle of a job, with two workers on the same queue."""

import csv
import hashlib
import io
import itertools
import re
import zipfile
from collections import Counter
from typing import Any

import psutil
from django.db.models import F

from faults import voters
from faults.site import Person, Site, holds, new_site, options, run, wait_for

STUDY = "/studies/benchmark"


def main() -> None:
    chosen = options(__doc__)
    with new_site(chosen) as site:
        size = 150 if chosen.quick else 617
        study = voters.build(items=size, observers=2, votes=size * 11, voters=11, planned_votes=11)
        site.serve("--no-workers")
        with voters.voting(crowd := voters.sign_in(site, study)):
            voters.until_all_have_answered(crowd)
        trial = Trial(site, Person(site, study["coordinator"]), hurry=chosen.quick)
        trial.releases()
        trial.models()
        voters.check_votes(crowd)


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
        self._taken_over(job)
        holds(job.get().attempts == 2, "after kill -9, another worker finishes the release")

        for chosen, provisional in itertools.product(("all", "final"), ("", "on")):
            for table in ("votes", "consensus"):
                self.coordinator.post(f"{STUDY}/export/", {"set": chosen, "table": table, "provisional": provisional})
        shared = self.jobs.filter(queue="files").exclude(pk__in=job)
        wait_for(lambda: not shared.exclude(state="done").exists(), "the exports finish")
        runs = list(shared.values_list("attempts", "export__number"))
        once = runs == [(1, None)] * 8 and Export.objects.count() == 9
        holds(once, "two workers at once run each of 8 exports once", runs)

        for worker in pair:
            worker.terminate()
            worker.wait()
        job, frozen = self._release_under_way("Frozen")
        self._freeze(frozen)
        other = self.site.start("worker", "files")
        self._taken_over(job)
        other.terminate()
        other.wait()
        frozen.resume()
        self.coordinator.post(f"{STUDY}/export/", {"set": "all", "table": "votes"})
        wait_for(lambda: self.jobs.filter(queue="files").last().state == "done", "it is through with its old job")
        made = [(one.number, one.options["name"]) for one in Export.objects.exclude(number=None).order_by("id")]
        holds(
            made == [(1, "Stopped"), (2, "Frozen")],
            "a worker that wakes up too late adds nothing: each release is there once",
            made,
        )
        holds(self._whole_releases() == len(made), "every release that was offered, at any moment, was whole")
        frozen.terminate()
        for release in Export.objects.exclude(number=None):
            self._check_contents(release)

    def _check_contents(self, release: Any) -> None:
        from cytoquorum.annotate.counting.count import count_study

        archive = zipfile.ZipFile(io.BytesIO(self.coordinator.get(f"{STUDY}/export/{release.pk}/").content))
        votes, finals = (
            list(csv.DictReader(archive.read(name).decode("utf-8-sig").splitlines()))
            for name in ("votes.csv", "consensus.csv")
        )
        names = dict(release.study.questions.values_list("number", "name"))
        stored = Counter(
            (names[one], str(round)) for one, round in release.study.votes.values_list("question", "round")
        )
        exported = Counter((row["question"], row["round"]) for row in votes)
        holds(
            exported == stored and len(stored) == 6, f"release {release.number} has every question and round", exported
        )
        sources = Counter(row["final_source"] for row in finals)
        same = sources == Counter(count_study(release.study).final_labels.source_names())
        holds(same and sources["adjudication"], "and the final labels that were corrected in the grid", sources)

    def models(self) -> None:
        from cytoquorum.annotate.models.classifiers import Training

        worker = self.site.start("worker", "models")
        wait_for(self.jobs.filter(queue="models", state="running").exclude(step="").exists, "a training starts")
        worker.kill()
        holds(not self._model(), "no model is offered after kill -9 in the first training")
        self._hurry()
        for _ in range(2):
            self.site.start("worker", "models")
        wait_for(self._model, "a model is offered", pause=0.2)
        (self.site.scratch / "model").write_bytes(self._model())
        picture = self.site.scratch / "cell.png"
        picture.write_bytes(self.coordinator.get(f"{STUDY}/images/1.png").content)
        used = run("predict", self.site.scratch / "model", picture, "--out", self.site.scratch / "predicted.csv")
        holds(used.returncode == 0, "the first model that is offered works", used.stderr)
        holds(Training.objects.filter(features="default").count() == 1, "it was stored once")

    def _release_under_way(self, name: str) -> tuple[Any, psutil.Popen]:
        page = self.coordinator.post(f"{STUDY}/export/", {"set": "all", "name": name})
        job, worker = self.jobs.filter(pk=page.url.split("/")[-2]), self.site.start("worker", "files")
        self._when_writing(job)
        return job, worker

    def _when_writing(self, job: Any) -> None:
        wait_for(
            job.filter(state="running").exclude(step__in=["", "Counting the votes"]).exists, "the job is under way"
        )

    def _freeze(self, worker: psutil.Popen) -> None:
        """Between transactions: one that is frozen within one stops all writing to SQLite, as it should."""
        from cytoquorum.annotate.core.database import writing

        with writing():
            list(self.jobs.select_for_update())
            worker.suspend()

    def _hurry(self) -> None:
        """In a quick run, as if the dead worker had been silent for long enough."""
        from cytoquorum.annotate.hosting.worker import LAPSE

        if self.hurry:
            self.jobs.filter(state="running").update(heartbeat=F("heartbeat") - LAPSE)

    def _taken_over(self, job: Any) -> None:
        """Wait for it, and meanwhile download whatever the page offers."""
        self._hurry()
        wait_for(lambda: (self._whole_releases(), job.get().state)[1] == "done", "the job finishes", pause=1)

    def _offered(self) -> list[str]:
        return re.findall(rf'href="({STUDY}/export/\d+/)"', self.coordinator.get(f"{STUDY}/export/").text)

    def _whole_releases(self) -> int:
        from cytoquorum.annotate.models.exports import Export

        for url in (offered := set(self._offered())):
            content = self.coordinator.get(url).content
            if hashlib.sha256(content).hexdigest() != Export.objects.get(pk=url.split("/")[-2]).sha256:
                holds(False, f"{url} is whole")
        return Export.objects.filter(pk__in=[url.split("/")[-2] for url in offered]).exclude(number=None).count()

    def _model(self) -> bytes:
        reply = self.coordinator.get(f"{STUDY}/models/download/svm/")
        return reply.content if "attachment" in reply.headers.get("Content-Disposition", "") else b""


if __name__ == "__main__":
    main()

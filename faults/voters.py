"""People who answer without a pause and, like their pages, send an answer again until it is acknowledged."""

import collections
import contextlib
import http.client
import json
import random
import threading
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import simulated_study
from benchmarks import site as benchmark
from faults.site import Site, holds, wait_for

LONGEST_RUN = 1800  # seconds
SECONDS_A_PAGE = 0.5  # in the grid, so that its pile lasts


def build(**sizes: Any) -> dict[str, Any]:
    """The benchmarks' study with two more questions, half of its observers in a second round, and a pile to review."""
    from cytoquorum.annotate.classifiers import suggesting
    from cytoquorum.annotate.core.database import insert_rows, writing
    from cytoquorum.annotate.models.reviews import Review, Tile
    from cytoquorum.annotate.models.studies import Study
    from cytoquorum.annotate.rounds import starting
    from cytoquorum.annotate.studies import design
    from cytoquorum.annotate.studies.questions import Condition, QuestionDraft, question_drafts

    links, study = simulated_study.build(**sizes), Study.objects.get()
    [lead] = question_drafts(study)
    after_the_first = Condition(0, (lead.labels[0].name,))
    more = [QuestionDraft("Width?", kind="number"), QuestionDraft("Nuclei?", kind="number", condition=after_the_first)]
    design.set_questions(study=study, by=None, questions=[lead, *more])
    seats = study.observers.exclude(user=None)
    seats.update(accepted_version=study.instructions_version)
    starting.start_round(study=study, by=None, people=list(seats)[1::2], only_this_round=True)
    pile = suggesting.pile(study, Review.Kind.UNLABELLED)
    with writing():
        tiles = [(pile.pk, item, links["labels"][0], 0.5) for item in study.items.values_list("id", flat=True)]
        insert_rows(Tile, ["review_id", "item_id", "suggested", "confidence"], tiles)
    return links


class Persistent(benchmark.Browser):
    def __init__(self, site: benchmark.Site, link: str) -> None:
        super().__init__(site, link)
        self.seconds: list[float] = []
        self.errors: list[str] = []

    def keep_working(self, ended: threading.Event) -> None:
        raise NotImplementedError

    def until_acknowledged(self, ended: threading.Event, **form: Any) -> bool:
        for _ in range(400):
            try:
                self.answer(**form)
                return True
            except (OSError, http.client.HTTPException) as error:
                self.errors.append(f"{type(error).__name__}: {error}")
                self.connection.close()
                time.sleep(0.3)
        ended.set()
        return False


class Voter(Persistent):
    """It keeps the token, the question's number and the label or value of each answer that was acknowledged."""

    def __init__(self, site: benchmark.Site, link: str, questions: list[int]) -> None:
        super().__init__(site, link)
        self.questions = questions

    def keep_working(self, ended: threading.Event) -> None:
        deadline = time.monotonic() + LONGEST_RUN
        self.until_acknowledged(ended, action="look")
        while self.turns and not ended.is_set() and time.monotonic() < deadline:
            started, token, label = time.perf_counter(), self.turns[0], random.choice(self.site.labels)
            said = [label, random.random(), random.random()][: 3 if label == self.site.labels[0] else 2]
            answers = json.dumps(dict(zip(self.questions, said, strict=False)))
            if self.until_acknowledged(ended, action="vote", token=token, answers=answers, seconds=1.0):
                self.acknowledged += [(token, number, answer) for number, answer in enumerate(said, 1)]
                self.seconds.append(time.perf_counter() - started)


class Reviewer(Persistent):
    """It keeps the label that it gave each image in the grid, by the tile's id."""

    def __init__(self, site: benchmark.Site, link: str, grid: str) -> None:
        super().__init__(site, link)
        self.grid, self.pages, self.accepted = grid, list[Any](), dict[int, int]()

    def answer(self, **form: Any) -> None:
        have = [page["token"] for page in self.pages[1:]]
        self.pages = self.pages[1:] + json.loads(self.call(f"{self.grid}answer/", {**form, "have": have}))["pages"]

    def keep_working(self, ended: threading.Event) -> None:
        self.until_acknowledged(ended, action="look")
        while self.pages:
            answers = {tile["id"]: random.choice(self.site.labels) for tile in self.pages[0]["tiles"]}
            if self.until_acknowledged(
                ended, action="accept", token=self.pages[0]["token"], answers=json.dumps(answers)
            ):
                self.accepted |= answers
            if ended.wait(SECONDS_A_PAGE):
                break


def sign_in(site: Site, study: dict[str, Any]) -> list[Persistent]:
    """`study` is what `build` returns. Last comes its coordinator, who works in the grid."""
    from cytoquorum.annotate.models.questions import Question
    from cytoquorum.annotate.models.reviews import Review

    served = benchmark.Site(site.port, 0, site.scratch, **study)
    questions = list(Question.objects.values_list("id", flat=True))
    reviewer = Reviewer(served, served.coordinator, Review.objects.get().get_absolute_url())
    return [*(Voter(served, link, questions) for link in served.observers), reviewer]


@contextlib.contextmanager
def voting(voters: list[Persistent]) -> Iterator[None]:
    ended = threading.Event()
    threads = [threading.Thread(target=voter.keep_working, args=[ended], daemon=True) for voter in voters]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        ended.set()
    for thread in threads:
        thread.join()


def until_all_have_answered(voters: list[Any]) -> None:
    """While they vote: until each question has an answer from everyone, and the reviewer has accepted a page."""
    *observers, reviewer = voters
    wait_for(
        lambda: reviewer.accepted and all(any(number == 3 for _, number, _ in one.acknowledged) for one in observers),
        "everyone answers",
    )


def acknowledged(voters: list[Persistent]) -> list[Any]:
    return [vote for voter in voters for vote in voter.acknowledged]


def check_votes(voters: list[Any]) -> None:
    from cytoquorum.annotate.models.observers import Observer
    from cytoquorum.annotate.models.reviews import Tile
    from cytoquorum.annotate.models.votes import Vote

    sent, cast = collections.Counter(acknowledged(voters)), Vote.objects.exclude(turn=None)
    rows = cast.values_list("turn__token", "question", "label", "value")
    stored = collections.Counter((token, question, label or value) for token, question, label, value in rows)
    rounds = set(cast.values_list("round", "turn__round"))
    kept = sent and not sent - stored and rounds == {(1, 1), (2, 2)} and {number for _, number, _ in sent} == {1, 2, 3}
    holds(
        kept, f"all {sent.total():,} acknowledged answers, to three questions in two rounds, are stored", sent - stored
    )
    turns, pairs = len({token for token, *_ in sent}), cast.values("observer", "item").distinct().count()
    totals = sum(Observer.objects.exclude(user=None).values_list("answered", flat=True))
    holds(stored == sent and turns == pairs == totals, "none is doubled", (stored - sent, turns, pairs, totals))
    accepted, answered = voters[-1].accepted, dict(Tile.objects.exclude(answered_at=None).values_list("id", "answer"))
    holds(accepted and accepted == answered, f"so are the {len(accepted):,} labels that were accepted in the grid")

"""The processor time of one turn, by the number of questions, and beside an older version.

    python -m benchmarks.turns --before CHECKOUT

Each variant has a process and a database of its own, and they take turns in short bursts, so that other load falls on
all alike. A turn is the page's whole request: the session, storing the answers, and the reply with the next image.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlencode

BURSTS, TURNS_IN_A_BURST = 30, 20


def serve(questions: int) -> None:
    """For each line on standard input, answer a burst of turns and print the milliseconds that one took."""
    from benchmarks.simulated_study import build, open_site

    open_site()
    from django.test import Client

    from cytoquorum.annotate.models.observers import Observer

    labels = build(items=BURSTS * TURNS_IN_A_BURST + 20, observers=1, votes=0)["labels"]
    seat, answer = Observer.objects.get(), {"label": labels[0]}
    if questions > 1:
        answer = {"answers": json.dumps(_add_questions(seat, questions) | {seat.study.question.pk: labels[0]})}
    client, url = Client(HTTP_HOST="localhost"), f"/observe/{seat.study.slug}/answer/"
    client.force_login(seat.user, backend="django.contrib.auth.backends.ModelBackend")
    tokens = [turn["token"] for turn in client.post(url, {"action": "look"}).json()["turns"]]
    print("ready", flush=True)
    for _ in sys.stdin:
        started = time.process_time()
        for _ in range(TURNS_IN_A_BURST):
            sent = {"action": "vote", "token": tokens[0], "have": tokens[1:], "seconds": 2, **answer}
            reply = client.post(url, urlencode(sent, doseq=True), "application/x-www-form-urlencoded")
            tokens = [turn["token"] for turn in reply.json()["turns"]]
        print(1000 * (time.process_time() - started) / TURNS_IN_A_BURST, flush=True)
    assert seat.votes.count() == questions * BURSTS * TURNS_IN_A_BURST


def _add_questions(seat, questions: int) -> dict[int, float]:
    """Numbers and choices by turns. Returns an answer to each."""
    from dataclasses import replace

    from cytoquorum.annotate.studies import design, templates
    from cytoquorum.annotate.studies.questions import question_drafts

    kinds = templates.KI67.questions[0], templates.GRADE.questions[0]
    more = [replace(kinds[number % 2], name=str(number)) for number in range(questions - 1)]
    design.set_questions(study=seat.study, by=None, questions=question_drafts(seat.study) + more)
    seat.accepted_version = seat.study.instructions_version
    seat.save()
    return {one.id: one.labels[0].id if one.labels else 20 for one in question_drafts(seat.study)}


def main() -> None:
    from benchmarks import versions  # not at the top: `serve` runs with the older checkout's benchmarks

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    versions.add_option(parser)
    options = parser.parse_args()
    variants = {"one question": (versions.HERE, 1), "five questions": (versions.HERE, 5)}
    if options.before:
        variants["one question, before"] = options.before, 1
    with contextlib.ExitStack() as stack:
        processes, times = {}, {name: [] for name in variants}
        for name, (code, questions) in variants.items():
            data = stack.enter_context(tempfile.TemporaryDirectory())
            command = [sys.executable, __file__, "--serve", str(questions)]
            env = os.environ | versions.variables_for(code) | {"CYTOQUORUM_HOME": data}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes[name] = stack.enter_context(subprocess.Popen(command, env=env, **pipes))
        for process in processes.values():
            assert process.stdout.readline() == "ready\n"
        for _ in range(BURSTS):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                times[name].append(float(process.stdout.readline()))
    one = statistics.median(times["one question"])
    for name, taken in times.items():
        print(f"{name:22}{statistics.median(taken):6.2f} ms, {statistics.median(taken) / one:.2f} times the first")


if __name__ == "__main__":
    serve(int(sys.argv[2])) if sys.argv[1:2] == ["--serve"] else main()

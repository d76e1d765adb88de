"""A reader study: several questions, a number, rounds, comparisons, final labels, and tests of staff."""

import json
import re
from pathlib import Path

import numpy as np

from benchmarks.interfaces.bench import API, PAGE, Bench
from benchmarks.interfaces.client import Client, wait_for
from cytoquorum.analysis.imaging.display import png_bytes

TITLE = "6 readers answer 3 questions on 600 images, in 2 rounds"
IMAGES, READERS, SCANNERS, TEST_IMAGES, TURNS_TIMED = 600, 6, 4, 20, 30
QUESTIONS = [
    {"name": "tumour", "text": "Tumour?", "leads": True, "labels": [{"name": "yes"}, {"name": "no"}]},
    {"name": "ki67", "text": "Stained?", "kind": "number", "minimum": 0, "maximum": 100},
    {"name": "grade", "text": "Grade?", "labels": [{"name": "low"}, {"name": "high"}]},
]
IMPORT, FINAL = "Import the answers", "Declare a rule, and get the final labels"
START, PROGRESS, TURN = "Start another round", "See each person's progress in it", "A turn in it"
MAKE, SHEETS = "Make a test of staff", "Get its scores"
READING = "from cytoquorum.analysis.results import analyze_votes; results = analyze_votes('answers.csv', {})"
# For each result: the dashboard's page, the API's query, and the options of `analyze`.
RESULTS = {
    "Analyse the leading question": ("", "question=tumour&round=1", {"question": "tumour", "round": "1"}),
    "Get the number's ICCs": ("?question=ki67", "question=ki67&round=1", {"question": "ki67", "round": "1"}),
    "Compare the rounds": ("rounds/", "", {"question": "tumour"}),
    "Compare the scanners": (
        "by/?by=scanner",
        "question=tumour&round=1&by=scanner",
        {"question": "tumour", "round": "1", "items": "images/items.csv", "by": "scanner"},
    ),
    "Compare the cohorts": (
        "cohorts/",
        "question=tumour&round=1",
        {"question": "tumour", "round": "1", "cohorts": "cohorts.csv"},
    ),
}


def _write_inputs(folder: Path, images: int, seed: int) -> None:
    """The pictures are tiny, since nothing here looks at them."""
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir()
    for number in range(images):
        (folder / "images" / f"{number}.png").write_bytes(png_bytes(rng.integers(0, 256, (16, 16, 3), dtype=np.uint8)))
    stained, offsets, answers = rng.uniform(0, 100, images), rng.normal(0, 4, READERS), []
    for round, reader in np.ndindex(2, READERS):
        seen = np.clip(stained + offsets[reader] + rng.normal(0, 12, (3, images)), 0, 100)
        said = np.where(seen[0] > 60, "yes", "no"), seen[1].round(), np.where(seen[2] > 40, "high", "low")
        for question, column in zip(QUESTIONS, said, strict=True):
            answers += [f"{n}.png,reader {reader},{question['name']},{round + 1},{one}" for n, one in enumerate(column)]
    tables = {
        "answers.csv": ["item,observer,question,round,answer", *answers],
        "images/items.csv": ["item,scanner", *(f"{n}.png,scanner {n % SCANNERS}" for n in range(images))],
        "cohorts.csv": ["observer,cohort", *(f"reader {n},lab {n % 2}" for n in range(READERS))],
    }
    for name, rows in tables.items():
        (folder / name).write_text("\n".join(rows))


def measure(bench: Bench) -> None:
    _write_inputs(bench.folder, round(IMAGES * bench.inputs.scale), bench.inputs.seed)
    with bench.site() as client:
        for slug, interface in ("command", None), ("page", PAGE), ("api", API):
            client.create_study(slug, questions=QUESTIONS)
            bench.run("import", slug, "--images", "images")
            if interface:
                people = _import(bench, client, interface)
                _results(bench, client, interface, people[0])
                _rounds(bench, client, interface, people)
    bench.command(IMPORT, "import", "command", "--votes", "answers.csv")
    for what, (*_, options) in RESULTS.items():
        bench.command(what, "analyze", "answers.csv", "--json", *(f"--{key}={one}" for key, one in options.items()))
        bench.script(what, f"{READING.format(f'**{options}')}; results.summary()")
    bench.script(FINAL, READING.format("rule='majority'") + "; results.consensus()")


def _import(bench: Bench, client: Client, interface: str) -> list[int]:
    """Returns the readers' ids."""
    answers = (bench.folder / "answers.csv").read_bytes()
    with bench.timing(IMPORT, interface):
        if interface == API:
            client.send("votes/", "answers.csv", answers)
        else:
            preview = client.submit("import/", upload=client.drop("answers.csv", answers))
            labels = {f"label{question}-{label}": "add" for question in ("", "-1", "-2") for label in (0, 1)}
            client.submit(f"import/previews/{preview['id']}/confirm/", **labels)
    people = [one["id"] for one in client.listing("observers/")]
    for number, person in enumerate(people):
        client.api("PATCH", f"observers/{person}/", json={"cohort": f"lab {number % 2}"})
    return people


def _results(bench: Bench, client: Client, interface: str, person: int) -> None:
    for what, (page, query, _) in RESULTS.items():
        client.api("PATCH", f"observers/{person}/", json={"cohort": "lab 1"})  # so that nothing is reused
        client.api("PATCH", f"observers/{person}/", json={"cohort": "lab 0"})
        bench.wait_for_workers()
        with bench.timing(what, interface):
            if interface == API:
                wait_for(lambda query=query: client.api("GET", f"analysis/?{query}").json()["current"])
            else:
                client.results(f"dashboard/{page}")
    bench.wait_for_workers()
    with bench.timing(FINAL, interface):
        if interface == API:
            client.api("PATCH", "", json={"rule": "majority"})
            client.listing("consensus/")
        else:
            client.post("crowd/", mode="panel", planned_votes=READERS, rule="majority")
            client.get(f"export/{client.submit('export/', set='all', table='consensus')['result']['export']}/")


def _rounds(bench: Bench, client: Client, interface: str, people: list[int]) -> None:
    def ask(page: str, call: str, **form: object) -> None:
        method = "POST" if form else "GET"
        client.api(method, call, json=form) if interface == API else client.call(method, page, data=form)

    names = "\n".join(f"reader {number}" for number in range(READERS))
    link = re.findall(r"/link/[\w-]+/?", client.post("people/invite/", names=names, take_over="on").text)[0]
    reader, seat = client.observer(link), f"/api/observe/{client.slug}/"
    questions = reader.get(seat).json()["questions"]
    answers = {one["id"]: one["labels"][0]["id"] if one["labels"] else 20 for one in questions}

    def answer(turns: int) -> None:
        token, *have = (turn["token"] for turn in reader.get(f"{seat}turns/").json()["turns"])
        for _ in range(turns):
            if interface == API:
                reply = reader.call("POST", f"{seat}turns/", json={"token": token, "answers": answers, "have": have})
            else:
                sent = {"token": token, "answers": json.dumps(answers), "have": have}
                reply = reader.post(f"/observe/{client.slug}/answer/", action="vote", **sent)
            token, *have = [turn["token"] for turn in reply.json()["turns"]] or [""]

    with bench.timing(MAKE, interface):
        ask("tests/", "tests/", people=people, answers="final", size=TEST_IMAGES, pass_percent=80)
    answer(TEST_IMAGES)
    with bench.timing(SHEETS, interface):
        ask("tests/", "tests/")
    assert client.listing("tests/")[0]["sheets"]
    with bench.timing(START, interface):
        ask("rounds/", "rounds/", people=people, images="all", washout_days=0, based_on=1)
    with bench.timing(TURN, interface, repeats=TURNS_TIMED):
        answer(TURNS_TIMED)
    with bench.timing(PROGRESS, interface):
        ask("rounds/", "rounds/3/")

"""A crowd that stops early: voting, planning, reviewing the observers, and adjudication."""

import random
import re

from benchmarks.interfaces.bench import API, PAGE, WITHOUT_MODELS, Bench
from benchmarks.interfaces.client import Client
from benchmarks.site import SLUG, Browser, Site, running_site

TITLE = "A crowd of 200, with 50,000 votes on 5,000 images"
ITEMS, VOTERS, PLANNED = 5000, 200, 20  # the votes that are in finish about half of the items
VOTE = "A vote, with its share of dealing"
VOTES_TIMED, DECISIONS_TIMED = 100, 5


def measure(bench: Bench) -> None:
    items, voters = (round(usual * bench.inputs.scale) for usual in (ITEMS, VOTERS))
    study = {"votes": 10 * items, "voters": voters, "mode": "early", "planned_votes": PLANNED}
    with running_site(items, observers=2, queues=WITHOUT_MODELS, seed=bench.inputs.seed, **study) as site:
        client = Client(site.url, SLUG)
        client.get(site.coordinator)
        _vote(bench, site)
        with bench.timing("Cost another plan", PAGE):
            client.get("crowd/?mode=early&planned_votes=15")
        with bench.timing("Open the planner", PAGE):
            client.results("dashboard/planner/")
        with bench.timing("Review the observers' trust", PAGE):
            client.results("people/warnings/")
        _leave_out(bench, site, client)
        _adjudicate(bench, client)


def _vote(bench: Bench, site: Site) -> None:
    browser = Browser(site, site.observers[0])
    browser.answer(action="look")
    site.wait_for_workers()
    with bench.timing(VOTE, PAGE, repeats=VOTES_TIMED):
        for _ in range(VOTES_TIMED):
            browser.vote()

    observer, address = Client(site.url), f"/api/observe/{SLUG}/turns/"
    observer.get(site.observers[1])
    turns = observer.get(address).json()["turns"]
    with bench.timing(VOTE, API, repeats=VOTES_TIMED):
        for _ in range(VOTES_TIMED):
            token, *coming = (turn["token"] for turn in turns)
            answer = {"token": token, "label": random.choice(site.labels), "seconds": 1.0, "have": coming}
            turns = observer.call("POST", address, json=answer).json()["turns"]


def _leave_out(bench: Bench, site: Site, client: Client) -> None:
    first, second, *_ = (observer["id"] for observer in client.listing("observers/"))
    browser, what = Browser(site, site.observers[0]), "Leave someone out, and reopen their images"

    def until_dealing_has_caught_up() -> None:
        while not site.is_reviewed():  # it notices with the next hand
            browser.vote()
        site.wait_for_workers("files")

    with bench.timing(what, PAGE):
        client.call("POST", f"observers/{first}/leave-out/", data={"reason": "Guesses"})
        until_dealing_has_caught_up()
    with bench.timing(what, API):
        client.api("PATCH", f"observers/{second}/", json={"left_out_reason": "Guesses"})
        until_dealing_has_caught_up()


def _adjudicate(bench: Bench, client: Client) -> None:
    coordinator = client.listing("coordinators/")[0]["id"]
    with bench.timing("List the disputed images", PAGE):
        client.results("adjudication/")
    client.post("adjudication/adjudicators/", user=coordinator)
    page = client.get("adjudication/decide/").text
    with bench.timing("Decide one, and see the next", PAGE, repeats=DECISIONS_TIMED):
        for _ in range(DECISIONS_TIMED):
            case = re.findall(r'name="case" value="([^"]+)"', page)[0]
            page = client.post("adjudication/decide/", case=case, label=0, reason="Out of focus").text

import io
import re
import runpy
import zipfile
from pathlib import Path

import pytest
from django.contrib.auth.hashers import make_password
from django.core.management import call_command
from django.test import Client

from cytoquorum.annotate.api.results import VoteSerializer
from cytoquorum.annotate.config.api import URLCONF
from cytoquorum.annotate.models.votes import Vote
from cytoquorum.annotate.people import accounts, tokens
from tests.build import make_observer, make_study, make_user, noise_png, run_jobs, vote_all
from tests.crowds import make_crowd
from tests.site.test_access import addresses

STUDY = "/api/studies/pilot/"
JSON = {"content_type": "application/json"}


def api_of(user):
    return Client(headers={"Authorization": f"Bearer {tokens.create_token(user=user, name='test')}"})


@pytest.fixture
def api(coordinator):
    return api_of(coordinator)


def statuses(client, urls):
    return {client.generic(method, url).status_code for url in urls for method in ("GET", "POST", "PATCH", "DELETE")}


def test_every_call_is_closed_to_strangers_observers_and_other_coordinators(study):
    urls = set(addresses(study, "api")) - {"/api/", "/api/schema/", "/api/x"}
    within = {url for url in urls if "/pilot/" in url}
    assert urls - within == {"/api/studies/", "/api/observe/"}
    outsider = make_user("outsider", may_create_studies=True)
    make_study(outsider, title="Other", items=0)
    observer = api_of(make_observer(study, "observer").user)
    assert statuses(Client(), urls) == statuses(Client(headers={"Authorization": "Bearer cq_guess"}), urls) == {401}
    assert statuses(api_of(outsider), within) == {404}
    assert statuses(observer, [url for url in within if url.startswith(STUDY)]) == {404}
    assert observer.get("/api/studies/").json()["results"] == []
    assert observer.post("/api/studies/", {}, **JSON).status_code == 403


def test_a_token_is_shown_once_and_ends_when_revoked(signed_in, coordinator):
    secret = re.search(r"cq_[\w-]+", signed_in.post("/account/tokens/", {"name": "script"}, follow=True).text)[0]
    api = Client(headers={"Authorization": f"Bearer {secret}"})
    assert api.get("/api/studies/").status_code == 200
    assert secret not in signed_in.get("/account/tokens/").text + str(list(coordinator.tokens.values()))
    signed_in.post(f"/account/tokens/{coordinator.tokens.get().pk}/revoke/")
    assert api.get("/api/studies/").status_code == 401


def test_a_new_password_ends_the_accounts_tokens(study):
    user = make_observer(study, "observer").user
    api = api_of(user)
    Client().post(accounts.reset_link(user=user, by=None).get_absolute_url(), {"password": "another long one"})
    assert api.get("/api/observe/").status_code == 401


def test_a_token_outlasts_a_stronger_hash_of_the_same_password(coordinator):
    coordinator.password = weak = make_password("a long password", salt="short")
    coordinator.save()
    api = api_of(coordinator)
    assert coordinator.check_password("a long password") and coordinator.password != weak
    assert api.get("/api/studies/").status_code == 200


def test_an_observer_votes_blind_and_once(study, api):
    study.items.update(group="SECRET")
    seat = make_observer(study, "observer")
    own = api_of(seat.user)
    api.patch(STUDY, {"instructions": "Look closely."}, **JSON)
    assert own.get("/api/observe/pilot/turns/").json()["state"] == "instructions"
    briefing = own.post("/api/observe/pilot/", {"version": 2, "experience": "new", "colour_vision": "normal"}, **JSON)
    queue = own.get("/api/observe/pilot/turns/")
    vote = {"token": queue.json()["turns"][0]["token"], "label": briefing.json()["labels"][1]["id"]}
    assert [own.post("/api/observe/pilot/turns/", vote, **JSON).json()["answered"] for _ in range(2)] == [1, 1]
    assert not re.search(r"SECRET|cell_\d\.png", briefing.text + queue.text)
    [stored] = api.get(f"{STUDY}votes/").json()["results"]
    assert (stored["label"], stored["counts"], stored["instructions_version"]) == ("no", True, 2)


def test_the_largest_page_of_votes_may_be_on_as_many_items(coordinator, api):
    study, (seat,) = make_crowd(coordinator, items=1001, people=1)
    label = study.labels.get(name="no")
    Vote.objects.bulk_create(
        Vote(study=study, item=item, observer=seat, label=label, cast_at=60) for item in study.items.order_by("id")
    )
    page = api.get(f"/api/studies/{study.slug}/votes/?size=1000").json()
    assert len(page["results"]) == 1000
    assert set(page["results"][-1]) == set(VoteSerializer.Meta.fields)
    shown = [page["results"][-1][key] for key in ("item", "observer", "label", "kind", "cast_at")]
    assert shown == ["cell_999.png", "person0", "no", "regular", "1970-01-01T00:01:00Z"]


def test_pages_of_votes_and_consensus_agree_with_the_analysis(study, api):
    for number in range(6):
        disagrees = number == 0
        seat = make_observer(study, f"observer {number}")
        vote_all(seat, lambda item, disagrees=disagrees: "no" if disagrees and item.name == "cell_0.png" else "yes")

    def all_rows(url):
        page = api.get(url).json()
        return page["results"] + (all_rows(page["next"]) if page["next"] else [])

    votes, verdicts = all_rows(f"{STUDY}votes/?size=7"), all_rows(f"{STUDY}consensus/?size=4")
    assert [vote["reason"] for vote in votes] == [""] * 30 + ["beyond the plan"] * 6
    assert [(row["status"], row["label"]) for row in verdicts] == [("disputed", None)] + [("consensus", "yes")] * 5
    assert not api.get(f"{STUDY}analysis/").json()["current"]
    run_jobs()
    analysis = api.get(f"{STUDY}analysis/").json()
    assert (analysis["current"], analysis["figures"]["consensus_counts"]) == (True, {"yes": 5, "no": 0})

    api.patch(f"{STUDY}observers/{study.observers.first().pk}/", {"left_out_reason": "slips"}, **JSON)
    api.patch(f"{STUDY}items/{study.items.last().pk}/", {"excluded_reason": "torn"}, **JSON)
    assert [row["status"] for row in all_rows(f"{STUDY}consensus/")] == ["consensus"] * 5

    job = api.post(f"{STUDY}exports/", {"table": "votes"}, **JSON).json()
    run_jobs()
    made = api.get(f"{STUDY}jobs/{job['id']}/").json()["result"]["export"]
    assert len(api.get(f"{STUDY}exports/{made}/").getvalue().splitlines()) == 37


def test_a_coordinator_who_observes_must_agree_to_be_unblinded(study, api, coordinator):
    make_observer(study, "", user=coordinator)
    paths = "votes/", "consensus/", "analysis/", "models/", "predictions/", "exports/"
    assert {api.get(STUDY + path).status_code for path in paths} == {409}
    api.post(f"{STUDY}unblind/")
    assert {api.get(STUDY + path).status_code for path in paths} == {200}
    assert study.observers.get().unblinded


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"title": "x", "labels": [{"name": "a"}]}', "labels: "),
        ('{"title": "x", "labels": [{"name": "a"}, {"name": "A"}]}', "same name"),
        ('{"title": "x", "alpha": "nan", "labels": [{"name": "a"}, {"name": "b"}]}', "alpha: "),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_a_refusal_is_one_sentence_and_changes_nothing(api, coordinator, body, message):
    reply = api.post("/api/studies/", body, **JSON)
    assert reply.status_code == 400
    assert message in reply.json()["error"]
    assert not coordinator.coordinated_studies.exists()


def test_the_schema_is_valid_openapi(db):
    schema = io.StringIO()
    call_command("spectacular", "--validate", "--urlconf", URLCONF, "--fail-on-warn", stdout=schema)
    assert "/api/observe/{slug}/turns/" in schema.getvalue()


def test_the_manuals_script(live_server, workers, coordinator, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("script.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    with zipfile.ZipFile("cutouts.zip", "w") as archive:
        for seed, name in enumerate(("a.png", "b.png")):
            archive.writestr(name, noise_png(seed))
    rows = [f"a.png,{n},tumour\nb.png,{n},{'debris' if n else 'tumour'}\n" for n in range(5)]
    Path("votes.csv").write_text("item,observer,label\n" + "".join(rows))
    monkeypatch.setenv("SITE", live_server.url)
    monkeypatch.setenv("TOKEN", tokens.create_token(user=coordinator, name="script"))
    runpy.run_path("script.py")
    assert capsys.readouterr().out.splitlines() == ["a.png consensus tumour", "b.png disputed None"]

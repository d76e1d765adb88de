import csv
import io
import json

import pytest
from click.testing import CliRunner
from django.db import transaction
from django.test import Client

from cytoquorum.__main__ import main
from cytoquorum.analysis.cutouts.model import load_model
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import png_bytes
from cytoquorum.annotate.classifiers import latest, patients, pinning, suggesting
from cytoquorum.annotate.counting.count import count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.hosting import erasing_accounts
from cytoquorum.annotate.labelling import adjudication, dealing, grid
from cytoquorum.annotate.models.classifiers import Application
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import accounts, reviewers
from cytoquorum.annotate.studies import design
from tests.build import make_observer, make_user, run_jobs, sign_in, vote_all
from tests.cutout_build import drawn, kind_of, shapes_study
from tests.site.test_api import api_of
from tests.site.test_classifiers import PAGE, catch_up, quick, upload  # noqa: F401
from tests.site.test_exports import export, no_figures  # noqa: F401


def act(client, review, action="look", **sent):
    reply = client.post(
        f"{review.get_absolute_url()}answer/", {"action": action, **sent}, HTTP_ACCEPT="application/json"
    )
    return reply.json()


def accept(client, review, page, changed=(), **sent):
    answers = {tile["id"]: tile["answer"] for tile in page["tiles"]} | dict(changed)
    return act(client, review, "accept", token=page["token"], answers=json.dumps(answers), **sent)


def accept_all(client, review):
    while pages := act(client, review)["pages"]:
        accept(client, review, pages[0])


def finals(study):
    count = count_votes(load_votes(study))
    labels, final = [*count.table.labels, ""], count.final_labels
    return dict(
        zip(count.table.items, zip([labels[x] for x in final.label], final.source_names(), strict=True), strict=True)
    )


def filled(client, study, kind):
    review = suggesting.pile(study, kind)
    client.get(review.get_absolute_url())
    run_jobs()
    return review


def ask(study, by, reviews, user):
    reviewers.ask(study=study, by=by, name=user.name, reviews=reviews)
    accounts.accept_link(link=study.links.get(kind="review", used_by=None), user=user)
    return sign_in(Client(), user)


@pytest.mark.usefixtures("no_figures")
def test_only_what_was_shown_gets_a_reviewed_label_which_models_learn_from(coordinator, signed_in, tmp_path):
    study = shapes_study(coordinator, items=45, voted=36)
    catch_up()
    review, cross = filled(signed_in, study, "unlabelled"), study.labels.get(name="cross").pk
    crosses, discs = sorted(act(signed_in, review)["pages"], key=lambda page: len(page["tiles"]))
    assert (len(crosses["tiles"]), len(discs["tiles"]), crosses["suggested"]) == (3, 6, cross)
    order = [Tile.objects.get(pk=tile["id"]) for tile in discs["tiles"]]
    assert [tile.confidence for tile in order] == sorted(tile.confidence for tile in order)

    votes, on_screen = study.votes.count(), discs | {"tiles": discs["tiles"][:2]}
    for _ in range(2):
        accept(signed_in, review, on_screen, {order[0].pk: cross, crosses["tiles"][0]["id"]: cross})
    reviewed = {name: label for name, (label, source) in finals(study).items() if source == "reviewed"}
    assert reviewed == {order[0].item.name: "cross", order[1].item.name: "disc"}
    assert (study.votes.count(), grid.progress(review)) == (votes, (2, 7))
    assert "labels have changed" in accept(signed_in, review, discs, {order[2].pk: 999})["error"]
    assert "label's id" in act(signed_in, review, "accept", token=discs["token"], answers="[1]")["error"]
    act(signed_in, review, "undo", token=discs["token"])
    assert "reviewed" not in {source for _, source in finals(study).values()}

    accept_all(signed_in, review)
    assert finals(study)[order[0].item.name] == ("cross", "reviewed")  # the mark outlived the undo
    catch_up()
    summary = latest.training(study).summary
    assert (summary["items"], summary["sources"]["reviewed"]) == (36, 0)
    assert load_model(latest.model_file(study)[1]).about["training_items"] == 45
    export(study).extractall(tmp_path)
    CliRunner().invoke(main, ["import", "copy", "--from", str(tmp_path)], catch_exceptions=False)
    assert finals(Study.objects.get(slug="copy")) == finals(study)
    for seat in study.observers.all():
        vote_all(seat, "disc")
    assert finals(study)[order[0].item.name] == ("disc", "rule")


@pytest.mark.parametrize("mode", ["panel", "fixed"])
def test_a_reviewer_is_not_dealt_blind_what_they_have_seen(coordinator, signed_in, monkeypatch, mode):
    monkeypatch.setattr(grid, "PAGE_SIZE", 1)
    study = shapes_study(coordinator, items=45, voted=36)
    design.change_settings(study=study, by=None, mode=mode)
    catch_up()
    study.refresh_from_db()
    review = filled(signed_in, study, "unlabelled")
    early, late = make_observer(study, "early"), make_user("late")
    dealing.next_turns(early)
    for user in early.user, late:
        pages = act(ask(study, coordinator, [review], user), review)["pages"]
        seat = study.observers.filter(user=user).first() or make_observer(study, "late", user=user)
        vote_all(seat, "disc")
        seen = {Tile.objects.get(pk=page["tiles"][0]["id"]).item_id for page in pages}
        voted = set(seat.votes.values_list("item", flat=True))
        assert len(seen) == 3 and voted and not seen & voted


def test_a_correction_in_the_second_look_is_an_adjudication(coordinator, signed_in):
    study = shapes_study(coordinator, items=75, mislabel=lambda _, number: number == 4)
    catch_up()
    review, (cross, disc) = filled(signed_in, study, "second-look"), study.labels.values_list("id", flat=True)
    other = ask(study, coordinator, [review], user := make_user("Rena"))
    [page] = act(other, review)["pages"]
    [tile] = page["tiles"]
    assert (page["suggested"], tile["rival"]) == (cross, disc)
    assert act(signed_in, review)["pages"] == [page]
    for _ in range(2):
        accept(other, review, page, {tile["id"]: disc})
    assert finals(study)["cell_4.png"] == ("disc", "adjudication")
    assert "their answers stand" in accept(signed_in, review, page)["error"]
    act(other, review, "undo", token=page["token"])
    assert finals(study)["cell_4.png"] == ("cross", "rule")
    accept(other, review, page, {tile["id"]: disc})
    erasing_accounts.delete_account(user=user)
    [decision] = adjudication.decisions(study).values()
    assert decision.by.startswith("Former member") and decision.label == "disc"


def test_a_sample_from_pinning_to_the_study(coordinator, signed_in):
    study = shapes_study(coordinator)
    catch_up()
    api = api_of(coordinator)
    pinned = api.post("/api/studies/shapes/pinned/", {"name": "One"}, content_type="application/json").json()
    with pytest.raises(InputError, match="never changes"):
        pinning.pin(study=study, by=None, name="ONE")
    files = {
        f"{who}/{n}.png": png_bytes(drawn(kind_of(n), n + at))
        for who, at in (("ann", 100), ("bo", 200))
        for n in range(24)
    }
    asked = {"pinned": pinned["id"], "holds": "cutouts", "size": 6, "label": "cross", "cutoff": "9"}
    signed_in.post(f"{PAGE}apply/", asked | {"upload": upload(study, files)})
    run_jobs()
    sample = study.applications.get()
    ann, bo = sample.reviews.all()
    client = ask(study, coordinator, [ann], make_user("Rena"))
    closed = "/studies/shapes/", "/observe/shapes/", sample.get_absolute_url(), bo.get_absolute_url()
    assert {client.get(url).status_code for url in closed} == {404}
    assert client.get(f"{ann.get_absolute_url()}images/{ann.tiles.first().pk}/").status_code == 404  # not dealt yet
    assert "You review" in client.get("/").text
    assert [row[0] for row in client.get("/review/shapes/").context["rows"]] == [ann]

    def result():
        return api.get(f"/api/studies/shapes/samples/{sample.pk}/").json()["results"][0]

    def sign(version=None):
        return client.post(f"{ann.get_absolute_url()}sign/", {"version": version or patients.patient_of(ann).version})

    assert result()["counts"] is None
    sign()
    assert result()["state"] == "in review"
    accept_all(client, ann)
    found, stale = result(), patients.patient_of(ann).version
    assert found["counts"]["cross"]["low"] < 8 < found["counts"]["cross"]["high"] and found["cutoff"] == "undecided"
    client.post(f"{ann.get_absolute_url()}rest/")
    accept_all(client, ann)
    sign(stale)
    assert (result()["state"], result()["cutoff"]) == ("reviewed", "not reached")
    sign()
    [page] = ann.pages.all()[:1]
    assert "signed off" in act(client, ann, "undo", token=page.token)["error"]
    row = next(
        csv.DictReader(
            io.StringIO(signed_in.get(f"{sample.get_absolute_url()}reviewed-counts.csv").text.lstrip("\ufeff"))
        )
    )
    assert [row[key] for key in ("group", "label", "count", "low", "high", "signed_by")] == [
        "ann",
        "cross",
        *"888",
        "Rena",
    ]
    assert result()["counts"]["cross"] == {"count": 8, "low": 8, "high": 8, "confirmed": 8}

    assert study.items.count() == 36
    with transaction.atomic():  # as after its labels were replaced
        ann.tiles.update(answer=-1)
        Application.objects.update(choices=[{**sample.choices[0], "id": -1}])
        signed_in.post(f"{sample.get_absolute_url()}patients/{ann.pk}/", {"add": ""})
        run_jobs()
        assert "no longer has the label" in study.jobs.latest("id").error and study.items.count() == 36
        transaction.set_rollback(True)
    for _ in range(2):
        signed_in.post(f"{sample.get_absolute_url()}patients/{ann.pk}/", {"add": ""})
        run_jobs()
    signed_in.post(f"{sample.get_absolute_url()}delete/")
    added = {name: found for name, found in finals(study).items() if name.startswith("sample")}
    assert added == {f"sample {sample.pk}/ann/{n}.png": (kind_of(n), "reviewed") for n in range(24)}
    assert client.get("/review/shapes/").status_code == 404

"""`cytoquorum import`, from loose files and from a whole export."""

import hashlib
import io
import re
import zipfile

import pytest
from click.testing import CliRunner

from cytoquorum.__main__ import main
from cytoquorum.analysis.votes.reading import read_answers
from cytoquorum.annotate.exchange.exports import archive
from cytoquorum.annotate.exchange.exports.export_jobs import make_export
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.exchange.imports import vote_imports
from cytoquorum.annotate.items import details, examples
from cytoquorum.annotate.labelling import adjudication, dealing, voting
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from tests.build import cast_vote, make_observer, make_study, noise_png, vote_all
from tests.vote_files import named_file


@pytest.fixture
def run(db, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_votes_first_and_images_later(run, tmp_path):
    (tmp_path / "cutouts").mkdir()
    (tmp_path / "cutouts/a.png").write_bytes(noise_png(0))
    (tmp_path / "items.csv").write_text("item,slide\na.png,S1\n")
    for name in "AB":
        (tmp_path / f"{name}.csv").write_text("file,label\na,x\nb,y\n")
    assert "Added 4 votes" in run("import", "pilot", "--votes", "A.csv", "B.csv", "--positive", "Y").output
    whole = (
        "import",
        "pilot",
        "--images",
        "cutouts",
        "--votes",
        "A.csv",
        "B.csv",
        "--items",
        "items.csv",
        "--positive",
        "y",
    )
    run(*whole)
    study = Study.objects.get()
    assert (study.planned_votes, study.labels.get(positive=True).name) == (2, "y")
    assert list(study.items.exclude(file="").values_list("name", "group")) == [("a", "S1")]
    run(*whole)
    assert Study.objects.get().revision == study.revision


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--votes", "votes.csv", "--items", "bad.csv"], "needs a column “item”"),
        (["--votes", "votes.csv", "--positive", "z"], "no label “z”"),
        (["--votes", "votes.csv", "--images", "."], "no PNG"),
        (["--votes", "many.csv"], "at most 40 labels"),
        (["--items", "votes.csv"], "no study called"),
    ],
)
def test_bad_input_creates_nothing(run, tmp_path, arguments, cause):
    (tmp_path / "votes.csv").write_text("item,observer,label\na,A,x\n")
    (tmp_path / "many.csv").write_text("item,observer,label\n" + "".join(f"a,{n},x{n}\n" for n in range(41)))
    (tmp_path / "bad.csv").write_text("x,y\n1,2\n")
    result = run("import", "pilot", *arguments)
    assert (result.exit_code, Study.objects.count()) == (1, 0)
    assert cause in result.stderr


@pytest.fixture
def lived_in(coordinator, monkeypatch):
    """A study with every kind of vote, some imported, and with names that a spreadsheet would run."""
    monkeypatch.setattr(archive, "report_files", lambda *_, **__: [])  # figures take most of an export's time
    study = make_study(
        coordinator, items=8, labels=["=yes", "NA", "unused"], title="@Pilot", planned_votes=4, alpha=0.1
    )
    study.items.update(group="-P1", pixel_size_um=0.25, columns={"donor": "=1+1", "file": "x"})
    examples.add_examples(
        label=study.labels.first(), by=None, files=[("a.png", io.BytesIO(noise_png(9)))], caption="Clear"
    )
    earlier = "item,observer,label\ncell_0.png,+Old,=yes\ncell_0.png,+Old,NA\n=lost.png,+Old,NA\n"
    vote_imports.import_votes(study=study, by=None, votes=read_answers(named_file(earlier)))
    design.edit_study(study=study, by=None, question="Which?", instructions="**Look**", when_unsure="Guess")
    for number in range(7):
        seat = make_observer(study, f"=observer {number}", cohort="guests" if number == 1 else "lab")
        token = dealing.next_turns(seat)[0].token
        voting.flag(observer=seat, token=token, note="=blurred,\nand torn")
        cast_vote(observer=seat, token=token, label_id=None)
        if number % 2:
            voting.undo(observer=seat, token=token)
        vote_all(seat, lambda item, number=number: ["=yes", "NA"][(item.pk + (number == 3)) % 2])
    members.leave_out(observer=study.observers.get(name="=observer 2"), by=None, reason="Too fast")
    details.exclude(item=study.items.get(name="cell_7.png"), by=None, reason="Torn")
    design.change_settings(study=study, by=None, uncounted_cohorts=["guests"])
    expert = adjudication.appoint(study=study, by=None, user=coordinator, sees_tallies=False)
    case = adjudication.open_case(adjudicator=expert, item_id=study.items.get(name="cell_1.png").pk)
    adjudication.decide(case=case, label=study.labels.get(name="NA"), reason="=No nucleus")
    return study


def exported(study, path, **options):
    with path.open("w+b") as file:
        make_export(study=study, options=Options(**options), file=file)
    with zipfile.ZipFile(path) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


@pytest.mark.parametrize(("public", "mode"), [(False, "panel"), (True, "panel"), (False, "early")])
def test_an_export_gives_the_same_study_again(run, lived_in, tmp_path, public, mode):
    design.change_settings(study=lived_in, by=None, mode=mode)
    first = exported(lived_in, tmp_path / "first.zip", public=public)
    said = run("import", "copy", "--from", "first.zip")
    assert said.stderr == "" and re.findall(r"Added \d+ images?", said.stdout) == ["Added 8 images"]
    copy = Study.objects.get(slug="copy")
    second = exported(copy, tmp_path / "second.zip")
    same = {"votes.csv", "consensus.csv", "labels.jsonl", *(name for name in first if name.endswith(".png"))}
    for name in same if public else same | {"items.csv", "flags.csv", "adjudications.csv", "study.json"}:
        assert second[name] == first[name], name
    assert (b"after the item was decided" in first["votes.csv"]) == (mode == "early")
    run("import", "copy", "--from", "first.zip")
    assert Study.objects.get(slug="copy").revision == copy.revision


def test_a_damaged_export_creates_nothing(run, lived_in, tmp_path):
    whole = exported(lived_in, tmp_path / "export.zip")
    for name, old, new, signed, cause in [
        ("votes.csv", b"NA", b"unused", False, "not as it was exported"),
        ("study.json", b'"cytoquorum_export": 2', b'"cytoquorum_export": 3', True, "later version"),
        ("study.json", b'"alpha": 0.1', b'"alpha": 7', True, "alpha"),
        ("study.json", b'"#e69f00"', b'"red;x:0"', True, "colour"),
        ("items.csv", b"0.25", b"wide", True, "wide"),
    ]:
        files = whole | {name: whole[name].replace(old, new)}
        if signed:
            digests = (hashlib.sha256(data).hexdigest().encode() for data in (whole[name], files[name]))
            files["SHA256SUMS"] = files["SHA256SUMS"].replace(*digests)
        with zipfile.ZipFile(tmp_path / "export.zip", "w") as packed:
            for inside, data in files.items():
                packed.writestr(f"unpacked/{inside}", data)
        assert cause in run("import", "copy", "--from", "export.zip").stderr
        assert Study.objects.count() == 1


def test_an_items_table_among_the_images_is_read_as_on_the_site(run, tmp_path):
    (tmp_path / "cutouts").mkdir()
    (tmp_path / "cutouts/a.png").write_bytes(noise_png(0))
    (tmp_path / "cutouts/Items.csv").write_text("item,slide\na.png,S1\n")
    run("import", "pilot", "--images", "cutouts")
    assert Study.objects.get().items.get().group == "S1"

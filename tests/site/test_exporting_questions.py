"""Exports of several questions and rounds: `analyze` gives the site's figures, and an import the same study."""

import hashlib
import json
import random
from dataclasses import replace

import pytest
from click.testing import CliRunner

from cytoquorum.__main__ import main
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.results import analyze_votes
from cytoquorum.annotate.labelling import dealing, voting
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Study
from cytoquorum.annotate.results.for_the_report import counts_of, findings_of
from cytoquorum.annotate.rounds.starting import start_round
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.questions import question_drafts
from tests.build import make_observer, vote_all
from tests.questions import GRADE, PERCENT, TUMOUR, answer_all, as_sent, make_study_of
from tests.site.test_exports import export, no_figures, table  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_figures")
FIGURES = "items", "votes", "fleiss_kappa", "icc_agreement", "unit", "final_items", "final_counts", "rule", "aided"


@pytest.fixture(autouse=True)
def no_bootstrap(monkeypatch):
    monkeypatch.setattr("cytoquorum.analysis.report.findings.Chapter.headline", [])


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def figures(findings):
    """Of each question in each round."""
    return [{key: one.summary.get(key) for key in FIGURES} for one in findings.chapters]


def finals_of(findings):
    tables = (one.final_csv("all") for one in findings.chapters)
    return [
        {row[0]: (row[header.index("final_label")], row[header.index("final_source")]) for row in rows}
        for header, rows in tables
    ]


def on_the_site(study):
    return findings_of(counts_of(study), public=True)


def alike(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        assert one.pop("final_counts") == other["final_counts"]
        assert one == pytest.approx({key: other[key] for key in one})


def two_rounds(coordinator, *questions):
    study, draw = make_study_of(coordinator, *questions, items=8, planned_votes=3), random.Random(0)
    names = set(study.questions.values_list("name", flat=True))

    def choose(item):
        answers = {
            "tumour": "yes" if item.pk % 3 or draw.random() < 0.3 else "no",
            "ki67": item.pk % 9 * 10 + draw.randrange(9) / 2,
        }
        answers |= {"grade": draw.choice(["low", "high"])} if answers["tumour"] == "yes" else {}
        return {name: answer for name, answer in answers.items() if name in names}

    people = [make_observer(study, f"SECRET {name}") for name in "ABC"]
    for observer in people:
        turn = dealing.next_turns(observer)[0]
        for answers in ({"tumour": "yes", "grade": "low"}, {"tumour": "no"}, {"tumour": "yes", "grade": "high"}):
            given = as_sent(study, **{name: one for name, one in (answers | {"ki67": 5}).items() if name in names})
            voting.answer_turn(observer=observer, token=turn.token, given=given)
            if answers.get("grade") != "high":
                voting.undo(observer=observer, token=turn.token)
                turn = dealing.next_turns(observer)[0]
        answer_all(observer, choose)
    start_round(study=study, by=None, people=people[:2], images="sample", sample=5, aid="tallies")
    for observer in people[:2]:
        observer.refresh_from_db()
        answer_all(observer, choose)
    study.rounds.filter(number=2).update(washout_days=14)
    return study


def design_of(study):
    questions = [
        replace(one, id=None, labels=[replace(x, id=None) for x in one.labels]) for one in question_drafts(study)
    ]
    rounds = [
        (
            (one.name, one.planned_votes, one.washout_days, one.aid),
            sorted(one.observers.values_list("name", flat=True)),
            dict(one.round_items.values_list("item__name", "aid")),
        )
        for one in study.rounds.all()
    ]
    study.refresh_from_db()
    return questions, rounds, study.counting_round, study.rule


@pytest.mark.parametrize("questions", [(TUMOUR, PERCENT, GRADE), (TUMOUR, replace(PERCENT, leads=True)), (PERCENT,)])
def test_an_export_is_the_whole_study(coordinator, tmp_path, questions):
    study = two_rounds(coordinator, *questions)
    if len(questions) == 2:
        Study.objects.filter(pk=study.pk).update(counting_round=2)
    made = export(study)
    if len(questions) == 2:  # the second round has five of the eight images
        finals = [row for row in table(made, "final_labels.csv") if row["question"] == "ki67"]
        assert sorted(row["final_source"] for row in finals) == ["later round"] * 5 + ["median"] * 3
    made.extractall(tmp_path)
    votes = table(made, "votes.csv")
    assert len(votes) == study.votes.count()
    assert {(row["round"], row["aided"]) for row in votes} == {("1", "no"), ("2", "yes")}
    expected = figures(on_the_site(study))
    analysed = analyze_votes(tmp_path / "votes.csv", intervals=False).findings
    alike(figures(analysed), expected)
    assert finals_of(analysed) == finals_of(on_the_site(study))

    run("import", "copy", "--from", tmp_path)
    copy = Study.objects.get(slug="copy")
    assert design_of(copy) == design_of(study)
    alike(figures(on_the_site(copy)), expected)
    again = export(copy)
    for name in "votes.csv", "consensus.csv":
        assert sorted(again.read(name).splitlines()) == sorted(made.read(name).splitlines())
    assert "nothing to add" in run("import", "copy", "--from", tmp_path)


def test_each_question_has_its_final_label_or_value(coordinator):
    study = two_rounds(coordinator)
    made = export(study)
    finals = {(row["item"], row["question"]): row["final_label"] for row in table(made, "final_labels.csv")}
    for item in study.items.all():
        values = item.votes.filter(round=1, question=2, correction=None).values_list("value", flat=True)
        assert float(finals[item.name, "ki67"]) == sorted(values)[1]
    for record in map(json.loads, made.read("labels.jsonl").splitlines()):
        assert record["final_labels"] == {name: finals[record["item"], name] for name in ("tumour", "ki67", "grade")}
        assert record["label"] == finals[record["item"], "tumour"] and record["final_source"] == "rule"
    sheet = made.read("DATASHEET.md").decode()
    assert "Asked only after yes" in sheet and "aided by an earlier round's tallies; a washout of 14 days" in sheet


def test_a_number_has_no_consensus_set(coordinator):
    with pytest.raises(InputError, match="get a number"):
        export(make_study_of(coordinator, PERCENT), set="consensus")


@pytest.mark.parametrize("cohort", [None, "SECRET lab"])
def test_a_public_export_has_pseudonyms_in_every_round(coordinator, tmp_path, cohort):
    study = two_rounds(coordinator)
    study.observers.update(cohort="SECRET lab")
    design.change_settings(study=study, by=None, planned_votes=2)  # so that the leading question rules some out
    made = export(study, public=True, cohort=cohort)
    texts = [made.read(name) for name in made.namelist() if not name.endswith(".png")]
    assert not any(b"SECRET" in text or b"cell_" in text for text in texts)
    made.extractall(tmp_path)
    alike(figures(analyze_votes(tmp_path / "votes.csv", intervals=False).findings), figures(on_the_site(study)))
    run("import", "copy", "--from", tmp_path)
    assert Study.objects.get(slug="copy").rounds.get(number=2).round_items.exclude(aid=None).count() == 5


def test_the_votes_alone_say_which_round_was_aided_and_what_is_a_number(coordinator, tmp_path):
    export(two_rounds(coordinator, PERCENT)).extract("votes.csv", tmp_path)
    run("import", "bare", "--votes", tmp_path / "votes.csv")
    bare = Study.objects.get(slug="bare")
    assert bare.question.is_number and list(bare.rounds.values_list("name", "aid")) == [("1", ""), ("2", "other")]


def test_format_1_is_one_question_in_one_round(coordinator, tmp_path):
    study = make_study_of(coordinator, replace(TUMOUR, name="", ordered=True), planned_votes=2)
    for name in "AB":
        vote_all(make_observer(study, name), lambda item, name=name: "no" if item.pk % (2 + (name == "A")) else "yes")
    export(study).extractall(tmp_path)
    described = json.loads((tmp_path / "study.json").read_bytes()) | {"cytoquorum_export": 1}
    del described["questions"], described["rounds"], described["settings"]["declared_rule"]
    (tmp_path / "study.json").write_text(json.dumps(described))
    digests = {name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in export(study).namelist()}
    (tmp_path / "SHA256SUMS").write_text("".join(f"{digests[name]}  {name}\n" for name in list(digests)[:-1]))
    alike(figures(analyze_votes(tmp_path / "votes.csv", intervals=False).findings), figures(on_the_site(study)))
    run("import", "copy", "--from", tmp_path)
    assert design_of(Study.objects.get(slug="copy")) == (*design_of(study)[:3], CONSENSUS_ALONE)

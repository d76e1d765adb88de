import csv
import json

import pytest
from click.testing import CliRunner

from cytoquorum.__main__ import main
from cytoquorum.analysis.cutouts import classifiers
from cytoquorum.analysis.imaging.display import png_bytes
from tests.cutout_build import drawn, kind_of

FIGURES = {"accuracy", "balanced_accuracy", "precision", "recall", "auc"}


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def write_images(folder, numbers):
    folder.mkdir(parents=True)
    for number in numbers:
        (folder / f"{number}.png").write_bytes(png_bytes(drawn(kind_of(number), number)))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """48 cutouts from 7 slides. One of five observers errs on every fourth."""
    folder = tmp_path_factory.mktemp("study")
    write_images(folder / "images", range(48))
    votes = [
        f"{n}.png,observer {who},{kind_of(n) if who or n % 4 else {'disc': 'cross', 'cross': 'disc'}[kind_of(n)]}"
        for n in range(48)
        for who in range(5)
    ]
    (folder / "votes.csv").write_text("\n".join(["item,observer,label", *votes]))
    (folder / "truth.csv").write_text("\n".join(["item,label", *(f"{n},{kind_of(n)}" for n in range(49))]))
    (folder / "items.csv").write_text("\n".join(["item,slide", *(f"{n}.png,s{n % 7}" for n in range(48))]))
    return folder


@pytest.fixture(scope="module")
def evaluated(data):
    options = "--items", data / "items.csv", "--json", "--out", data / "out"
    return json.loads(run("evaluate", data / "images", data / "votes.csv", *options).stdout)


def test_evaluate_scores_the_consensus_set_and_writes_its_files(data, evaluated):
    assert [evaluated[key] for key in ("items", "features", "groups", "positive")] == [36, "default", 7, "cross"]
    assert all(evaluated["models"][name][figure] == 1 for name in ("rf", "svm") for figure in FIGURES)
    assert [observer["accuracy"] for observer in evaluated["observers"]] == [0.75, 1, 1, 1, 1]
    assert evaluated["group_word"] == "slide"
    assert evaluated["commonest"]["precision"] is None
    written = {path.name for path in (data / "out").iterdir()}
    assert {"model.cytomodel", "held-out.csv", "models-and-observers.svg", "roc.png", "features.csv"} <= written


def test_one_question_and_one_round_are_evaluated(data, evaluated, tmp_path):
    votes = (data / "votes.csv").read_text().splitlines()[1:]
    rows = [f"shape,first,{vote.rpartition(',')[0]},{'disc' if n % 2 else 'cross'}" for n, vote in enumerate(votes)]
    rows += [f"shape,second,{vote}" for vote in votes]
    rows += [f"size,first,{vote.rpartition(',')[0]},{n / 7:.2f}" for n, vote in enumerate(votes)]
    (tmp_path / "all.csv").write_text("\n".join(["question,round,item,observer,answer", *rows]))
    command = "evaluate", data / "images", tmp_path / "all.csv", "--items", data / "items.csv", "--json"
    assert "Choose with --question" in run(*command).output
    assert "labels are needed" in run(*command, "--question", "size").output
    chosen = json.loads(run(*command, "--question", "shape", "--round", "second").stdout)
    assert (chosen["items"], chosen["observers"]) == (evaluated["items"], evaluated["observers"])


def test_a_plain_table_of_labels_is_taken_as_given(data, monkeypatch):
    monkeypatch.setattr(classifiers, "PAPER_TREES", 10)
    printed = run("evaluate", data / "images", data / "truth.csv", "--features", "paper").stdout
    assert "Tested on 48 labelled images" in printed
    assert "The paper's SVM" in printed
    assert "took the whole image" in printed
    assert "Left out for lack of an image: “48”" in printed


@pytest.mark.parametrize(("experiment", "chart"), [("observers", "observers-as-truth"), ("label-noise", "label-noise")])
def test_the_other_experiments_run(data, tmp_path, monkeypatch, experiment, chart):
    monkeypatch.setattr(classifiers, "PAPER_TREES", 5)
    options = "--features", "paper", "--experiment", experiment, "--repetitions", 2, "--json", "--out", tmp_path
    result = json.loads(run("evaluate", data / "images", data / "votes.csv", *options).stdout)
    assert set(result["models"]["svm"]) >= FIGURES
    assert result["models"]["rf"]["accuracy"] > 0.8
    assert (tmp_path / f"{chart}.svg").exists()


def test_bad_input_gets_one_plain_message(data, tmp_path):
    (tmp_path / "other.csv").write_text("item,label\na.png,x\nb.png,y")
    (tmp_path / "few.csv").write_text("\n".join(["item,label", *(f"{n}.png,{kind_of(n)}" for n in range(9))]))
    for arguments, message in [
        ((tmp_path / "other.csv",), "No name in the votes matches an image"),
        ((tmp_path / "few.csv",), "“cross” has 3 and needs 2 more"),
        ((data / "votes.csv", "--positive", "star"), "There is no label “star”"),
        ((data / "votes.csv", "--group", "slide"), "needs --items"),
    ]:
        result = run("evaluate", data / "images", *arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr


def test_a_few_items_with_more_votes_do_not_hide_a_small_panel_s_labels(data, tmp_path):
    votes = [f"{n}.png,{who},{kind_of(n)}" for n in range(24) for who in ("ABCDE" if n < 2 else "ABC")]
    (tmp_path / "votes.csv").write_text("\n".join(["item,observer,label", *votes, "0.png,F,NA"]))
    result = run("evaluate", data / "images", tmp_path / "votes.csv", "--json")
    assert [json.loads(result.stdout)[key] for key in ("set", "items")] == ["final", 24]
    assert "Left out 1: “NA” means no vote." in result.stderr


def test_an_export_s_votes_bring_their_study_s_settings_and_groups(data, tmp_path):
    votes = (f"{line},yes," for line in (data / "votes.csv").read_text().splitlines()[1:])
    (tmp_path / "votes.csv").write_text("\n".join(["item,observer,label,counts,reason", *votes]))
    (tmp_path / "items.csv").write_text((data / "items.csv").read_text())
    settings = {
        "alpha": 0.2,
        "planned_votes": 5,
        "mode": "fixed",
        "state": "closed",
        "ordered_labels": False,
        "cutoff": None,
    }
    labels = [{"name": "disc", "positive": True}, {"name": "cross", "positive": False}]
    study = {"cytoquorum_export": 1, "settings": settings, "labels": labels, "observers": []}
    (tmp_path / "study.json").write_text(json.dumps(study))
    result = json.loads(run("evaluate", data / "images", tmp_path / "votes.csv", "--json").stdout)
    assert [result[key] for key in ("items", "groups", "positive")] == [48, 7, "disc"]  # 4 of 5 pass at this α


def test_predict_labels_abstains_and_counts_each_folder(data, evaluated, tmp_path):
    write_images(tmp_path / "new/a", [102, 103, 104])
    write_images(tmp_path / "new/b", [105])
    (tmp_path / "new/b/negative.png").write_bytes(png_bytes(255 - drawn("disc", 0)))
    (tmp_path / "new/b/spoilt.png").write_bytes(b"not an image")
    result = run("predict", data / "out/model.cytomodel", tmp_path / "new", "--out", tmp_path / "p.csv", "--json")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["cross", "disc", "disc", "cross", "", ""]
    assert [row["status"] for row in rows[3:]] == ["sure", "unlike_training_data", "unreadable"]
    assert json.loads(result.stdout)["groups"]["b"] == {"cross": 1, "disc": 0, "unsure": 0, "unlike_training_data": 1}


def test_predict_names_what_to_review_and_counts_with_the_answers(data, evaluated, tmp_path):
    write_images(tmp_path / "new", range(100, 130))
    predict = "predict", data / "out/model.cytomodel", tmp_path / "new", "--out", tmp_path / "p.csv", "--sample", 8
    run(*predict)
    first = (tmp_path / "p.csv").read_text()
    rows = list(csv.DictReader(first.splitlines()))
    assert [row["review"] for row in rows].count("sampled") == 8
    assert all((row["review"] == "doubtful") == (row["status"] != "sure") for row in rows)

    def answer(some, label=lambda row: kind_of(int(row["item"][:-4])).upper()):
        (tmp_path / "a.csv").write_text("item;label\n" + "".join(f"{row['item']};{label(row)}\n" for row in some))
        return run(*predict, "--reviewed", tmp_path / "a.csv", "--cutoff", "cross=11", "--json")

    asked = [row for row in rows if row["review"]]
    found = json.loads(answer(asked).stdout)
    crosses = found["reviewed_counts"]["All"]["cross"]
    assert crosses["low"] < crosses["count"] == 10 < crosses["high"] and found["cutoff"] == {"All": "undecided"}
    found = json.loads(answer(rows).stdout)
    assert found["reviewed_counts"]["All"]["cross"] == {"count": 10, "low": 10, "high": 10}
    assert found["cutoff"] == {"All": "not reached"}
    assert (tmp_path / "p.csv").read_text() == first
    assert "no answer for 1 image" in answer(asked[1:]).stderr
    assert "The answers have “disk”" in answer(asked, lambda row: "disk").stderr
    assert json.loads(answer(rows, lambda row: "Other").stdout)["reviewed_counts"]["All"]["other"]["low"] == 30


def test_tables_among_the_images_give_their_groups(data, evaluated, tmp_path):
    for folder, patient in (("a", "Ann"), ("b", "Bo")):
        write_images(tmp_path / folder, [1])
        (tmp_path / folder / "items.csv").write_text(f"item,patient\n1.png,{patient}")
    result = run("predict", data / "out/model.cytomodel", tmp_path, "--out", tmp_path / "p.csv", "--json")
    assert list(json.loads(result.stdout)["groups"]) == ["Ann", "Bo"]


def test_predict_refuses_other_channels_by_name(data, evaluated, tmp_path):
    (tmp_path / "grey.png").write_bytes(png_bytes(drawn("disc", 0)[..., :1]))
    result = run("predict", data / "out/model.cytomodel", tmp_path, "--out", tmp_path / "p.csv")
    assert result.exit_code == 1
    assert "grey.png does not fit: its channels are Grey, and the model needs Red, Green, Blue" in result.stderr
    assert not (tmp_path / "p.csv").exists()


def test_real_mitoses_are_classified_with_slides_held_out(shared):
    folder = shared / "data/mitosis-5-experts"
    printed = run("evaluate", folder / "images", folder / "votes.csv", "--items", folder / "items.csv", "--json").stdout
    result = json.loads(printed)
    assert result["label_counts"] == {"Atypical": 19, "Normal": 614}
    for name in ("rf", "svm"):
        assert result["models"][name]["auc"] >= 0.9
        assert result["models"][name]["balanced_accuracy"] >= 0.8


def test_evaluate_and_predict_replace_only_their_own_results(data, evaluated, tmp_path):
    (tmp_path / "held-out.csv").write_text("item,note\n")
    evaluate = "evaluate", data / "images", data / "votes.csv", "--out"
    assert "held-out.csv, which is not" in run(*evaluate, tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["held-out.csv"]
    assert run(*evaluate, data / "out", "--items", data / "items.csv", "--seed", 1).exit_code == 0

    predict = "predict", data / "out/model.cytomodel", data / "images", "--out", tmp_path / "held-out.csv"
    assert "--overwrite" in run(*predict).stderr
    assert (run(*predict, "--overwrite").exit_code, run(*predict).exit_code) == (0, 0)

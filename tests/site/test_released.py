"""What the last release stored gives the same figures, and the scripts of its manual still run."""

import json
import re
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from cytoquorum.analysis.results import analyze_votes
from cytoquorum.annotate.hosting.backups import restoring
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import tokens
from cytoquorum.annotate.results.for_the_report import counts_of, findings_of
from cytoquorum.commands import import_
from tests.build import noise_png
from tests.vote_tables import PAPER

RELEASED = Path(__file__).parents[1] / "data" / "released"
REWORDED = "sentences", "stands_apart", "rule"


def differences(then, now, where=""):
    """Keys may be added, and sentences reworded."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = ((key, then[key], now.get(key, "missing")) for key in then if key not in REWORDED)
        return [one for key, old, new in pairs for one in differences(old, new, f"{where}/{key}")]
    return [] if now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then) else [(where, then, now)]


def figures_of(study):
    assert (study.questions.count(), study.rounds.count()) == (1, 1)
    return findings_of(counts_of(study)).summary()


@pytest.mark.parametrize("name", ["0001", "0004"])
def test_a_backup_gives_the_same_figures(transactional_db, name):
    restoring.restore(RELEASED.parent / "sites" / f"{name}.zip")
    assert not differences(json.loads((RELEASED / f"{name}.json").read_text()), figures_of(Study.objects.get()))


@pytest.mark.parametrize("name", ["export.zip", "public.zip"])
def test_an_export_gives_the_same_figures(coordinator, tmp_path, name):
    with zipfile.ZipFile(RELEASED / name) as export:
        export.extractall(tmp_path)
    then = json.loads((tmp_path / "analysis.json").read_text())
    # An export has no table of true labels.
    for figures in then, *then["per_observer"].values():
        figures.pop("truth_accuracy", None), figures.pop("against_truth", None)
    assert CliRunner().invoke(import_.command, ["again", "--from", str(RELEASED / name)]).exit_code == 0
    assert not differences(then, figures_of(Study.objects.get()))
    plain = {key: figure for key, figure in then.items() if not isinstance(figure, dict | list)}
    assert not differences(plain, analyze_votes(tmp_path / "votes.csv").summary())


def test_the_scripts_of_its_manual(live_server, workers, coordinator, tmp_path, monkeypatch, capsys):
    rest, votes, pixels = re.findall(r"```python\n(.*?)```", (RELEASED / "api.md").read_text(encoding="utf-8"), re.S)
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("cutouts.zip", "w") as archive:
        for seed, name in enumerate(("a.png", "b.png")):
            archive.writestr(name, noise_png(seed))
    rows = [f"a.png,{n},tumour\nb.png,{n},{'debris' if n else 'tumour'}\n" for n in range(5)]
    Path("votes.csv").write_text("item,observer,label\n" + "".join(rows))
    monkeypatch.setenv("SITE", live_server.url)
    monkeypatch.setenv("TOKEN", tokens.create_token(user=coordinator, name="script"))
    exec(rest, {})
    assert capsys.readouterr().out.splitlines() == ["a.png consensus tumour", "b.png disputed None"]

    Path("votes.csv").write_bytes(PAPER.read_bytes())
    monkeypatch.setattr(
        "cytoquorum.analysis.figures.two_cores.render_each", lambda _, kinds: dict.fromkeys(kinds, b"<svg/>")
    )
    exec(votes, names := {})
    assert (round(names["kappa"], 3), len(names["rows"]), names["estimate"].sensitivity.shape) == (0.709, 617, (11, 2))
    assert Path("report/report.html").exists()

    exec(pixels, names)
    assert sum(names["result"].area_um2.values()) == 512 * 512 / 4

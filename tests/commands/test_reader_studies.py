"""`analyze` on real reader studies. The figures are from psych, lme4, statsmodels, krippendorff and scikit-learn."""

import json
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from cytoquorum.__main__ import main
from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.results import analyze_votes

DATA = Path(__file__).parents[1] / "data"
PEAK_FLOW = DATA / "bland-altman-1986.csv"
SAW_ALL = ["pathologist3254", "pathologist5857", "resident4237", "unknown1105", "unknown6492"]
INSTRUMENTS = ["microscope", "scanner.A", "scanner.B", "scanner.C", "scanner.D"]


@pytest.fixture
def studies(shared):
    return shared / "data" / "reader-studies"


def run(*arguments, fails=False):
    result = CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def analysed(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def near(figures, within=0.00006):
    return pytest.approx([float(figure) for figure in figures.split()], abs=within)


def iccs(found):
    """Each of the three, followed by its interval."""
    return [
        x for name in ("icc_agreement", "icc_consistency", "icc_mean") for x in (found[name], *found["intervals"][name])
    ]


def each(found, key):
    return [found["per_observer"][name][key] for name in sorted(found["per_observer"])]


def test_shrout_and_fleiss():
    found = analysed(DATA / "shrout-fleiss-1979.csv")
    assert (found["kind"], found["final_items"]) == ("number", 6) and "fleiss_kappa" not in found
    assert iccs(found) == near(".2898 .0188 .7611  .7148 .3425 .9459  .6201 .0711 .9272")
    assert each(found, "mean_difference") == near("3.1667 -3.7222 -1.2778 1.8333")


def test_bland_and_altman():
    found = analysed(PEAK_FLOW)
    first, second = found["rounds"]["1"], found["rounds"]["2"]
    assert iccs(found) == iccs(first) == near(".9459 .8574 .9801  .9429 .8499 .9789  .9722 .9232 .9899")
    assert iccs(second) == near(".9493 .8688 .9812  .9500 .8677 .9816  .9740 .9298 .9905")
    for one, figures in (first, "-2.1176 38.7651 -78.10 73.86"), (second, "-9.9412 36.5470 -81.57 61.69"):
        own = one["per_observer"]["wright"]
        assert [own["mean_difference"], own["sd_difference"], *own["limits_of_agreement"]] == near(figures, 0.005)
    [between] = found["between_rounds"]
    assert (between["first"], between["second"]) == ("1", "2")
    assert between["difference"] == pytest.approx(0.9493 - 0.9459, abs=1e-4)
    assert between["intervals"]["difference"][0] < 0 < between["intervals"]["difference"][1]
    alone = analysed(PEAK_FLOW, "--round", "2")
    assert iccs(alone) == iccs(second) and "rounds" not in alone


def test_tabatas_counts(studies):
    found = analysed(studies / "tabata-counts.csv", "--kind", "number", "--truth", studies / "tabata-counts.truth.csv")
    rounds = [found["rounds"][name] for name in INSTRUMENTS]
    assert [iccs(one) for one in rounds] == [
        near(".7340 .6201 .8312  .7548 .6505 .8444  .9324 .8908 .9610"),
        near(".6076 .4683 .7388  .6385 .5090 .7605  .8856 .8150 .9340"),
        near(".7570 .6532 .8459  .7650 .6636 .8514  .9397 .9040 .9649"),
        near(".7568 .6535 .8456  .7589 .6557 .8472  .9396 .9041 .9648"),
        near(".6980 .5775 .8050  .7161 .6019 .8172  .9204 .8724 .9538"),
    ]
    assert each(rounds[0], "mean_difference") == near("-.4813 .3 -.1688 .2375 .1125")
    assert each(rounds[4], "mean_difference") == near("-.0813 -.1125 .4813 -.3312 .0437")
    assert [one["common_items"] for one in each(found, "against_truth")] == [40] * 5


def test_tabatas_cells(studies):
    found = analysed(studies / "tabata-cells.csv", "--truth", studies / "tabata-cells.truth.csv")
    rounds = [found["rounds"][name] for name in INSTRUMENTS]
    assert [one["fleiss_kappa"] for one in rounds] == near(".5485 .4820 .5806 .5807 .5467")
    assert [one["krippendorff_alpha"] for one in rounds] == near(".5490 .4826 .5811 .5812 .5473")
    right = [sum(own["accuracy"] for own in each(one, "against_truth")) / 5 for one in rounds]
    assert right == near(".8039 .7097 .7432 .7058 .7406")
    assert [each(one, "cohen_kappa") for one in found["between_rounds"]] == [
        near(".6082 .4437 .5702 .4851 .4551"),
        near(".5283 .4950 .6891 .5384 .5356"),
        near(".5477 .4168 .5735 .4774 .4913"),
        near(".5558 .3480 .6225 .5424 .6022"),
    ]


def test_lymphocytes_with_holes(studies):
    found = analysed(studies / "htt-tils.csv")["questions"]
    density, stroma = found["til_density"], found["percent_stroma"]
    assert found["roi_label"]["krippendorff_alpha"] == pytest.approx(0.5325, abs=6e-5)
    assert [*iccs(density)[::3], *iccs(stroma)[::3]] == near(".5939 .7409 .8839  .5228 .6799 .8398", 0.0001)
    assert iccs(density) == near(".59 .51 .67  .74 .71 .76  .88 .84 .91", 0.01)
    assert iccs(stroma) == near(".52 .42 .62  .68 .65 .71  .84 .78 .89", 0.01)
    assert [*density["variances"].values(), density["k"]] == near("176.28 58.86 61.66 5.203", 0.006)
    assert [*stroma["variances"].values(), stroma["k"]] == near("296.68 131.07 139.68 4.784", 0.006)
    assert each(stroma, "mean_difference") == near(
        "-8.556 18.745 7.700 3.683 18.987 4.262 -5.360 -22.856 -5.644 11.127 -2.775 -28.182", 0.0006
    )
    assert density["outliers"] == ["pathologist3254", "resident1328"]


def test_lymphocytes_where_complete(studies):
    rows = pl.read_csv(studies / "htt-tils.csv", infer_schema=False).filter(pl.col("observer").is_in(SAW_ALL))
    found = analyze_votes(rows.filter(pl.len().over("item", "question") == 5)).summary()["questions"]
    assert iccs(found["til_density"]) == near(".6013 .4281 .7172  .7201 .6885 .7505  .8829 .7892 .9269")
    assert iccs(found["percent_stroma"]) == near(".4175 .2067 .5795  .6163 .5781 .6540  .7819 .5657 .8733")
    assert [found["roi_label"]["fleiss_kappa"], found["roi_label"]["krippendorff_alpha"]] == near(".5604 .5605")


def test_asthma_with_and_without_an_aid(studies):
    found = analysed(studies / "exact-asthma-rounds.csv")
    assert [(name, one["aided"]) for name, one in found["rounds"].items()] == [("aided", True), ("unaided", False)]
    assert [one["krippendorff_alpha"] for one in found["rounds"].values()] == near(".9529 .9197")
    [between] = found["between_rounds"]
    assert each(between, "items") == [427, 420, 422, 433, 424, 442, 434, 430, 440, 441]
    assert each(between, "cohen_kappa") == near(".9237 .9221 .9331 .8379 .9602 .9904 .9412 .8427 .9709 .9610")
    rows = pl.read_csv(studies / "exact-asthma-rounds.csv")
    whole = analyze_votes(rows.filter(pl.len().over("item", "round") == 10), intervals=False)
    kappas = [whole.of(round=name).analysis.coefficients.fleiss_kappa.value for name in ("unaided", "aided")]
    assert kappas == near(".9281 .9576")


def test_amyloid(studies):
    found = analysed(studies / "amyloid.csv", "--positive", "yes")["questions"]
    for figure in "fleiss_kappa", "krippendorff_alpha":
        assert [found[name][figure] for name in ("cored", "diffuse", "CAA")] == near(".5352 .4708 .7531")


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("exact-mitosis-points", ".7949 .6759 .8958  .8136 .7030 .9061  .9748 .9543 .9885"),
        ("exact-mitosis-points-aided", ".9760 .9572 .9889  .9781 .9611 .9899  .9976 .9955 .9989"),
    ],
)
def test_marked_mitoses_as_counts(studies, name, figures):
    fields = pl.read_csv(studies / "exact-mitosis-points.fields.csv").select("field")
    counts = pl.read_csv(studies / f"{name}.csv", infer_schema=False).pivot(
        "observer", index="field", values="x", aggregate_function="len"
    )
    table = fields.join(counts, "field", "left").fill_null(0).rename({"field": "item"})
    assert iccs(analyze_votes(table).summary()) == near(figures)


def test_kappa_by_tumour_type(shared):
    folder = shared / "data" / "mitosis-5-experts"
    results = analyze_votes(folder / "votes.csv", items=folder / "items.csv", by="Domain")
    kappas = [one["fleiss_kappa"] for one in results.summary()["by"].values()]
    assert [min(kappas), max(kappas)] == near(".17 .59", 0.005)
    assert [row[1] for row in results.charts["by"].rows] == pytest.approx(kappas)
    with pytest.raises(ChoiceNeeded, match=r"--by: .*“domain”"):
        analyze_votes(folder / "votes.csv", items=folder / "items.csv", by="tumour")


@pytest.fixture
def mixed(tmp_path):
    """The peak flows, and a second question: whether each is low. One question's name is no name for a folder."""
    flows = pl.read_csv(PEAK_FLOW, infer_schema=False).with_columns(question=pl.lit("flow"))
    low = pl.when(pl.col("answer").cast(int) < 450).then(pl.lit("yes")).otherwise(pl.lit("no"))
    pl.concat([flows, flows.with_columns(question=pl.lit("../<low>?"), answer=low)]).write_csv(tmp_path / "mixed.csv")
    return tmp_path / "mixed.csv"


def test_options_go_to_the_questions_that_they_suit(mixed):
    found = analysed(mixed, "--positive", "yes", "--cutoff", "450", "--cutoff", "flow=499,5", "--unit", "l/min")
    flow, low = found["questions"].values()
    assert [one["cutoff"] for one in flow["cutoffs"]] == [450, 499.5]
    assert flow["cutoffs"][0]["fleiss_kappa"] == low["fleiss_kappa"]
    assert (flow["kind"], flow["unit"], low["kind"], low["positive"]) == ("number", "l/min", "choice", "yes")
    assert analyze_votes(mixed, cutoff={"flow": [450]}).of("FLOW", 2).summary()["cutoffs"][0]["cutoff"] == 450


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cutoff high", "--cutoff takes a number"),
        ("--cutoff size=3", "There is no question “size”"),
        ("--by scanner", "Give that table with --items"),
        ("--aided 3", "There is no round “3”"),
        ("--question flow --rule majority", "--rule is for labels"),
    ],
)
def test_an_option_that_does_not_fit_is_explained(mixed, options, message):
    assert message in run(mixed, *options.split(), fails=True).output


def test_one_report_holds_every_question_and_round(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr("cytoquorum.analysis.figures.two_cores.render_each", lambda chart, kinds: {"svg": b"<svg/>"})
    out = tmp_path / "report"
    text = run(mixed, "--aided", "2", "--out", out).stdout
    assert "flow: Round 1" in text and "2 (aided)" in text
    folders = sorted(file.parent.name for file in out.glob("*/consensus.csv"))
    assert folders == ["2-flow-round-2-aided", "3-low-round-1", "4-low-round-2-aided"]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<low>" not in page and "effect" not in page.split('id="rounds"')[1].split("</section>")[0]
    assert (page.count("Each observer against themselves</h3>"), page.count("This round was aided")) == (2, 2)
    medians = pl.read_csv(PEAK_FLOW).filter(round=1).group_by("item").agg(pl.median("answer")).sort("item")
    assert pl.read_csv(out / "consensus.csv").sort("item")["final_label"].to_list() == medians["answer"].to_list()
    run(mixed, "--aided", "2", "--out", out)  # it may replace its own files

"""The figures of Svensson, Hübler and Figge (2015), and the reference figures of public vote tables."""

import numpy as np
import pytest

from cytoquorum.analysis.results import analyze_votes
from tests.vote_tables import PAPER


@pytest.fixture(scope="module")
def paper():
    return analyze_votes(PAPER, positive="CTC")


def test_the_papers_figures(paper):
    found = paper.summary()
    expected = {
        "items": 617,
        "observers": 11,
        "votes": 6787,
        "unanimous": 365,
        "consensus_items": 502,
        "consensus_limit": 9,
        "mean_agreement": 0.854840,
        "median_agreement": 0.865478,
        "max_agreement": 0.905997,
        "fleiss_kappa": 0.709483,
        "krippendorff_alpha": 0.709525,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert found["consensus_counts"] == {"CTC": 242, "no CTC": 260}
    assert (found["expected_unanimous"], found["expected_unanimous_paper"]) == pytest.approx((250.2, 260.4), abs=0.05)
    deltas = [7.2, -21.4, 2.8, 58.9, -85.2, 29.2, -87.4, 51.2, 19.3, 32.5, -7.1]
    assert [observer["delta"] for observer in found["per_observer"].values()] == pytest.approx(deltas)
    assert found["outliers"] == ["obs05", "obs07"]
    assert {"votes_per_item", "chance_level", "settled", "unconfirmed"} <= set(found["early_stopping"])


def test_the_papers_counts(paper):
    rows = paper.tables["counts"].rows
    assert [row[2] for row in rows] == [307, 281, 303, 354, 223, 327, 221, 347, 318, 330, 294]
    assert [row[-1] for row in rows] == [244, 244, 248, 258, 206, 257, 210, 260, 255, 250, 245]


def test_the_papers_agreement_on_the_consensus_set(paper):
    pairs = [row[-1] for row in paper.charts["agreement-consensus"].rows]
    assert (np.mean(pairs), np.median(pairs)) == pytest.approx((0.93, 0.95), abs=0.005)
    assert paper.tables["consensus-agreement"].rows[0][1:] == pytest.approx((np.mean(pairs), np.median(pairs)))


def test_the_papers_bars_are_the_spread_among_colleagues(paper):
    grid = paper.analysis.grid
    agreement = (grid[0] == grid[1:]).mean(axis=1)
    differences = ((grid[0] == 0).sum() - (grid[1:] == 0).sum(axis=1)) * 100 / 617
    _, _, _, delta_bar, _, agreement_bar = paper.charts["bias-plot-spread"].rows[0]
    assert agreement_bar == pytest.approx(agreement.std(ddof=1) / 10**0.5)
    assert delta_bar == pytest.approx(differences.std(ddof=1) / 10**0.5)


@pytest.mark.parametrize(
    ("name", "size", "kappa", "alpha", "plurality"),
    [
        ("bluebirds", (108, 39, 4212), 0.1253, 0.1255, 0.7593),
        ("dog", (807, 109, 8070), 0.5194, 0.5194, 0.8222),
        ("rte", (800, 164, 8000), 0.2414, 0.2415, 0.8969),
        ("web", (2665, 177, 15567), None, 0.2104, 0.7307),
        ("product", (8315, 176, 24945), 0.1574, 0.1575, 0.8966),
        ("carcinoma", (118, 7, 826), 0.5117, 0.5123, None),
        ("fleiss1971", (30, 6, 180), 0.4302, 0.4334, None),
        ("anaesthesia", (45, 5, 225), 0.5824, 0.5843, None),
        ("exact-mitosis", (1752, 10, 17520), 0.3013, 0.3013, 0.8179),
        ("exact-asthma", (450, 10, 4331), None, 0.9197, 0.9711),
    ],
)
def test_public_tables(shared, name, size, kappa, alpha, plurality):
    folder = shared / "data" / "votes"
    results = analyze_votes(folder / f"{name}.csv", truth=plurality and folder / f"{name}.truth.csv", intervals=False)
    found = results.summary()
    assert (found["items"], found["observers"], found["votes"]) == size
    assert found["krippendorff_alpha"] == pytest.approx(alpha, abs=5e-5)
    assert kappa is None or found["fleiss_kappa"] == pytest.approx(kappa, abs=5e-5)
    assert plurality is None or found["truth_accuracy"]["plurality"] == pytest.approx(plurality, abs=5e-5)
    assert "bias-plot" in results.charts


def test_the_wide_table_once_its_columns_are_named(shared):
    wide = shared / "data" / "votes" / "mitotic-figures-wide.csv"
    found = analyze_votes(
        wide, item_column=["targetID", "modalityID"], observer_column="observer.*", truth=wide
    ).summary()
    figures = found["items"], found["fleiss_kappa"], found["krippendorff_alpha"], found["truth_accuracy"]["plurality"]
    assert figures == pytest.approx((775, 0.5507, 0.5509, 0.7703), abs=5e-5)

import csv
import re
from datetime import date

import numpy as np
import PIL.Image
import pytest
from sklearn.metrics import cohen_kappa_score

from cytoquorum.analysis.agreement.analysis import analyze
from cytoquorum.analysis.agreement.rules import BINOMIAL, MAJORITY
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures.chart import render
from cytoquorum.analysis.figures.plate import pictures_in, plate
from cytoquorum.analysis.numbers.analysis import analyze_numbers
from cytoquorum.analysis.report.design import Design, RuleChange
from cytoquorum.analysis.report.manuscript import manuscript
from cytoquorum.analysis.report.number_sections import final_section
from cytoquorum.analysis.report.sections import SECTIONS
from cytoquorum.analysis.results import analyze_votes
from tests import number_tables
from tests.vote_tables import PAPER, simulated, table_of


def methods_of(analysis, **design):
    return " ".join(manuscript(analysis, Design(**design)).methods.values())


def test_methods_hold_no_finding_and_claim_nothing_that_a_table_can_not_show():
    found = manuscript(analyze_votes(PAPER).analysis, Design())
    methods = " ".join(found.methods.values())
    assert "9 of 11 votes (chance 0.0327" in methods and not re.search(r"0\.71|502|blind|random order|aid", methods)
    assert "11 observers gave 6,787 answers on 617 images (11 for each image)" in found.results
    assert "Fleiss' kappa 0.71 (0.68 to 0.74)" in found.results and "502 images had a final label" in found.results
    assert "What observers were blind to (8)." in found.to_add
    assert all(reference.split()[0] in methods for reference in found.references)


def test_a_known_design_is_told_and_not_asked_for():
    design = Design(
        question="Atypical?",
        blind=True,
        unblinded=1,
        random_order=True,
        aid="model",
        washout_days=14,
        rule_changes=[RuleChange(BINOMIAL, MAJORITY, date(2026, 3, 1))],
        experts=2,
        newcomers=1,
    )
    found = manuscript(analyze(table_of(simulated(50, 5)), rule=MAJORITY), design)
    for said in [
        "their own random order",
        "a model's suggestion, so their readings were not independent",
        "At least 14 days",
        "1 observer gave some answers after having seen results",
        "more than half of its votes. That was 3 of 5 votes (chance 0.5",
        "changed after results had been seen, from the binomial limit to majority on 2026-03-01",
    ]:
        assert said in " ".join(found.methods.values())
    assert "2 judged such images in their work, 1 had no experience of them and 2 did not state" in found.results
    assert [wanted.rpartition("(")[2] for wanted in found.to_add] == ["2 to 4).", "6 and 7).", "9)."]


def test_methods_name_cohorts_only_where_one_did_not_count_and_give_the_limit_that_applied():
    table = table_of(simulated(40, 12))
    cohorts = dict.fromkeys(table.observers[:4], "experts")
    everyone = analyze(table, cohorts=cohorts, counting_cohorts={"", "experts", "unused"}, planned=12)
    assert "Only the answers" not in methods_of(everyone) and "10 of 12 votes" in methods_of(everyone)
    four = methods_of(everyone.but(counting_cohorts=["experts"]))
    assert "Only the answers of the cohort “experts” were counted" in four
    assert "10 of 12" not in four and "No label can meet that with 4 votes" in four
    assert "of observers in no cohort" in methods_of(everyone.but(counting_cohorts=[""]))


def test_methods_on_numbers_claim_only_what_was_done():
    alone = analyze_numbers(number_tables.table_of(np.full((3, 1), 0.004)))
    assert not re.search("intraclass|variance|interval", methods_of(alone))
    assert "from 0.00400 to 0.00400" in final_section(alone).sentences[0]
    table = number_tables.table_of(np.array([[1.0, 2], [4, 3], [6, 6]]))
    reread = analyze_numbers(table, reread=np.array([np.nan, np.nan, 9]))
    found = manuscript(reread, Design(question="Ki-67 index", blind=True))
    assert "and for 1 image that of a later round's answers" in found.methods["Statistical analysis"]
    assert found.methods["Reading the images"].startswith("The question was “Ki-67 index”. Observers were blind")
    assert "score alike" in found.results
    assert "from 1.50 to 9.00" in final_section(reread).sentences[0]


def test_methods_say_that_single_votes_are_left_out():
    assert "only one vote (2) were left out" in methods_of(analyze(table_of([[0, 1], [0, 0], [1, -1], [-1, 0]])))


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_the_heat_map_holds_each_pairs_kappa(weights):
    grid = simulated(200, 3, 4)
    charts = SECTIONS["agreement"](analyze(table_of(grid, 4), ordered=bool(weights))).charts
    [chart] = (chart for chart in charts if chart.name == "kappa-pairs")
    expected = [cohen_kappa_score(grid[:, a], grid[:, b], weights=weights) for a, b in [(0, 1), (0, 2), (1, 2)]]
    assert [row[3] for row in chart.rows] == pytest.approx(expected)
    assert f">{expected[0]:.2f}<".encode() in render(chart)


def test_the_plate_shows_agreed_and_then_the_most_disputed_of_the_images_at_hand(tmp_path):
    grid = [[0] * 4] * 8 + [[1] * 4, [0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 0, 0], [0, -1, -1, -1]]
    analysis = analyze(table_of(grid), positive="label1")
    (tmp_path / "images").mkdir()
    for number in {*range(13)} - {11}:
        PIL.Image.new("RGB", (8, 8), (number, 0, 0)).save(tmp_path / f"images/item{number:05}.png")
    with pictures_in(tmp_path / "images", analysis.items) as pictures:
        assert pictures("item00009")[0, 0].tolist() == [9, 0, 0]
        rows = plate(analysis, pictures).rows
    assert [row[0] for row in rows] == [1, *[2] * 6, 3, 3]
    assert [rows[place][2] for place in (0, -2, -1)] == ["item00008", "item00010", "item00009"]
    assert plate(analysis, lambda name: None) is None

    results = analyze_votes((analysis.items * 4, np.repeat(list("abcd"), 13), np.abs(grid).T.ravel()), intervals=False)
    assert "Agreed and disputed images" in results.write(tmp_path / "out", images=tmp_path / "images").read_text(
        "utf-8"
    )
    with (tmp_path / "out/figures/plate.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 10
    with pytest.raises(InputError, match="No image in"), pictures_in(tmp_path / "images", ["other.png"]):
        pass

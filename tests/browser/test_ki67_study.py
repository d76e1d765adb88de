"""Three people read the real Ki-67 fields twice, with a choice and a percentage. Their answers are made up."""

import numpy as np
from playwright.sync_api import expect

from cytoquorum.analysis.figures import two_cores
from cytoquorum.annotate.labelling import dealing
from cytoquorum.annotate.models.studies import Study
from tests.browser.test_questions import looked_at
from tests.build import make_observer

# For each round and reader: the percentage of each field, in the order of their names.
PERCENT = {
    1: {"Ann": [15, 8, 22, 35, 12], "Bob": [18, 10, 20, 40, 15], "Cy": [25, 14, 30, 48, 18]},
    2: {"Ann": [16, 7, 25, 33, 12], "Bob": [15, 12, 24, 36, 11], "Cy": [20, 18, 35, 45, 25]},
}
STRONG = {1: {"Ann": "10110", "Bob": "10110", "Cy": "11110"}, 2: {"Ann": "10110", "Bob": "00110", "Cy": "11111"}}


def icc(table):
    """ICC(2,1) of images × readings, by Shrout and Fleiss's formula."""
    (n, k), table = table.shape, table - table.mean()
    rows, columns = k * table.mean(axis=1).var(ddof=1), n * table.mean(axis=0).var(ddof=1)
    error = ((table**2).sum() - (n - 1) * rows - (k - 1) * columns) / ((n - 1) * (k - 1))
    return (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)


def read_all(page, seat, round, *, phone):
    fields = sorted(seat.study.items.values_list("name", flat=True))
    page.goto("/observe/ki-67/")
    for done in range(5 * round - 5, 5 * round):
        looked_at(page, done)
        field = fields.index(dealing.front_of_queue(seat)[0].item.name)
        percent, strong = str(PERCENT[round][seat.name][field]), STRONG[round][seat.name][field] == "1"
        if phone:
            for name in (*percent, "OK", "strong" if strong else "weak"):
                page.locator("section:not([inert])").get_by_role("button", name=name, exact=True).tap()
                page.wait_for_timeout(220)
        else:
            page.keyboard.type(f"{percent}\n{1 if strong else 2}")
        while seat.turns.filter(answered=True).count() == done:
            page.wait_for_timeout(20)
    expect(page.get_by_text("That was the last one")).to_be_visible()


def test_two_rounds_give_the_icc_and_self_agreement(open_page, workers, coordinator, shared, monkeypatch):
    # Drawing has its own tests.
    monkeypatch.setattr(two_cores, "render_each", lambda _, kinds: dict.fromkeys(kinds, b"<svg/>"))
    desk = open_page(coordinator)
    desk.goto("/new-study/")
    desk.get_by_role("link", name="Ki-67 percentage").click()
    desk.get_by_label("Title").fill("Ki-67")
    desk.get_by_role("button", name="Ask another question").click()
    desk.keyboard.type("How intense is the stain?")
    for number, name in enumerate(("strong", "weak"), 1):
        desk.locator(".question").nth(1).get_by_label(f"Label {number}: name").fill(name)
    desk.get_by_role("button", name="Create the study").click()
    desk.get_by_role("link", name="Add images").click()
    desk.get_by_label("Choose a folder").set_input_files(shared / "data" / "ki67-fields" / "images")
    expect(desk.get_by_text("Added 5 images")).to_be_visible()

    seats = [make_observer(Study.objects.get(), name) for name in PERCENT[1]]
    pages = {seat: open_page(seat.user, phone=seat.name == "Cy") for seat in seats}
    for round in PERCENT:
        if round == 2:
            desk.goto("/studies/ki-67/rounds/")
            desk.get_by_label("Washout, in days").fill("0")
            desk.get_by_role("button", name="Start the round").click()
            expect(desk.locator("#round-2")).to_contain_text("0 of 5")
            desk.goto("/studies/ki-67/people/")
            expect(desk.get_by_text("Round 2: 0 of 5")).to_have_count(3)
        for seat, page in pages.items():
            read_all(page, seat, round, phone=seat.name == "Cy")

    first = icc(np.array(list(PERCENT[1].values())).T)
    desk.goto("/studies/ki-67/dashboard/")
    expect(desk.locator(".figures")).to_contain_text(f"{first:.3f}")
    desk.get_by_role("button", name="Report and figures").click()
    with desk.expect_download(timeout=120_000) as download:
        desk.get_by_role("button", name="Download report.html").click(timeout=120_000)
    report = open_page()
    report.set_content(download.value.path().read_text(encoding="utf-8"))
    expect(report.get_by_role("row", name="Agreement, ICC(2,1)").first).to_contain_text(f"{first:.2f}")
    for said in "Differences from round 1", "their own first ones by ICC(2,1)", "are those under the round “1”":
        expect(report.locator("body")).to_contain_text(said)
    for name in PERCENT[1]:
        own = icc(np.array([PERCENT[1][name], PERCENT[2][name]]).T)
        expect(report.get_by_role("row", name=f"{name} 2 5 {own:.2f} (").first).to_be_visible()

"""Real fields go in, their candidates are previewed and cut, observers vote, and the overlay shows the result."""

import shutil

import numpy as np
from playwright.sync_api import expect

from cytoquorum.analysis.imaging.display import Display, composite
from cytoquorum.analysis.imaging.simulation import simulate_fields
from cytoquorum.annotate.fields import catalogue, cutting
from cytoquorum.annotate.items import images
from cytoquorum.annotate.labelling import dealing
from tests.build import make_observer, make_study, vote_all

PIXELS = """canvas => Array.from(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data)"""


def shown(page):
    pixels = np.array(page.locator("#picture canvas").evaluate(PIXELS))
    side = round((len(pixels) / 4) ** 0.5)
    return pixels.reshape(side, side, 4)[..., :3]


def click_field(page, field, x, y):
    box = page.locator("#field").bounding_box()
    page.locator("#field").click(position={"x": box["width"] * x / field.width, "y": box["height"] * y / field.height})


def test_from_real_fields_to_the_overlay(open_page, workers, coordinator, shared, tmp_path):
    study = make_study(coordinator, items=0, planned_votes=5)
    page = open_page(coordinator)
    page.goto(f"/studies/{study.slug}/fields/")
    grey = shutil.copyfile(shared / "data/he-fields/masks/field_0c2550a2.png", tmp_path / "grey.png")
    page.get_by_label("Choose files").set_input_files(
        [*sorted((shared.resolve() / "data/microscope-files").glob("AS_09125*")), grey]
    )
    expect(page.get_by_text("grey.png has 1 channel")).to_be_attached()
    expect(page.get_by_text("The files make 1 field")).to_be_visible()
    expect(page.get_by_role("cell", name="D2 AS_09125_050116030001_D03f00d2.tif")).to_be_visible()
    page.get_by_label("A pixel's edge").fill("1.3")
    page.get_by_role("button", name="Add 1 field").click()

    page.get_by_role("button", name="Next: check the channels").click()
    expect(page.get_by_label("Role").first).to_have_value("nucleus")
    expect(page.get_by_label("Colour", exact=True)).to_have_count(3)
    for index, stain in enumerate(["DNA", "pH3", "Actin"]):
        page.get_by_label("Stain").nth(index).fill(stain)
    page.get_by_label("Full at").first.fill("-5")
    expect(page.get_by_role("alert")).to_contain_text("The range of DNA")
    page.get_by_label("Full at").first.fill("140")

    page.get_by_role("button", name="Next: preview the candidates").click()
    heading = page.locator("#found")
    expect(heading).to_contain_text("candidates")
    everything = heading.inner_text()
    assert 300 < int(everything.split()[0]) < 400
    page.get_by_label("Smallest").fill("19")  # µm, which leaves the largest few
    page.keyboard.press("Tab")
    expect(heading).not_to_have_text(everything)
    count = int(heading.inner_text().split()[0])
    with page.expect_response("**/preview/"):
        page.get_by_label("Diameters in").select_option("px")
    expect(page.get_by_label("Smallest")).to_have_value("14.62")
    expect(page.locator("#sizes")).to_contain_text("pixels across")
    expect(heading).to_have_text(f"{count} candidates")
    assert 5 < count < 60

    field = study.fields.get()
    unwanted = cutting.candidates.candidates(field)[count // 2]
    click_field(page, field, unwanted.x, unwanted.y)
    expect(heading).to_have_text(f"{count - 1} candidates")
    click_field(page, field, 256, 150)
    expect(heading).to_have_text(f"{count} candidates")
    page.reload()
    expect(heading).to_have_text(f"{count} candidates")
    page.get_by_role("button", name="Cut this field").click()
    expect(page.get_by_text(f"Added {count} cutouts from 1 field")).to_be_visible()
    places = np.array(study.items.values_list("x", "y"))
    assert np.hypot(*(places - (256, 150)).T).min() < 2 < np.hypot(*(places - (unwanted.x, unwanted.y)).T).min()

    for name in "ABCD":
        vote_all(make_observer(study, name), "yes")
    observer = make_observer(study, "E")
    voter = open_page(observer.user)
    voter.goto(f"/observe/{study.slug}/")
    expect(voter.locator(".panel .stain")).to_have_text(["DNA", "pH3", "Actin"])
    expect(voter.locator("#scale")).to_contain_text("µm")
    for done, key in enumerate(["1", "1", "2"]):
        expect(voter.locator("#count")).to_have_text(f"{done} / {count}")
        voter.wait_for_timeout(400)
        with voter.expect_response("**/answer/"):
            voter.keyboard.press(key)

    page.goto(field.get_absolute_url())
    page.get_by_role("link", name="Final labels").click()
    expect(page.locator("#classes td")).to_have_text(["2", "0", "1", str(count - 3)])
    agreed = observer.votes.order_by("id").first().item
    click_field(page, field, agreed.x, agreed.y)
    expect(page.locator("#chosen")).to_contain_text("yes: 5 · no: 0")


def test_the_viewer_starts_each_image_alike_and_records_changes(open_page, coordinator):
    study = make_study(coordinator, items=0)
    simulated = next(simulate_fields(1, objects=6, height=300, width=300))
    field = catalogue.add_field(study=study, name=simulated.name, image=simulated.image)
    cutting.cut_objects(field=field, size=64)
    observer = make_observer(study, "A")
    observer.colour_vision = "deficient"
    observer.save()
    page = open_page(observer.user, phone=True)
    page.goto(f"/observe/{study.slug}/")
    expect(page.locator(".panel")).to_have_count(3)

    def standard():
        pixels = images.load_image(dealing.next_turns(observer)[0].item.file).pixels
        return composite(pixels, Display.from_json(study.display))

    def vote():
        page.wait_for_timeout(400)
        with page.expect_response("**/answer/"):
            page.locator("#answers button").first.tap()

    for part in ["#frame", ".panel >> nth=2", "#answers"]:
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert np.abs(shown(page) - standard()).max() <= 2
    page.keyboard.press("+")
    vote()

    page.get_by_role("button", name="DAPI").tap()
    assert shown(page)[..., 2].max() == 0 < standard()[..., 2].max()
    page.keyboard.press("q")
    page.keyboard.press("ArrowUp")
    assert shown(page).mean() > 1.2 * standard().mean()
    vote()

    assert np.abs(shown(page) - standard()).max() <= 2
    page.keyboard.press("v")
    expect(page.locator("#cutout-box")).to_be_visible()
    assert np.abs(shown(page)[64:128, 64:128] - standard())[24:40, 24:40].max() <= 2
    vote()

    expect(page.locator("#cutout-box")).to_be_hidden()
    vote()
    page.get_by_role("button", name="Colour-blind palette").tap()
    assert np.abs(shown(page) - standard()).max() > 2
    vote()
    assert list(observer.votes.order_by("id").values_list("display_changed", flat=True)) == [0, 1, 1, 0, 1]

"""The painter in Chromium: from strokes on a real Ki-67 field to a study, and with fingers and a pen."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.reading import read_image
from cytoquorum.annotate.fields.catalogue import add_field
from cytoquorum.annotate.models.paintings import Stroke
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.painter import classes, strokes
from cytoquorum.annotate.painter.demo import add_painted_study
from tests.build import make_study, make_user
from tests.ki67 import KI67_STROKES, changes


def on_screen(page, x, y):
    box, width = page.locator("#sheet").bounding_box(), int(page.locator("#strokes").get_attribute("width"))
    return {"x": box["x"] + (x + 0.5) * box["width"] / width, "y": box["y"] + (y + 0.5) * box["width"] / width}


def drag(page, x0, y0, x1, y1):
    page.mouse.move(**on_screen(page, x0, y0))
    page.mouse.down()
    page.mouse.move(**on_screen(page, x1, y1), steps=3)
    page.mouse.up()


def settled(page):
    expect(page.locator("#status")).to_have_text("Saved")


def test_from_strokes_on_a_ki67_field_to_a_study(open_page, workers, coordinator, shared):
    study = make_study(coordinator, items=0)
    add_field(study=study, name="ki67.png", image=read_image(shared / "data/ki67-fields/images/OS-2-ndpi_x0_y0.png"))
    page = open_page(coordinator)
    page.goto(study.get_absolute_url())
    page.get_by_role("link", name="Pixel classifier").click()
    page.get_by_role("button", name="Paint Ki-67").click()
    expect(page.locator("#picture")).to_be_visible()

    for key, missing in {"1": "Background, Negative nuclei, ", "2": "Negative nuclei, ", "3": ""}.items():
        expect(page.get_by_text(f"No strokes yet: {missing}Positive nuclei.")).to_be_visible()
        page.keyboard.press(key)
        for line in KI67_STROKES[int(key)]:
            drag(page, *line)
    settled(page)
    expect(page.locator("#mask")).to_have_js_property("naturalWidth", 1024)
    expect(page.get_by_text("correct on strokes left out of training, in this field")).to_be_visible()
    # QuPath finds 12% to 21% in the whole region, of which this corner is a busy part.
    assert 12 < float(page.locator("#index-by-count").inner_text().rstrip("%")) < 35
    assert 12 < float(page.locator("#index-by-area").inner_text().rstrip("%")) < 40
    page.keyboard.press("u")
    expect(page.locator("#mask")).to_be_hidden()
    expect(page.locator("#doubt")).to_be_visible()

    page.get_by_role("link", name="Make cutouts").click()
    page.get_by_label("Title of the new study").fill("Brown nuclei")
    page.get_by_role("button", name="Make a new study").click()
    page.get_by_role("button", name="Open the study").click()
    expect(page.get_by_role("heading", name="Brown nuclei")).to_be_visible()
    items = Study.objects.get(title="Brown nuclei").items.all()
    assert 40 < len(items) < 75
    assert any(abs(item.x - 478) + abs(item.y - 360) < 10 for item in items)  # a brown nucleus that was not painted


def is_in_sight(cell):
    """Without scrolling sideways, in the window or in a table's own frame."""
    return cell.evaluate(
        """cell => cell.getBoundingClientRect().right
            <= Math.min(innerWidth, cell.closest('.scroll').getBoundingClientRect().right + 1)"""
    )


def test_a_field_from_another_scanner_is_held_back_until_accepted(open_page, workers, coordinator, shared):
    study, colleague = make_study(coordinator, items=0), make_user("Dr Annemarie Colleague-Hernandez")
    study.coordinators.add(colleague)
    painted, like, other = (
        add_field(study=study, name=name, image=read_image(shared / "data/ki67-fields/images" / name))
        for name in ("OS-2-ndpi_x0_y0.png", "OS-2-ndpi_x1100_y0.png", "OS-2-vsi_x0_y0.png")
    )
    study.fields.update(pixel_size_um=0.227)
    classes.set_classes(study=study, by=coordinator, drafts=classes.PRESETS["Ki-67"])
    for user in (coordinator, colleague):
        painting = strokes.painting_for(classes.painter_for(study, user), painted, 1)
        strokes.change_strokes(painting=painting, changes=changes())
    page, base = open_page(coordinator), f"{study.get_absolute_url()}painter/"
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{base}{like.pk}/1/")
    expect(page.locator("#results")).to_contain_text("in OS-2-ndpi_x0_y0.png. Not measured here.")
    expect(page.get_by_role("row", name="Positive nuclei")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("unlike those that you painted")).to_be_visible()
    expect(page.locator("#results")).not_to_contain_text("%")

    page.get_by_role("link", name="Classify all fields").click()
    page.get_by_role("button", name="Classify").click()
    total = page.get_by_role("row", name="all images").get_by_role("cell")
    expect(page.get_by_role("row", name=other.name)).to_contain_text("No figures")
    without = int(total.nth(4).inner_text())
    assert page.get_by_role("columnheader").nth(4).inner_text() == "Positive nuclei, count"
    assert all(map(is_in_sight, total.all()))
    page.get_by_role("link", name=other.name).click()
    page.get_by_role("button", name="accept this field").click()
    expect(page.locator("#index-by-area")).to_be_visible()
    page.get_by_role("link", name="Classify all fields").click()
    expect(page.get_by_role("row", name=other.name)).to_contain_text("%")
    assert int(total.nth(4).inner_text()) > without

    page.get_by_role("link", name="Agreement").click()
    page.get_by_role("button", name="Compare on 1 image").click()
    dice = page.get_by_role("row", name=colleague.name).get_by_role("cell").last
    expect(dice).to_have_text("1.000")
    assert is_in_sight(dice)


def test_presets_that_count_and_results_that_follow_their_fields(open_page, workers, coordinator):
    page, classes_of = open_page(coordinator), np.ones((120, 200), np.uint8)
    page.on("dialog", lambda dialog: dialog.accept())
    y, x = np.mgrid[:120, :200]
    classes_of[(y % 40 - 20) ** 2 + (x % 40 - 20) ** 2 < 100] = 2
    classes_of[80:] = 3  # tissue, which is as dark as the background in fluorescence
    lines = {"1": (10, 40, 90, 40), "2": (16, 20, 24, 20), "3": (10, 100, 90, 100)}
    for preset, shades, keys in [("H&E", [0, 230, 60, 150], "123"), ("Fluorescence", [0, 20, 180, 20], "12")]:
        study = make_study(coordinator, items=0, title=preset)
        for seed in range(2):
            pixels = np.random.default_rng(seed).normal(np.take(shades, classes_of), 3).astype(np.uint8)
            field = add_field(study=study, name=f"{seed}.png", image=Image(pixels[..., None], ("",), 0.5))
        page.goto(f"{study.get_absolute_url()}painter/")
        page.get_by_role("button", name=f"Paint {preset}").click()
        settled(page)
        for key in keys:
            page.keyboard.press(key)
            drag(page, *lines[key])
        settled(page)
        expect(page.locator("#results td:last-child")).to_have_text(["", "10", ""][: len(keys)])
        expect(page.locator("#results")).not_to_contain_text("Index")

    page.get_by_role("link", name="Classify all fields").click()
    page.get_by_role("button", name="Classify").click()
    expect(page.get_by_role("row", name="all images").get_by_role("cell").nth(1)).to_have_text("20")
    results, area = page.url, page.get_by_role("row", name=field.name).get_by_role("cell").last
    before = int(area.inner_text())
    page.goto(field.get_absolute_url())
    page.get_by_label("A pixel's edge").fill("0.25")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.goto(results)
    assert int(area.inner_text()) == pytest.approx(before / 4, abs=1)
    expect(page.get_by_text("1.png got another pixel size")).to_be_visible()
    page.goto(field.get_absolute_url())
    page.get_by_role("button", name="Remove the field").click()
    expect(page.get_by_text("is removed.")).to_be_visible()
    page.goto(results)
    expect(page.get_by_text("1.png was removed")).to_be_visible()
    expect(page.locator("tbody td:first-child")).to_have_text(["0.png"])


@pytest.fixture
def painting(coordinator, workers):
    painting = add_painted_study(by=coordinator)
    Stroke.objects.all().delete()
    return painting


def test_keys_undo_and_strokes_that_outlast_a_lost_connection(open_page, coordinator, painting):
    page = open_page(coordinator)
    page.goto(painting.get_absolute_url())
    settled(page)
    for key in ["2", "]", "+", "ArrowLeft"]:
        page.keyboard.press(key)
    drag(page, 200, 200, 260, 230)
    page.keyboard.press("e")
    drag(page, 230, 180, 230, 260)
    drag(page, 240, 180, 240, 260)
    for key in ["Control+z", "z", "y"]:
        page.keyboard.press(key)
    settled(page)
    kept = [
        (stroke.pixel_class and stroke.pixel_class.number, stroke.size, stroke.points)
        for stroke in painting.strokes.all()
    ]
    assert [(number, size, points[:2] + points[-2:]) for number, size, points in kept] == [
        (2, 8, [200, 200, 260, 230]),
        (None, 8, [230, 180, 230, 260]),
    ]

    page.route("**/state/", lambda route: route.abort())
    page.keyboard.press("3")
    drag(page, 250, 250, 280, 250)
    expect(page.locator("#status")).to_contain_text("Not saved")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.unroute("**/state/")
    settled(page)
    assert painting.strokes.count() == 3
    opacity = "([x, y]) => document.getElementById('strokes').getContext('2d').getImageData(x, y, 1, 1).data[3]"
    assert [page.evaluate(opacity, place) for place in ([210, 205], [230, 215], [265, 250])] == [255, 0, 255]


def test_removing_a_field_names_its_strokes_and_tells_whoever_paints_it(open_page, coordinator, painting):
    colleague = make_user("colleague")
    painting.field.study.coordinators.add(colleague)
    theirs, page = open_page(colleague), open_page(coordinator)
    theirs.goto(painting.get_absolute_url())
    settled(theirs)
    drag(theirs, 200, 200, 260, 230)
    settled(theirs)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(painting.field.get_absolute_url())
    page.get_by_text("Remove the field").dispatch_event("click")
    expect(page.get_by_text("1 by colleague")).to_be_visible()
    drag(theirs, 100, 100, 160, 130)
    settled(theirs)
    page.get_by_role("button", name="Remove the field and its strokes").click()
    expect(page.get_by_text("2 by colleague")).to_be_visible()
    page.get_by_role("button", name="Remove the field and its strokes").click()
    expect(page.get_by_text("is removed.")).to_be_visible()
    drag(theirs, 300, 100, 360, 130)
    expect(theirs.locator("#status")).to_contain_text("this field has been removed")


def test_a_second_tab_leaves_the_unsaved_strokes_of_the_first(open_page, coordinator, painting):
    page = open_page(coordinator)
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(painting.get_absolute_url())
        settled(tab)
    page.route("**/state/", lambda route: route.abort())
    drag(page, 200, 200, 260, 230)
    expect(page.locator("#status")).to_contain_text("Not saved")
    with other.expect_response("**/state/"):
        drag(other, 100, 100, 160, 130)
    settled(other)
    page.close()
    other.reload()
    settled(other)
    assert sorted(stroke.points[0] for stroke in painting.strokes.all()) == [100, 200]


def test_a_finger_paints_two_zoom_and_a_pen_takes_over(open_page, coordinator, painting):
    page = open_page(coordinator, phone=True)
    page.goto(painting.get_absolute_url())
    settled(page)
    device = page.context.new_cdp_session(page)

    def touch(*moments):
        places = [[on_screen(page, *finger) | {"id": n} for n, finger in enumerate(moment)] for moment in moments]
        for kind, points in zip(["touchStart", "touchMove", "touchEnd"], [*places, []], strict=True):
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch([(100, 100)], [(200, 150)])
    before = page.locator("#sheet").bounding_box()["width"]
    touch([(200, 250), (300, 250)], [(150, 250), (350, 250)])
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(2 * before, rel=0.05)

    for kind, x in [("mousePressed", 240), ("mouseMoved", 280), ("mouseReleased", 280)]:
        pen = {"type": kind, "pointerType": "pen", "button": "left", "buttons": int(kind != "mouseReleased")}
        device.send("Input.dispatchMouseEvent", pen | on_screen(page, x, 260))
    touch([(220, 220)], [(260, 260)])  # with a pen about, a finger only moves the image
    settled(page)
    assert [stroke.points[-2:] for stroke in painting.strokes.all()] == [[200, 150], [280, 260]]

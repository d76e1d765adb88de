"""Correcting a field's outlines by hand: each click does what the page said it would."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cytoquorum.analysis.imaging.objects import objects_from_labels
from cytoquorum.analysis.imaging.outlines import objects_at
from cytoquorum.analysis.imaging.reading import read_image
from cytoquorum.annotate.fields import candidates, catalogue, cutting
from tests.build import make_study


@pytest.fixture
def field(coordinator, shared):
    image = read_image(shared / "data/he-fields/images/field_0c2550a2.png")
    return catalogue.add_field(study=make_study(coordinator, items=0), name="a.png", image=image)


def opened(open_page, coordinator, field, **options):
    page = open_page(coordinator, **options)
    page.goto(field.get_absolute_url())
    expect(page.locator("#found")).to_contain_text("candidate")
    return page


def on_screen(page, field, x, y):
    page.locator("#field").scroll_into_view_if_needed()
    box = page.locator("#field").bounding_box()
    return box["x"] + box["width"] * x / field.width, box["y"] + box["height"] * y / field.height


def kept(field):
    field.refresh_from_db()
    return {(round(one.x), round(one.y)) for one in candidates.candidates(field)}


def test_a_click_on_an_outline_removes_it_and_a_second_cut_takes_only_new_ones(open_page, workers, coordinator, field):
    page = opened(open_page, coordinator, field)
    objects, before = candidates.candidates(field), kept(field)
    rng = np.random.default_rng(0)
    chosen = rng.choice(objects, 30, replace=False)
    for done, one in enumerate(chosen, start=1):
        # A line that two objects share belongs to neither.
        others = np.concatenate(
            [np.linspace(o.outline, np.roll(o.outline, 1, 0), 40) for o in objects if o is not one], 1
        )
        own = [corner for corner in one.outline if np.linalg.norm(others - corner, axis=2).min() > 0.25]
        x, y = rng.choice(own).clip(0.2, (field.width - 0.2, field.height - 0.2))
        page.mouse.move(*on_screen(page, field, x, y))
        expect(page.locator("#hint")).to_have_text("Click to remove this object.")
        page.mouse.click(*on_screen(page, field, x, y))
        expect(page.locator("#found")).to_have_text(f"{len(objects) - done} candidates")
    assert before - kept(field) == {(round(one.x), round(one.y)) for one in chosen}

    left, items = len(objects) - 30, field.study.items
    page.get_by_role("button", name="Cut this field").click()
    expect(page.get_by_text(f"Added {left} cutouts")).to_be_visible()
    earlier = cutting.cut_objects_of(field)
    page.goto(field.get_absolute_url())
    expect(page.locator("#found")).to_have_text(f"{left} cut out, 0 new")
    expect(page.get_by_label("A cutout's side")).not_to_be_editable()
    corners = np.concatenate([one.outline for one in objects])
    missed = max(rng.uniform(20, 230, (200, 2)), key=lambda place: np.linalg.norm(corners - place, axis=1).min())
    page.mouse.click(*on_screen(page, field, *missed))
    expect(page.locator("#found")).to_have_text(f"{left} cut out, 1 new")
    page.get_by_label("Touching nuclei").fill("4")
    expect(page.get_by_role("button", name="Cut the new ones")).to_be_enabled()
    new = int(page.locator("#found").inner_text().split()[-2])
    page.get_by_role("link", name="All fields").click()
    page.get_by_role("button", name="Cut it").click()
    expect(page.get_by_text(f"Added {new} cutout")).to_be_visible()
    later = list(items.order_by("id").values_list("x", "y")[left:])
    assert len(kept(field)) > left + new and objects_at(earlier, later) == [None] * new
    assert np.linalg.norm(later - missed, axis=1).min() < 2
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="All fields").click()
    page.get_by_role("button", name="Undo the last cut").click()
    expect(page.get_by_text(f"Took {new} cutout")).to_be_visible()
    assert items.count() == left


@pytest.mark.parametrize("phone", [False, True])
def test_halves_are_replaced_joined_and_split(open_page, workers, coordinator, field, phone):
    labels = np.zeros((field.height, field.width), np.uint8)
    labels[40:70, 40:55], labels[40:70, 55:70], labels[140:170, 140:155], labels[140:170, 155:170] = 1, 2, 3, 4
    candidates.give_objects(field=field, objects=objects_from_labels(labels))
    page = opened(open_page, coordinator, field, phone=phone)

    def click(*places, leaves):
        for place in places:
            (page.touchscreen.tap if phone else page.mouse.click)(*on_screen(page, field, *place))
        expect(page.locator("#found")).to_have_text(f"{leaves} candidates")

    click((47, 55), leaves=3)
    page.mouse.move(*on_screen(page, field, 47, 55))
    page.mouse.down(click_count=2)  # the second half of a double click, which must not bring it back
    page.mouse.up(click_count=2)
    click((147, 155), leaves=2)
    click((47, 45), (147, 145), leaves=4)
    click((47, 55), (63, 55), leaves=2)
    click((55, 55), leaves=3)
    page.get_by_label("Join").check()
    click((147, 150), (163, 160), leaves=2)
    assert kept(field) == {(55, 55), (155, 155)}
    page.get_by_label("Split", exact=True).check()
    click((155, 147), (155, 163), leaves=3)
    assert np.allclose(sorted(kept(field), key=sum), [(55, 55), (155, 147.5), (155, 162.5)], atol=1)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cut this field").click()
    expect(page.get_by_text("Added 3 cutouts")).to_be_visible()
    page.get_by_role("button", name="Undo this cut").click()
    expect(page.get_by_text("Took 3 cutouts out")).to_be_visible()
    page.goto(field.get_absolute_url())
    expect(page.locator("#found")).to_have_text("3 candidates")
    catalogue.remove_field(field=field, by=coordinator)
    click((55, 55), leaves=3)
    expect(page.get_by_role("alert")).to_contain_text("This field has been removed")

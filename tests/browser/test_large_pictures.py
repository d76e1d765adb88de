"""Whole fields in the viewer: every pixel by mouse, keys and fingers."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cytoquorum.annotate.classifiers import suggesting
from cytoquorum.annotate.labelling import adjudication
from tests.build import make_observer, sign_in
from tests.fields import decoded, stains, study_of, tissue

SLOW_PHONE = {"offline": False, "latency": 150, "downloadThroughput": 200_000, "uploadThroughput": 94_000}
VIEW = """() => ["zoom", "x", "y"].map((name) => Number(views.style.getPropertyValue(`--${name}`)))"""


def opened(open_page, study, **kind):
    observer = make_observer(study, "A")
    return open_page(observer.user, **kind), observer


def sharp(page):
    page.wait_for_timeout(300)
    expect(page.locator("#detail:is([data-is=sharp], [data-is=''])")).to_be_attached()


def on_screen(page, part="#frame"):
    return decoded(page.locator(part).screenshot())[..., :3].astype(int)


def fingers(session, *paths):
    """Each path is where a finger starts and ends."""
    for kind, share in [("touchStart", 0), *(("touchMove", step / 5) for step in range(1, 6))]:
        places = [np.add(start, share * np.subtract(end, start)) for start, end in paths]
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_fields_of_4096_pixels_are_labelled_on_a_throttled_phone_down_to_one_pixel(open_page, coordinator):
    fields = [tissue(seed, 4096, 4096) for seed in range(2)]
    for pixels in fields:
        pixels[4090, 4085] = 0
    page, observer = opened(open_page, study_of(coordinator, fields), phone=True)
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", SLOW_PHONE)
    replies = []
    page.on("response", lambda reply: "/tiles/" in reply.url and replies.append(reply))
    page.goto("/observe/pilot/")
    sharp(page)
    expect(page.locator("#mark")).to_be_hidden()
    assert (on_screen(page)[-250:-60].sum(axis=2) > 60).any()
    asked = [reply.url for reply in replies]  # The overview is sharp at this size, and is fetched once.
    assert all(url.endswith("/0/0/0") for url in asked) and len(set(asked)) == len(asked)

    frame = page.locator("#frame").bounding_box()
    x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
    fingers(session, [(x - 20, y), (x - 160, y)], [(x + 20, y), (x + 160, y)])
    sharp(page)
    assert page.evaluate(VIEW)[0] > 4
    for _ in range(5):
        fingers(session, [(x + 170, y + 170), (x - 170, y - 170)])
    for _ in range(2):  # into the lower right corner
        fingers(session, [(x + 150, y + 150), (x + 180, y + 180)], [(x + 140, y + 140), (x + 110, y + 110)])
        for _ in range(3):
            fingers(session, [(x + 170, y + 200), (x - 170, y - 200)])
    sharp(page)
    tile = decoded(page.request.get(next(reply.url for reply in replies if reply.url.endswith("/3/7/7"))).body())
    assert np.argwhere(tile.max(axis=2) < 90).tolist() == [[4090 - 3584, 4085 - 3584]]
    page.wait_for_timeout(700)  # It springs back from beyond its edge.
    scale = page.evaluate(VIEW)[0] * frame["width"] / 4096
    seen = on_screen(page)
    dark = np.argwhere(seen[-90:-1, -120:-1].max(axis=2) < 90).mean(axis=0) - (90, 120)
    assert scale > 3 and dark == pytest.approx(np.array([-5.5, -10.5]) * scale, abs=2.5)

    for done in range(2):
        expect(page.locator("#count")).to_have_text(f"{done} / 2")
        sharp(page)
        with page.expect_response("**/answer/"):
            page.locator("#answers button").first.tap()
        assert done or page.evaluate(VIEW) == [1, 0, 0]
    assert list(observer.votes.values_list("display_changed", flat=True)) == [False, False]


def test_mouse_and_keys_reach_a_stained_pixel_with_a_true_scale_bar_and_the_channel_controls(open_page, coordinator):
    pixels = stains(0, 700, 1101)
    pixels[690, 1090, 1] = 3000
    page, observer = opened(open_page, study_of(coordinator, [pixels]))
    page.goto("/observe/pilot/")
    sharp(page)
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2)
    page.mouse.wheel(0, -300)
    sharp(page)
    assert page.evaluate(VIEW)[0] > 1.2
    for _ in range(12):
        page.keyboard.press("+")
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] / 2 - 160, frame["y"] + frame["height"] / 2, steps=4)
    page.mouse.up()
    sharp(page)
    assert page.evaluate(VIEW)[1] == pytest.approx(160 / 8, abs=2)
    for key in ["Shift+ArrowRight"] * 32 + ["Shift+ArrowDown"] * 22:
        page.keyboard.press(key)
    sharp(page)

    def green(part="#frame"):
        seen = on_screen(page, part)
        return np.argwhere((seen[..., 1] > 200) & (seen[..., 0] < 60))

    assert np.ptp(green(), axis=0) + 1 == pytest.approx([8, 8], abs=1)
    assert green().min(axis=0) == pytest.approx([frame["height"] - 80, frame["width"] - 88], abs=2)
    bar = page.locator("#scale")
    assert bar.bounding_box()["width"] == pytest.approx(float(bar.inner_text().split()[0]) / 0.5 * 8, abs=1)
    assert [on_screen(page, f".panel canvas >> nth={n}")[2:-2, 2:-2].max() > 200 for n in range(3)] == [0, 1, 0]
    expect(page.locator("#gain")).to_have_text("100%")
    page.keyboard.press("w")
    assert not len(green())
    page.keyboard.press("Escape")
    sharp(page)
    assert page.evaluate(VIEW) == [1, 0, 0] and len(green()) > 1000
    with page.expect_response("**/answer/"):
        page.keyboard.press("1")
    assert observer.votes.get().display_changed


def test_tiles_wait_for_the_next_images_overview(open_page, coordinator):
    page, _ = opened(open_page, study_of(coordinator, [stains(seed, 300, 600) for seed in range(2)]))
    asked, held = [], []
    page.on("request", lambda request: "/tiles/" in request.url and asked.append(request.url))
    page.route(
        "**/0/0/0", lambda route: route.continue_() if route.request.resource_type == "image" else held.append(route)
    )
    page.goto("/observe/pilot/")
    expect(page.locator("#gestures > *")).to_be_attached()
    page.wait_for_timeout(300)
    assert len(asked) == 2
    held[0].continue_()
    sharp(page)
    assert len(asked) > 2


def test_fields_in_the_grid_count_only_once_they_have_come_and_open_to_every_pixel(open_page, coordinator, client):
    study = study_of(coordinator, [tissue(seed, 700, 1100) for seed in range(3)])
    review = suggesting.pile(study, "unlabelled")
    for item in study.items.all():
        review.tiles.create(item=item, suggested=study.labels.first().pk, confidence=item.pk)
    page, held = open_page(coordinator, phone=True), []
    page.route("**/thumbnails/*", lambda route: held.append(route), times=1)
    page.goto(review.get_absolute_url())
    expect(page.locator(".tile img[src]")).to_have_count(2)
    expect(page.locator("#onward")).to_contain_text("Show the rest")
    held[0].abort()
    expect(page.locator("#onward")).to_contain_text("Accept the page")
    page.locator("#large").tap()
    sharp(page)
    with page.expect_response("**/tiles/2/1/0") as tile:
        for _ in range(4):
            page.keyboard.press("+")
    sign_in(client, make_observer(study, "A").user)
    assert tile.value.ok and {client.get(url).status_code for url in (tile.value.url, held[0].request.url)} == {404}
    study.items.update(excluded_reason="blurred")
    assert {page.request.get(url).status for url in (tile.value.url, held[0].request.url)} == {404}


def test_an_image_that_the_grid_cannot_show_holds_up_no_other_and_waits_for_another_try(open_page, coordinator):
    study = study_of(coordinator, [tissue(seed, 700, 1100) for seed in range(2)])
    review = suggesting.pile(study, "unlabelled")
    for item in study.items.all():
        review.tiles.create(item=item, suggested=study.labels.first().pk, confidence=item.pk)
    page, broken = open_page(coordinator), f"**/thumbnails/{review.tiles.first().pk}"
    page.route(broken, lambda route: route.fulfill(status=404))
    page.goto(review.get_absolute_url())
    expect(page.get_by_role("button", name="Image 1: Cannot be shown")).to_be_visible()
    page.get_by_role("button", name="Accept the page").click()
    expect(page.get_by_role("heading", name="Some images could not be shown")).to_be_visible()
    assert review.tiles.filter(answered_at=None).count() == 1
    page.unroute(broken)
    page.get_by_role("button", name="Try them again").click()
    expect(page.locator(".tile img[src]")).to_have_count(2)
    page.get_by_role("button", name="Accept the page").click()
    expect(page.get_by_role("heading", name="Nothing is left to review")).to_be_visible()
    assert not review.tiles.filter(answered_at=None).exists()


def test_a_cutout_keeps_its_mark_needs_no_library_and_outlasts_a_lost_connection(open_page, coordinator):
    pixels = tissue(0, 200, 200)
    page, _ = opened(open_page, study_of(coordinator, [pixels]))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.route("**/tiles/**", lambda route: route.abort(), times=1)
    page.goto("/observe/pilot/")
    expect(page.locator("#mark")).to_be_visible()
    assert page.locator("#picture img").evaluate("image => image.naturalWidth") == 200
    before = page.locator("#mark").bounding_box()["y"]
    for key in ("+", "+", "Shift+ArrowDown"):
        page.keyboard.press(key)
    height = page.locator("#frame").bounding_box()["height"]
    assert before - page.locator("#mark").bounding_box()["y"] == pytest.approx(height / 4, abs=1)
    assert sum("/tiles/" in url for url in asked) == 2 and not [url for url in asked if "seadragon" in url]


def test_an_adjudicator_zooms_into_a_field_whose_tiles_no_other_member_gets(open_page, coordinator, client):
    study = study_of(coordinator, [tissue(0, 1100, 1500)])
    page, observer = opened(open_page, study)
    adjudicator = adjudication.appoint(study=study, by=None, user=observer.user, sees_tallies=False)
    case = adjudicator.cases.create(item=study.items.get())
    page.goto(f"/observe/pilot/adjudicate/?case={case.token}")
    sharp(page)
    with page.expect_response("**/tiles/*/2/1/1") as tile:
        for _ in range(4):
            page.keyboard.press("+")
    assert tile.value.ok and sign_in(client, coordinator).get(tile.value.url).status_code == 404

"""Large pictures as tiles and thumbnails: complete, blind and guarded."""

import base64
import io
import json

import numpy as np
import PIL.Image
import pytest
from PIL.JpegImagePlugin import get_sampling

from cytoquorum.analysis.imaging.display import Display, png_bytes, scale_channels
from cytoquorum.analysis.imaging.image import RGB_NAMES, Image
from cytoquorum.analysis.imaging.writing import read_rows, tiff_bytes
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.items import examples, pictures
from cytoquorum.annotate.labelling import dealing, observing
from cytoquorum.annotate.results.for_the_report import counts_of, design_of
from tests.build import make_observer, sign_in, vote_all
from tests.fields import decoded, stains, study_of, tissue


def first_picture(client, study, orientation=0):
    observer = make_observer(study, "A")
    sign_in(client, observer.user)
    dealing.next_turns(observer)
    observer.turns.update(orientation=orientation)
    return observer, observing.queue_for(observer)["turns"][0]["picture"]


def put_together(client, picture):
    """As (height, width, channels), from the tiles of the last level."""
    url, side, level, _ = picture["tiles"].values()

    def tile(column, row):
        pixels = decoded(client.get(f"{url}{level}/{column}/{row}").content)
        return np.dstack(np.split(pixels, len(picture["channels"]) or 1))

    columns, rows = (range(-(-picture[way] // side)) for way in ("width", "height"))
    return np.vstack([np.hstack([tile(column, row) for column in columns]) for row in rows])


@pytest.mark.parametrize(
    ("shape", "orientation", "turned"),
    [
        ((300, 1025), 0, lambda pixels: pixels),
        ((513, 340), 7, lambda pixels: pixels[::-1, ::-1]),
        ((530, 530), 5, lambda pixels: pixels[:, ::-1].swapaxes(0, 1)),
    ],
)
def test_tiles_hold_every_value_of_every_channel_however_turned(client, coordinator, shape, orientation, turned):
    pixels = stains(0, *shape)
    pixels[..., 0] += np.random.default_rng(0).integers(0, 2000, shape, dtype=np.uint16)
    study = study_of(coordinator, [pixels])
    _, picture = first_picture(client, study, orientation)
    expected = turned(scale_channels(pixels, Display.from_json(study.display)))
    assert np.array_equal(put_together(client, picture), expected) and picture["um"] == 0.5
    step = 2 ** picture["tiles"]["last_level"]
    overview = np.dstack(np.split(decoded(client.get(picture["src"]).content), 3))
    assert overview.shape[:2] == tuple(-(-side // step) for side in shape)
    assert np.abs(overview[0, 0] - expected[:step, :step].mean(axis=(0, 1))).max() < 2


@pytest.mark.parametrize(("side", "channels", "is_jpeg"), [(512, 3, False), (513, 3, True), (600, 1, False)])
def test_only_large_colour_pictures_are_jpeg_and_the_methods_say_so(client, coordinator, side, channels, is_jpeg):
    pixels = tissue(1, side, side)[..., :channels]
    study = study_of(coordinator, [pixels])
    observer, picture = first_picture(client, study)
    sent = PIL.Image.open(io.BytesIO(client.get(picture["src"]).content))
    assert np.abs(put_together(client, picture) - pixels.astype(int)).max() <= 8 * is_jpeg
    assert sent.format == ("JPEG" if is_jpeg else "PNG") and picture["mark"] == (side == 512)
    if is_jpeg:
        assert get_sampling(sent) == 0 and sent.quantization[0][0] <= 3  # 4:4:4, and quality 90's table
    vote_all(observer, "yes")
    assert ("JPEG of quality 90" in " ".join(design_of(counts_of(study)[0]).procedure())) == is_jpeg


def test_tiles_name_nothing_and_open_only_for_an_observers_own_waiting_turn(client, coordinator):
    study = study_of(coordinator, [tissue(2, 600, 600)])
    observer, picture = first_picture(client, study, orientation=1)
    reply = client.get(picture["src"])
    assert "secret" not in json.dumps(picture) + str(reply.headers) and b"secret" not in reply.content
    assert "no-store" in reply["Cache-Control"] and not {"ETag", "Last-Modified"} & set(reply.headers)
    for place in ("2/0/0", "1/2/0", "0/0/1", f"{10**30}/0/0", f"1/{10**30}/0"):
        assert client.get(picture["tiles"]["url"] + place).status_code == 404
    assert client.get(picture["src"].replace("/tiles/", "/cases/tiles/")).status_code == 404

    for rows, field, closed in [
        (type(study).objects, "state", "paused"),
        (study.observers, "paused", True),
        (study.items, "excluded_reason", "blurred"),
        (observer.turns, "answered", True),
    ]:
        before = getattr(rows.get(), field)
        rows.update(**{field: closed})
        assert client.get(picture["src"]).status_code == 404, field
        rows.update(**{field: before})
    assert client.get(picture["src"]).status_code == 200
    assert sign_in(client, make_observer(study, "B").user).get(picture["src"]).status_code == 404


def test_the_page_names_the_first_overview_which_fills_a_phone_whatever_the_size(client, coordinator):
    study = study_of(coordinator, [tissue(2, 550, 1100)])
    sign_in(client, (observer := make_observer(study, "A")).user)
    page = client.get("/observe/pilot/").text
    src = observing.queue_for(observer)["turns"][0]["picture"]["src"]
    assert f'src="{src}"' in page and decoded(client.get(src).content).shape == (320, 640, 3)
    study.observers.update(paused=True)
    assert "/tiles/" not in client.get("/observe/pilot/").text


def test_a_large_example_is_a_thumbnail_that_opens_whole(client, coordinator):
    study = study_of(coordinator, [tissue(0, 64, 64)])
    label = study.labels.first()
    examples.add_examples(label=label, by=None, files=[("a.png", io.BytesIO(png_bytes(tissue(1, 600, 1200))))])
    sign_in(client, make_observer(study, "A").user)
    url = f"/observe/pilot/examples/{label.examples.get().pk}.png"
    assert f'href="{url}?whole"' in client.get("/observe/pilot/welcome/").text
    assert [decoded(client.get(url + end).content).shape for end in ("", "?whole")] == [(112, 224, 3), (600, 1200, 3)]


def test_a_program_gets_every_pixel_in_the_reply(coordinator):
    observer = make_observer(study_of(coordinator, [stains(3, 200, 1040)]), "A")
    picture = observing.queue_for(observer, whole=True)["turns"][0]["picture"]
    assert decoded(base64.b64decode(picture["src"].partition(",")[2])).shape == (600, 1040) and picture["um"] == 0.5


def test_sixty_thumbnails_of_the_worst_kind_are_under_2_mb_and_a_cutouts_is_lossless(signed_in, coordinator):
    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), dtype=np.uint8)
    study = study_of(coordinator, [tissue(4, 700, 1400), noise, noise[:64, :64]])
    sent = [
        signed_in.get(f"/studies/pilot/images/thumbnails/{item.pk}").content for item in study.items.order_by("name")
    ]
    assert decoded(sent[0]).shape == (112, pictures.THUMBNAIL_SIDE, 3) and 60 * max(map(len, sent)) < 2e6
    assert np.array_equal(decoded(sent[2]), noise[:64, :64])
    page = signed_in.get("/studies/pilot/images/").text
    assert page.count("/thumbnails/") == 3


@pytest.mark.parametrize("is_rgb", [True, False])
def test_rows_of_a_field_are_read_without_fetching_the_rest(is_rgb):
    pixels = tissue(5, 2000, 2000)
    name = default_storage.write("field", tiff_bytes(Image(pixels, RGB_NAMES, None, is_rgb)))
    fetched = []

    def count(parsed, **_):
        fetched.append(parsed["ContentLength"])

    events = hasattr(default_storage, "bucket") and default_storage.bucket.meta.client.meta.events
    if events:
        events.register("after-call.s3.GetObject", count)
    with default_storage.open_in_parts(name) as stored:
        assert np.array_equal(read_rows(stored, 900, 1000), pixels[900:1000])
    if events:
        events.unregister("after-call.s3.GetObject", count)
        assert 0 < sum(fetched) < pixels.nbytes / 10
    with pytest.raises(FileNotFoundError):
        default_storage.open_in_parts("missing")

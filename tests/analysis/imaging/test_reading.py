import contextlib
import csv
import io
import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import Image, StackChoice
from cytoquorum.analysis.imaging.reading import read_header, read_image, read_labels
from cytoquorum.analysis.imaging.writing import encode_image, read_rows, tiff_bytes


def values(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 100 if np.dtype(dtype).itemsize == 1 else 4096, shape).astype(dtype)


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file


def test_every_real_file_has_its_published_axes_values_and_pixel_size(shared):
    folder = shared / "data/microscope-files"
    rows = list(csv.DictReader((folder / "files.csv").read_text(encoding="utf-8").splitlines()))
    assert len(rows) == 24
    for row in rows:
        path, is_czi = folder / row["file"], row["file"].endswith(".czi")
        sizes = dict(zip(row["axes"], map(int, row["shape"].split("x")), strict=True))
        header = read_header(path)
        assert header == read_header(io.BytesIO(path.read_bytes()))  # as from a ZIP
        positions = sizes["S"] if is_czi else sizes.get("R", 1)
        channels = sizes.get("C") or min(sizes.get("S", 1), 3)
        assert (header.height, header.width, header.channels) == (sizes["Y"], sizes["X"], channels), path.name
        assert (header.slices, header.times, header.positions) == (sizes.get("Z", 1), sizes.get("T", 1), positions)
        planes = np.array(
            [
                read_image(path, choice=StackChoice(z + 1, time + 1, position + 1)).pixels
                for z, time, position in np.ndindex(header.slices, header.times, positions)
            ]
        )
        assert planes.dtype == header.dtype == row["dtype"]
        if path.suffix != ".png":  # Its published maximum is that of the alpha channel.
            assert (planes.min(), planes.max()) == (float(row["min"]), float(row["max"])), path.name
        size = pytest.approx(float(row["pixel_size"].split()[0]), rel=1e-3) if row["pixel_size"] else None
        assert header.pixel_size_um == size, path.name
        if row["channel_names"]:
            assert "; ".join(header.channel_names) == row["channel_names"]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"imagej": True, "compression": "zlib"},
        {"ome": True, "compression": "lzw", "photometric": "minisblack"},
        {"ome": True, "tile": (16, 16), "bigtiff": True, "photometric": "minisblack"},
    ],
)
def test_a_hyperstack_is_picked_or_projected_along_the_right_axes(options):
    stack = values(2, 4, 3, 18, 20)
    file = tiff(stack, metadata={"axes": "TZCYX"}, **options)
    for choice, expected in [
        (StackChoice(3, 2), stack[1, 2]),
        (StackChoice("max", 1), stack[0].max(axis=0)),
        (StackChoice(1, "mean"), np.rint(stack[:, 0].mean(axis=0))),
    ]:
        pixels = read_image(file, choice=choice).pixels
        assert pixels.dtype == np.uint16
        assert np.array_equal(pixels, np.moveaxis(expected, 0, 2))


def test_channels_before_slices():
    stack = values(2, 5, 8, 9)
    file = tiff(
        stack,
        ome=True,
        metadata={
            "axes": "CZYX",
            "Channel": {"Name": ["488", "DAPI"]},
            "PhysicalSizeX": 250,
            "PhysicalSizeXUnit": "nm",
        },
    )
    image = read_image(file, choice=StackChoice(z=2))
    assert np.array_equal(image.pixels, np.moveaxis(stack[:, 1], 0, 2))
    assert (image.channel_names, image.pixel_size_um) == (("488", "DAPI"), 0.25)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "ZYXC", "zcyx"])
@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_an_array_that_a_script_saved_keeps_its_axes(axes, channels, compression):
    """tifffile lays such an array out by its shape alone, so a page may hold three channels, or one row."""
    stack = values(3, 8, 9, channels, dtype=np.uint8)
    file = tiff(np.einsum(f"ZYXC->{axes.upper()}", stack), metadata={"axes": axes}, compression=compression)
    assert np.array_equal(read_image(file, choice=StackChoice(z=2)).pixels, stack[1])


def test_a_fourth_8_bit_channel_is_not_dropped_as_alpha():
    planes = values(4, 8, 9, dtype=np.uint8)
    file = tiff(planes, photometric="rgb", planarconfig="separate")
    assert np.array_equal(read_image(file).pixels, np.moveaxis(planes, 0, 2))


def test_ycbcr_never_passes_for_rgb():
    picture = PIL.Image.new("RGB", (16, 16), (200, 40, 90))
    with pytest.raises(InputError, match="YCbCr"):
        read_image(saved(picture.convert("YCbCr"), "TIFF"))
    assert np.allclose(read_image(tiff(np.array(picture), compression="jpeg")).pixels, (200, 40, 90), atol=2)


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (2, 2), "resolutionunit": "micrometer"},
        {"resolution": (2000, 2000), "resolutionunit": "millimeter"},
        {"resolution": (50_800, 50_800), "resolutionunit": "inch", "imagej": True, "metadata": {"unit": "inch"}},
    ],
)
def test_resolution_tags_give_the_pixel_size_in_any_unit(options):
    assert read_header(tiff(values(4, 4), **options)).pixel_size_um == 0.5


@pytest.mark.parametrize("samples", [2, 4])
def test_a_transparent_pixel_of_a_mask_is_unpainted(samples):
    layer = np.array([[[255] * (samples - 1) + [0], [2] * (samples - 1) + [255]]], np.uint8)
    assert read_labels(saved(PIL.Image.fromarray(layer))).tolist() == [[0, 2]]


def test_a_jpeg_is_no_mask():
    with pytest.raises(InputError, match="JPEG changes the values"):
        read_labels(saved(PIL.Image.new("L", (8, 8)), "JPEG"))


def test_a_grey_mask_keeps_its_values_when_packed_into_a_palette():
    picture = PIL.Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    picture.putpalette([3, 3, 3, 0, 0, 0, 1, 1, 1])
    assert read_labels(saved(picture)).tolist() == [[3, 0, 1]]


def test_a_stack_is_never_cut_to_its_first_page_in_silence():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in values(3, 8, 9):
            writer.write(page, metadata=None)
    with pytest.raises(InputError, match=r"pages\.tif cannot be used: it has 3 slices\. Choose"):
        read_image(file, "pages.tif")
    with pytest.raises(InputError, match="no slice 4"):
        read_image(file, choice=StackChoice(z=4))
    assert read_image(file, choice=StackChoice(z="channels")).pixels.shape == (8, 9, 3)


def test_each_image_of_an_ome_file_is_a_position():
    file = io.BytesIO()
    with tifffile.TiffWriter(file, ome=True) as writer:
        writer.write(values(8, 9), metadata={"PhysicalSizeX": 1})
        writer.write(values(5, 6), metadata={"PhysicalSizeX": 2})
    with pytest.raises(InputError, match="2 positions"):
        read_image(file)
    second = read_image(file, choice=StackChoice(position=2))
    assert (second.pixels.shape, second.pixel_size_um) == ((5, 6, 1), 2)


@pytest.mark.parametrize(("per_inch", "size"), [(1, None), (72, None), (300, None), (50_800, 0.5)])
def test_a_screen_s_resolution_is_no_pixel_size(per_inch, size):
    assert read_header(tiff(values(4, 4), resolution=(per_inch, per_inch))).pixel_size_um == size


def test_file_names_in_fiji_s_labels_are_no_channel_names():
    def names(labels):
        return read_header(tiff(values(2, 4, 4), imagej=True, metadata={"Labels": labels})).channel_names

    assert names(["DAPI", "CD45"]) == ("DAPI", "CD45")
    assert names(["patient7_a.tif", "patient7_b.tif"]) == ("", "")


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_16_bit_png_keeps_its_depth_and_drops_alpha(samples):
    pixels = values(5, 6, samples)
    image = read_image(io.BytesIO(imagecodecs.png_encode(pixels)))
    assert np.array_equal(image.pixels, pixels[..., : 3 if samples > 2 else 1])


def test_packed_12_bits_and_four_deep_channels():
    pixels = values(8, 8, 4)
    assert np.array_equal(read_image(tiff(pixels, photometric="rgb")).pixels, pixels)
    pixels[..., 3] = 65535
    assert np.array_equal(read_image(tiff(pixels, photometric="rgb")).pixels, pixels[..., :3])
    packed = bytearray(tiff(np.frombuffer(b"\x00\x1f\xff", np.uint8).reshape(1, 3), metadata=None).getvalue())
    with tifffile.TiffFile(io.BytesIO(packed)) as file:
        for tag, value in (("ImageWidth", 2), ("BitsPerSample", 12)):
            packed[file.pages.first.tags[tag].valueoffset] = value
    assert read_image(io.BytesIO(packed)).pixels.ravel().tolist() == [1, 4095]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_palette_gives_colours_to_a_picture_and_numbers_to_a_mask(kind):
    indices = np.array([[0, 1], [2, 1]], np.uint8)
    picture = PIL.Image.fromarray(indices).convert("P")
    picture.putpalette([9, 9, 9, 255, 0, 0, 0, 0, 255])
    assert read_image(saved(picture, kind)).pixels[1].tolist() == [[0, 0, 255], [255, 0, 0]]
    assert np.array_equal(read_labels(saved(picture, kind)), indices)


def test_tiles_far_larger_than_the_image_are_refused():
    file = tiff(iter([zlib.compress(b"")]), shape=(16, 16), dtype="u1", tile=(24_576, 24_576), compression="zlib")
    with pytest.raises(InputError, match="tiles"):
        read_header(file)


def test_a_huge_canvas_is_refused_from_its_header():
    png = bytearray(saved(PIL.Image.new("L", (1, 1))).getvalue())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(InputError):
        read_header(io.BytesIO(png))
    tiles = (zlib.compress(bytes(1024 * 1024)) for _ in range(400))
    huge = tiff(tiles, shape=(20_480, 20_480), dtype="u1", tile=(1024, 1024), compression="zlib")
    with pytest.raises(InputError, match="20,480 × 20,480 pixels, and the limit is 150 megapixels"):
        read_header(huge)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"metadata": None}, {"compression": "zlib"}])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_stack_that_was_cut_short_is_refused(options, share, caplog):
    data = tiff(values(6, 32, 32), **options).getvalue()
    with pytest.raises(InputError, match="damaged"):
        read_header(io.BytesIO(data[: int(len(data) * share)]))
    assert not caplog.records


def test_damage_gives_an_image_or_a_plain_refusal():
    rng = np.random.default_rng(1)
    picture = PIL.Image.fromarray(values(9, 9, 3, dtype=np.uint8))
    refused = 0
    for file in (saved(picture), saved(picture, "JPEG"), tiff(values(2, 9, 9), imagej=True)):
        for _ in range(60):
            data = np.frombuffer(file.getvalue(), np.uint8).copy()
            data[rng.integers(0, min(len(data), 300), 3)] = rng.integers(0, 256, 3)
            refused += 1
            with contextlib.suppress(InputError):
                assert read_image(io.BytesIO(data.tobytes())).pixels.ndim == 3
                refused -= 1
    assert refused > 60


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "u4", "f4"])
@pytest.mark.parametrize(
    ("names", "is_rgb"), [(("",), False), (("µ <a>", "", "488"), False), (("Red", "Green", "Blue"), True)]
)
def test_what_is_written_reads_back_whole_and_in_bands(dtype, names, is_rgb):
    image = Image(values(7, 3, len(names), dtype=dtype), names, 0.25, is_rgb)
    back = read_image(io.BytesIO(tiff_bytes(image)))
    assert (back.channel_names, back.pixel_size_um, back.is_rgb, back.pixels.dtype) == (names, 0.25, is_rgb, dtype)
    assert np.array_equal(read_image(io.BytesIO(encode_image(image)[0])).pixels, image.pixels)
    assert np.array_equal(read_rows(io.BytesIO(tiff_bytes(image)), 2, 99), image.pixels[2:])

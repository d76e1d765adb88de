"""A ZIP bomb, a path out of an archive, images with a huge canvas, deep JSON and a line of 1 GB.

Each goes to `cytoquorum import` and to the site's drop zone, and must be refused within a cap on memory and time.
"""

import io
import os
import re
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

from benchmarks.simulated_study import build
from faults.site import COMMAND, Person, Site, holds, new_site, options, wait_for

MOST_MIB = 400
MOST_SECONDS = 10  # of processor time, which a busy machine does not stretch
CANVAS = 60_000


def zip_bomb(path: Path, quick: bool) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(36 if quick else 256):
            archive.writestr(f"cell_{number}.png", bytes(16 * 2**20))


def way_out(path: Path, quick: bool) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("../../escaped.png", _small("PNG"))


def huge_png(path: Path, quick: bool) -> None:
    """All black, at one bit a pixel."""
    header = b"IHDR" + struct.pack(">IIBBBBB", CANVAS, CANVAS, 1, 0, 0, 0, 0)
    chunks = [header, b"IDAT" + _packed_zeros((1 + CANVAS // 8) * 100, CANVAS // 100), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    path.write_bytes(_small("PNG")[:8] + b"".join(framed))


def huge_jpeg(path: Path, quick: bool) -> None:
    small = _small("JPEG")
    size_at = small.index(b"\xff\xc0") + 5
    path.write_bytes(small[:size_at] + struct.pack(">HH", CANVAS, CANVAS) + small[size_at + 4 :])


def huge_tiff(path: Path, quick: bool) -> None:
    tiles = (zlib.compress(bytes(4096**2)),) * (-(-CANVAS // 4096)) ** 2
    tifffile.imwrite(path, iter(tiles), shape=(CANVAS, CANVAS), dtype="uint8", tile=(4096, 4096), compression="zlib")


def huge_tile(path: Path, quick: bool) -> None:
    """The image is small, but its one tile is not, and a decoder unpacks whole tiles."""
    side = 24_576
    tile = _packed_zeros(side * 512, side // 512)
    tifffile.imwrite(path, iter([tile]), shape=(16, 16), dtype="uint8", tile=(side, side), compression="zlib")


def deep_json(path: Path, quick: bool) -> None:
    path.write_text('[{"data":' * 1_000_000)


def long_line(path: Path, quick: bool) -> None:
    with path.open("wb") as file:
        file.write(b"item,observer,label\n")
        for _ in range(40 if quick else 1024):
            file.write(b"a" * 2**20)


# The file, how it is made, what it is given as, and what the refusal must say.
FILES = [
    ("bomb.zip", zip_bomb, "images", "would unpack to"),
    ("way-out.zip", way_out, "images", "leads out of the archive"),
    ("huge.png", huge_png, "images", "pixels"),
    ("huge.jpg", huge_jpeg, "images", "pixels"),
    ("huge.tif", huge_tiff, "images", "pixels"),
    ("huge-tile.tif", huge_tile, "images", "tile"),
    ("deep.json", deep_json, "votes", "nested too deeply"),
    ("line.csv", long_line, "votes", "has a line of over"),
]


def main() -> None:
    chosen = options(__doc__)
    with new_site(chosen) as site:
        from cytoquorum.annotate.models.items import Item

        study = build(items=5, observers=0, votes=0)
        server, worker = site.serve("--no-workers"), site.start("worker", "files")
        coordinator = Person(site, study["coordinator"])
        for name, make, kind, refusal in FILES:
            make(path := site.scratch / name, chosen.quick)
            if not chosen.quick:
                _by_command(path, kind, refusal)
            started = sum(worker.cpu_times()[:2])
            said = _by_page(site, coordinator, path, kind)
            seconds, peak = sum(worker.cpu_times()[:2]) - started, max(_peak_mib(worker.pid), _peak_mib(server.pid))
            _judge(f"{name} on the site", refusal in said, said, seconds, peak)
            path.unlink()
        holds(Item.objects.count() == 5 and not list(site.scratch.rglob("escaped.png")), "nothing was added or written")


def _by_command(path: Path, kind: str, refusal: str) -> None:
    command = [*COMMAND, "import", "benchmark", f"--{kind}", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        said = process.stdout.read()
        used = os.wait4(process.pid, 0)[2]
    refused = refusal in said and "Traceback" not in said
    _judge(f"{path.name} by command", refused, said, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def _by_page(site: Site, coordinator: Person, path: Path, kind: str) -> str:
    from cytoquorum.annotate.models.jobs import Job

    coordinator.upload(f"/studies/benchmark/{'images' if kind == 'images' else 'import'}/", (path.name, path))
    job = Job.objects.filter(pk=Job.objects.last().pk, state__in=["done", "failed"])
    job = wait_for(job.first, f"{path.name} is dealt with")
    return job.error or str(job.result)


def _judge(what: str, refused: bool, said: str, seconds: float, peak: float) -> None:
    within = seconds < MOST_SECONDS and peak < MOST_MIB
    holds(refused and within, f"{what} is refused after {seconds:.1f} s, at a peak of {peak:.0f} MiB", said)


def _peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _packed_zeros(size: int, times: int) -> bytes:
    packer = zlib.compressobj(1)
    return b"".join(packer.compress(bytes(size)) for _ in range(times)) + packer.flush()


def _small(kind: str) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(file, kind)
    return file.getvalue()


if __name__ == "__main__":
    main()

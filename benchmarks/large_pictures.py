"""Whole fields on a slow phone: the first image, the next, and votes while a coordinator browses thumbnails.

    python -m benchmarks.large_pictures FOLDER [--sides 256 1024 4096] [--screenshots FOLDER]

FOLDER holds real images in colour. Each field is a mosaic of them, stored as PNG. The line has 1.6 Mbit/s and a round
trip of 150 ms, and both the browser's cache and the server's start empty.
"""

import argparse
import concurrent.futures
import contextlib
import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser as Chromium
from playwright.sync_api import sync_playwright

from benchmarks.site import SLUG, Browser, Site, running_site
from cytoquorum.analysis.imaging.display import png_bytes
from cytoquorum.analysis.imaging.reading import read_image

LINE = {"offline": False, "latency": 150, "downloadThroughput": 200_000, "uploadThroughput": 94_000}
PHONE = {"viewport": {"width": 390, "height": 780}, "device_scale_factor": 3, "has_touch": True, "is_mobile": True}
LOOK_MS, VOTES, THUMBNAILS, CONNECTIONS = 3000, 4, 48, 6
# From the start of the page's loading, or from a key, to the frame that shows a new image, and to its being sharp.
STOPWATCH = """
window.times = [{ start: 0 }];
addEventListener("keydown", ({ timeStamp }) => times.push({ start: timeStamp }), true);
(function watch() {
  const now = times.at(-1), count = document.querySelector("#count output")?.value;
  if (parseInt(count) === times.length - 1 && document.querySelector("#picture > *")?.checkVisibility()) {
    now.shown ??= performance.now() - now.start;
    if (detail.hidden || detail.dataset.is === "sharp") now.sharp ??= performance.now() - now.start;
  }
  requestAnimationFrame(watch);
})();
"""
REQUESTS = 'performance.getEntriesByType("resource").map((r) => [r.startTime, r.responseEnd, r.transferSize, r.name])'


def write_fields(folder: Path, real: list[np.ndarray], side: int, count: int) -> None:
    piece = min(min(pixels.shape[:2]) for pixels in real)
    rng, across = np.random.default_rng(0), range(-(-side // piece))
    for number in range(count):
        mosaic = np.vstack([np.hstack([real[rng.integers(len(real))][:piece, :piece] for _ in across]) for _ in across])
        (folder / f"{number}.png").write_bytes(png_bytes(np.roll(mosaic, number, axis=0)[:side, :side]))


def label(chromium: Chromium, site: Site, side: int, screenshots: Path | None, requests: bool = False) -> None:
    context = chromium.new_context(base_url=site.url, **PHONE)  # type: ignore[arg-type]
    context.request.get(site.observers[0])  # signs in, and leaves the page's cache empty
    page = context.new_page()
    page.add_init_script(STOPWATCH)
    session = context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", LINE)
    page.goto(f"/observe/{SLUG}/")
    for _ in range(VOTES):
        page.wait_for_function("() => times.at(-1).shown")
        page.wait_for_timeout(LOOK_MS)
        page.keyboard.press("1")
    page.wait_for_function("() => times.at(-1).sharp")
    first, *rest = page.evaluate("times")
    for start, end, size, address in page.evaluate(REQUESTS) if requests else []:
        print(f"  {start / 1000:5.2f} to {end / 1000:5.2f} s {size / 1000:5.0f} kB  {address[-44:]}")
    if screenshots:
        page.screenshot(path=screenshots / f"{side}.png")
    context.close()

    def listed(times: list[dict[str, float]], moment: str) -> str:
        return ", ".join(f"{one[moment] / 1000:.2f}" if moment in one else "not while looked at" for one in times)

    print(f"{side} px, in seconds: first shown {listed([first], 'shown')}, sharp {listed([first], 'sharp')}")
    print(f"  the next shown {listed(rest, 'shown')}, sharp {listed(rest, 'sharp')}", flush=True)


def browse(site: Site) -> None:
    voter = Browser(site, site.observers[0])
    tabs = [Browser(site, site.coordinator) for _ in range(CONNECTIONS)]
    addresses = re.findall(r'<img src="(/studies/[^"]+)"', tabs[0].call(f"/studies/{SLUG}/images/").decode())

    def vote() -> float:
        time.sleep(0.1)
        return voter.vote()["vote"]

    def fetch(number: int) -> int:
        return sum(len(tabs[number].call(address)) for address in addresses[number::CONNECTIONS])

    alone = [vote() for _ in range(30)]
    with concurrent.futures.ThreadPoolExecutor(CONNECTIONS) as pool:
        started, beside = time.perf_counter(), []
        fetching = [pool.submit(fetch, number) for number in range(CONNECTIONS)]
        while not all(one.done() for one in fetching):
            beside.append(vote())
    megabytes, seconds = sum(one.result() for one in fetching) / 1e6, time.perf_counter() - started
    print(f"{len(addresses)} thumbnails of 2,048 px, on a first visit: {megabytes:.2f} MB in {seconds:.1f} s")
    before, during = (1000 * statistics.median(times) for times in (alone, beside))
    print(f"  a vote's median: {before:.1f} ms alone, {during:.1f} ms meanwhile, {during / before:.2f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sides", type=int, nargs="*", default=[256, 512, 1024, 4096])
    parser.add_argument("--screenshots", type=Path)
    parser.add_argument("--no-thumbnails", action="store_true")
    parser.add_argument("--requests", action="store_true", help="list when each one began and ended")
    options = parser.parse_args()
    real = [read_image(path).pixels for path in sorted(options.folder.iterdir())]
    with contextlib.ExitStack() as running:

        def site_of(side: int, count: int = VOTES + 2, cutouts: int = 0) -> Site:
            with tempfile.TemporaryDirectory() as folder:
                write_fields(Path(folder), real, side, count)
                return running.enter_context(running_site(cutouts, observers=1, queues=["quick"], folder=folder))

        with concurrent.futures.ThreadPoolExecutor(2) as pool:  # All is built before anything is timed.
            browsed = None if options.no_thumbnails else pool.submit(site_of, 2048, THUMBNAILS, 500)
            sites = list(pool.map(site_of, options.sides))
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for side, site in zip(options.sides, sites, strict=True):
                label(chromium, site, side, options.screenshots, options.requests)
        if browsed:
            browse(browsed.result())


if __name__ == "__main__":
    main()

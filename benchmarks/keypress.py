"""From the key to the next image in Chromium, beside Potato, in one run.

    python -m benchmarks.keypress --potato VENV

Time runs inside the page, from the last keydown to the first animation frame in which a new image is loaded and
not hidden. One script takes it on both sites.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.site import SLUG, running_site
from benchmarks.voting import potato

LABELS = 30
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
STOPWATCH = """
const now = () => performance.timeOrigin + performance.now();
const ready = (one) => one.complete !== false && one.checkVisibility();
const content = (one) => one && (one.src ?? one.getContext("2d").getImageData(0, 50, 100, 1).data.join());
const shown = () => content([...document.querySelectorAll(SELECTOR)].find(ready));
let before;  // Potato loads a new page for each image, and so forgets this
addEventListener("keydown", () => { before = shown(); sessionStorage.pressed = now(); }, true);
(function watch() {
  if (sessionStorage.pressed && shown() && shown() !== before) {
    sessionStorage.took = now() - sessionStorage.pressed;
    delete sessionStorage.pressed;
  }
  requestAnimationFrame(watch);
})();
"""


def timed_page(browser: Browser, selector: str) -> tuple[Page, list[int]]:
    """A page with the stopwatch, and the sizes of the scripts that it loads."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.add_init_script(STOPWATCH.replace("SELECTOR", repr(selector)))
    sizes: list[int] = []
    page.on("response", lambda reply: reply.request.resource_type == "script" and sizes.append(len(reply.body())))
    return page, sizes


def label(name: str, page: Page, keys: list[str], sizes: list[int]) -> float:
    page.wait_for_timeout(2000)
    script_bytes, times = sum(sizes), []
    for _ in range(LABELS):
        for key in keys:
            page.keyboard.press(key)
            page.wait_for_timeout(1000)
        page.wait_for_function("() => !sessionStorage.pressed")
        times.append(float(page.evaluate("sessionStorage.took")))
    median = statistics.median(times)
    print(f"{name:11} median {median:.0f} ms, slowest {max(times):.0f} ms, {script_bytes / 1000:.0f} kB of script")
    return median


def ours(browser: Browser) -> float:
    with running_site(617) as site:
        page, sizes = timed_page(browser, "#picture img, #picture canvas")
        page.goto(site.url + site.observers[0])
        assert page.url.endswith(f"/observe/{SLUG}/")
        return label("cytoquorum", page, ["1"], sizes)


def theirs(browser: Browser, venv: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        potato.write_project(Path(folder), 617)
        with potato.serve(venv.resolve(), Path(folder)):
            url = f"http://{potato.HOST}:{potato.PORT}"
            page, sizes = timed_page(browser, "img[src^='/media/']")
            cookies = potato.sign_up(0).cookies.items()
            page.context.add_cookies([{"name": name, "value": value, "url": url} for name, value in cookies])
            page.goto(f"{url}/annotate")
            return label("Potato", page, ["1", "ArrowRight"], sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--potato", type=Path, help="virtual environment with Potato")
    venv = parser.parse_args().potato
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[LOOPBACK_ONLY])
        own = ours(browser)
        if venv:
            print(f"ours over theirs: {own / theirs(browser, venv):.2f}")


if __name__ == "__main__":
    main()

"""The HTTP calls that a coordinator's pages make, and the API's."""

import json
import re
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import requests

T = TypeVar("T")
PART = 8 * 2**20  # as the drop zone sends them
PATIENCE_SECONDS = 600


def wait_for(ask: Callable[[], T | None]) -> T:
    """Ask until there is an answer; ever less often, since asking takes time from the work."""
    started = time.monotonic()
    while not (answer := ask()):
        waited = time.monotonic() - started
        assert waited < PATIENCE_SECONDS
        time.sleep(min(0.02 + waited / 30, 0.5))
    return answer


class Client:
    """Paths that do not start with a slash are within the pages of the study `slug`."""

    def __init__(self, site: str, slug: str = "") -> None:
        self.site, self.slug, self.session = site, slug, requests.Session()

    def call(self, method: str, path: str, **options: Any) -> requests.Response:
        url = self.site + (path if path.startswith("/") else f"/studies/{self.slug}/{path}")
        headers = {"X-CSRFToken": self.session.cookies.get("csrftoken", "")}
        reply = self.session.request(method, url, headers=headers, **options)
        assert reply.ok, f"{url}: {reply.status_code} {reply.text[-2000:]}"
        return reply

    def get(self, path: str) -> requests.Response:
        return self.call("GET", path)

    def post(self, path: str, **form: Any) -> requests.Response:
        return self.call("POST", path, data=form)

    def api(self, method: str, path: str, **options: Any) -> requests.Response:
        return self.call(method, f"/api/studies/{self.slug}/{path}", **options)

    def create_study(self, slug: str, **design: Any) -> None:
        design = design or {"labels": [{"name": "yes"}, {"name": "no"}]}
        self.call("POST", "/api/studies/", json={"title": slug, **design})
        self.slug = slug

    def sign_up(self, link: str, name: str) -> None:
        self.get(link)
        self.post(link, name=name, username=name, password=uuid.uuid4().hex)

    def observer(self, link: str) -> "Client":
        """Whoever follows that invitation to the study, and accepts its instructions."""
        person, seat = Client(self.site, self.slug), f"/api/observe/{self.slug}/"
        person.sign_up(link.removeprefix(self.site), f"observer-{self.slug}")
        version = person.get(seat).json()["instructions_version"]
        person.call("POST", seat, json={"version": version, "experience": "new", "colour_vision": "normal"})
        return person

    def listing(self, path: str) -> list[Any]:
        """All pages of one of the API's lists."""
        page = self.api("GET", path, params={"size": 1000}).json()
        rows = page["results"]
        while page["next"]:
            page = self.get(page["next"].removeprefix(self.site)).json()
            rows += page["results"]
        return rows

    def job_of(self, reply: requests.Response) -> int:
        """The job that a page or the API has started."""
        if reply.status_code == 202:
            return reply.json()["id"]
        return int(re.findall(r"/jobs/(\d+)/", reply.url + reply.text)[0])

    def finish(self, reply: requests.Response) -> dict[str, Any]:
        """Wait for that job, and return it."""
        number = self.job_of(reply)

        def ended() -> dict[str, Any] | None:
            job = self.api("GET", f"jobs/{number}/").json()
            return None if job["state"] in ("waiting", "running") else job

        job = wait_for(ended)
        assert job["state"] == "done", job
        return job

    def submit(self, path: str, **form: Any) -> dict[str, Any]:
        """Send a page's form, and wait for its job."""
        return self.finish(self.post(path, **form))

    def drop(self, name: str, content: bytes) -> str:
        """Send a file as the drop zone does, and return the upload's name."""
        upload = str(uuid.uuid4())
        for number, start in enumerate(range(0, len(content), PART)):
            part = content[start : start + PART]
            pieces = {"pieces": json.dumps([[0, name, len(part)]])}
            self.call("POST", f"uploads/{upload}/{number}/", data=pieces, files={"data": part})
        return upload

    def send(self, path: str, name: str, content: bytes, **form: Any) -> dict[str, Any]:
        """Send a file to the API, and wait for its job."""
        return self.finish(self.api("POST", path, files={"files": (name, content)}, data=form))

    def results(self, path: str) -> str:
        """A page that follows a snapshot, once it shows one."""
        return wait_for(lambda: "data-revision" in (page := self.get(path).text) and page)

    def pictures(self, page: str) -> None:
        for address in re.findall(r'<img [^>]*src="(/[^"]+)"', page):
            self.get(address.replace("&amp;", "&"))

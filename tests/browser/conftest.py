"""Chromium against the site. A test fails on any script error, and on any request that leaves the site."""

import os
import shutil

import pytest

from tests.build import PASSWORD
from tests.conftest import need

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "Chromium is not on the PATH, and CHROMIUM names no other")
    from playwright.sync_api import expect, sync_playwright

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop in this thread
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser, live_server):
    """Call it for a page in a browser of its own, at laptop or phone size, signed in if given a user."""
    contexts, faults = [], []

    def opened(user=None, *, phone=False):
        context = browser.new_context(base_url=live_server.url, **(PHONE if phone else LAPTOP))
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
        page.on("response", lambda reply: reply.status == 500 and faults.append(f"500 from {reply.url}"))
        if user:
            page.goto("/sign-in/")
            page.get_by_label("User name").fill(user.username)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url("/")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults

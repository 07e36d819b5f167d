"""A real server on a free loopback port, and a real Chromium to look at it."""

import shutil
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from api.app import create_app
from service.core.settings import Settings

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The first request of a fresh clone compiles the kernels.
_PATIENCE_MS = 180_000


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip(f"No browser to test with: none of {', '.join(_NAMES)} is on PATH.")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with _serving(data_dir=tmp_path_factory.mktemp("data")) as url:
        yield url


@pytest.fixture
def serve(browser, tmp_path):
    """`serve(max_cells=100)` starts a server with those settings, and gives its address."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(_serving(data_dir=tmp_path, **settings))


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the page's policy or a call to another host."""
    faults = []

    def keep_local(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, keep_local)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


@contextmanager
def _serving(**settings):
    app = create_app(Settings(workers=0, **settings))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive(), "The server did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()

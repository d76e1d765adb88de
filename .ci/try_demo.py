"""Start `cytoquorum demo` and use it as a visitor would, with the standard library alone."""

import re
import socket
import subprocess
import sys
import time
import urllib.request

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
started = time.monotonic()
with subprocess.Popen([sys.argv[1], "demo", "--port", str(port)], stdout=subprocess.PIPE, text=True) as demo:
    try:
        links = []
        while len(links) < 2:
            line = demo.stdout.readline()
            assert line, "the demo ended before it printed its links"
            links += re.findall(r"http://\S+/link/\S+", line)
        coordinator, observer = (urllib.request.build_opener(urllib.request.HTTPCookieProcessor()) for _ in links)
        site = f"http://127.0.0.1:{port}"
        assert coordinator.open(f"{site}/healthz").status == 200
        print(f"The demo was serving after {time.monotonic() - started:.1f} s.")
        assert b"Simulated" in coordinator.open(links[0]).read()
        assert b"tumour cell" in observer.open(links[1]).read()
        for asset in ("css/site.css", "js/label.js", "vendor/pico.min.css", "django_htmx/htmx-2.min.js"):
            assert coordinator.open(f"{site}/static/{asset}").read()
        while b"kappa" not in coordinator.open(links[0]).read():  # a worker computes it
            assert time.monotonic() - started < 120, "the dashboard stayed empty"
            time.sleep(0.5)
    finally:
        demo.terminate()

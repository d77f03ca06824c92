"""Headless Chromium, driven through its DevTools pipe."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess

PROGRAM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    "--window-size=1200,1000",
    # It may reach nothing but loopback.
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    """One tab. `events` are those that it has sent so far, of requests and of its log."""

    def __init__(self, folder):
        # The pipe is descriptors 3 and 4.
        redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*redirect, PROGRAM, *_FLAGS, f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._numbers, self._unread, self._tab, self.events = itertools.count(1), b"", {}, []

    def __enter__(self):
        target = self.ask("Target.createTarget", url="about:blank")
        self._tab = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in ("Network", "Log", "Runtime"):
            self.ask(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()

    def ask(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def evaluate(self, script):
        return self.ask("Runtime.evaluate", expression=script)["result"].get("value")

    def text(self):
        return self.evaluate("document.body?.innerText") or ""

    def screenshot(self):
        return base64.b64decode(self.ask("Page.captureScreenshot")["data"])

"""`--http`: the health check, the metrics and the status page."""

import contextlib
import http.client
import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from browser import PROGRAM, Browser
from harness import wait_until
from raw_client import Context, RefusedError, encrypted

MARKUP = "<img src=x onerror=alert(1)>\"'\\\n&amp;"
SAMPLE = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\\n]|\\[\\"n])*",?)+)\})? (\S+)')


def site(server):
    connection = json.loads(server.connection_file.read_text())
    return connection["http"], connection["token"]


def get(url, path, token=None, *, tls=False):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)) as link:
        link.connect()
        link.sock = encrypted(link.sock) if tls else link.sock
        link.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = link.getresponse()
        return response.status, response.read().decode()


def samples(text):
    """The values by name and by the values of the labels."""
    found = {}
    for line in text.removesuffix("\n").split("\n"):
        if not line.startswith(("# HELP ", "# TYPE ")):
            name, labels, value = SAMPLE.fullmatch(line).groups()
            labels = map(json.loads, re.findall(r'=("(?:[^"\\]|\\.)*")(?:,|$)', labels or ""))
            found[name.removeprefix("alchemist_"), *labels] = float(value)
    return found


def send(context, name, rows):
    context.commit(name, [context.put(context.begin(name), 0, rows)])


def test_only_the_health_check_is_open_and_the_metrics_count(supervised, start_call):
    flags = ["--http=127.0.0.1:0", "--tls", "--memory=64M"]
    server = supervised(1, *flags, environment={"ALCHEMIST_LOG": "debug"})
    (url, token), host = site(server), socket.gethostname()
    assert url.startswith("https://127.0.0.1:")
    with Context(server) as context, contextlib.ExitStack() as idle:
        send(context, "secret", [[1.0] * 10] * 100)
        start_call(server, "facts", library=MARKUP).answer()
        with pytest.raises(RefusedError):
            start_call(server, "misbehave", library=MARKUP, how="fail").answer()
        for _ in range(70):
            idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
        assert get(url, "/healthz") == get(url, "/healthz", tls=True) == (200, "ok\n")
        for path in ("/", "/metrics", f"/?token={token}"):
            for wrong in (None, token[:-1], token + "0"):
                status, body = get(url, path, wrong)
                assert (status, "secret" in body) == (401, False)
        assert "secret" in get(url, "/", token)[1]
        metrics = samples(get(url, "/metrics", token, tls=True)[1])
    expected = {
        ("workers",): 1,
        ("contexts",): 3,
        ("arrays",): 1,
        ("memory_used_bytes", "0", host): 8000,
        ("memory_limit_bytes", "0", host): 2**26,
        ("spilled_bytes", "0", host): 0,
        ("received_bytes_total",): 8000,
        ("calls_total", f"{MARKUP}.facts", "ok"): 1,
        ("calls_total", f"{MARKUP}.misbehave", "error"): 1,
    }
    assert {key: metrics.get(key) for key in expected} == expected
    assert "onerror" in server.log()
    assert all(re.match(r"time=\S+ level=\w+ rank=", line) for line in server.log().splitlines())
    assert token not in server.log()


@pytest.mark.skipif(not PROGRAM, reason="Chromium is not installed")
def test_the_page_signs_in_keeps_fresh_and_shows_text_as_text(supervised, start_call, tmp_path):
    server = supervised(2, "--http=127.0.0.1:0")
    url, token = site(server)

    def shows(*texts):
        wait_until(lambda: all(text in browser.text() for text in texts), 60)

    def sign_in(text):
        browser.evaluate(f"document.querySelector('input').value = {json.dumps(text)}")
        browser.evaluate("document.querySelector('button').click()")

    with Browser(tmp_path) as browser, Context(server) as context:
        browser.ask("Page.navigate", url=url)
        wait_until(lambda: browser.evaluate("typeof keepFresh") == "function", 60)
        sign_in("wrong")
        shows("not this server's token")
        sign_in(server.connection_file.read_text())
        shows("Live", *map(str, server.pids))

        send(context, MARKUP, [[1.0] * 3] * 1200)
        with pytest.raises(RefusedError):
            start_call(server, "misbehave", library=MARKUP, how="fail").answer()
        start_call(server, library=MARKUP)
        flat = MARKUP.replace("\n", " ")
        shows(f"{flat}\t1,200 \N{MULTIPLICATION SIGN} 3", f"{flat}.wait", "50%", f"Failed {flat}")
        assert browser.evaluate("document.images.length") == 0
        (tmp_path / "page.png").write_bytes(browser.screenshot())

        # A link signs in too, and the page outlasts a restart.
        browser.evaluate("sessionStorage.clear()")
        browser.ask("Page.navigate", url=f"{url}#token={token}")
        server.kill(1)
        server.wait_for_restart()
        shows("Live", *map(str, server.pids))
        assert browser.evaluate("location.href") == url
    requests = [e["params"] for e in browser.events if e["method"] == "Network.requestWillBeSent"]
    assert {urlsplit(sent["request"]["url"]).netloc for sent in requests} <= {
        urlsplit(url).netloc,
        "",
    }
    assert not any(token in sent["request"]["url"] for sent in requests)
    assert "Runtime.exceptionThrown" not in {event["method"] for event in browser.events}
    assert "Content Security Policy" not in str(browser.events)

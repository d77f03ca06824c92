"""The progress bar, in a real terminal, a real notebook kernel, and a log."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from jupyter_client.manager import run_kernel

from harness import Server

# Rows that take 3 s to arrive, and then a call that is interrupted after 3 s.
SLOW_WORK = """
import signal, time, numpy as np, alchemist
from alchemist._local.source import Source
ac = alchemist.connect({server!r}, workers={workers})
probe = ac.register_library("probe", {probe!r})
ac.send(np.eye(3)).to_numpy()
block = Source.block
Source.block = lambda *arguments: time.sleep(0.25 * {workers}) or block(*arguments)
ac.send(np.broadcast_to(1.0, (6000, 1000)))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(3)
try:
    probe.linger({marker!r})
except KeyboardInterrupt:
    ac.close()
"""


def in_a_terminal(code):
    reader, writer = pty.openpty()
    command, environment = [sys.executable, "-c", code], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=writer, env=environment) as child:
        os.close(writer)
        shown = b""
        with open(reader, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while more := terminal.read(4096):
                shown += more
    assert child.returncode == 0, shown
    return shown.decode()


def in_a_notebook(code):
    outputs = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(code, output_hook=outputs.append, timeout=60)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert [output["msg_type"] for output in outputs].count("display_data") == 2
    updates = [output for output in outputs if output["msg_type"] == "update_display_data"]
    return [update["content"]["data"]["text/html"] for update in updates]


def in_a_log(code):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, timeout=60)


@pytest.fixture(scope="module")
def shown(probe_path, tmp_path_factory):
    """What the work shows in each place. Each waits for seconds, so all run at once."""

    def run(place, workers):
        folder = tmp_path_factory.mktemp("progress")
        server = Server(folder, workers, f"--library-dir={probe_path.parent}")
        try:
            paths = {"server": server.connection_file, "probe": probe_path, "marker": folder / "m"}
            return place(SLOW_WORK.format(workers=workers, **{k: str(v) for k, v in paths.items()}))
        finally:
            server.stop()

    with ThreadPoolExecutor() as pool:
        places = {in_a_terminal: 1, in_a_notebook: 2, in_a_log: 1}
        return {place: pool.submit(run, place, workers) for place, workers in places.items()}


def assert_each_advances(text):
    for label in ("send", "linger"):
        frames = re.findall(rf"{label} .*? (\d+)% (\d+) s", text)
        percents = [int(percent) for percent, _ in frames]
        assert percents == sorted(percents)
        assert 0 < percents[0] < percents[-1] <= 100
        assert min(int(seconds) for _, seconds in frames) >= 2
    assert "fetch" not in text


def test_long_work_draws_a_bar_in_a_terminal_and_erases_it(shown):
    text = shown[in_a_terminal].result()
    assert_each_advances(text)
    assert "[###" in text
    assert "\n" not in text
    assert text.endswith("\r\x1b[K")


def test_long_work_updates_one_output_in_a_notebook_and_clears_it(shown):
    updates = shown[in_a_notebook].result()
    assert_each_advances("\n".join(updates))
    assert "<progress" in updates[0]
    assert updates[-1] == ""


def test_long_work_writes_nothing_to_a_log(shown):
    assert shown[in_a_log].result() == ""

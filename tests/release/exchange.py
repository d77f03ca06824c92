"""Plays the lines of a recorded exchange against a server. It shares no code with any client.

A recording has one JSON object a line. The first has `launch`: the flags of a private server, and
the `answer` that it printed. The last has its `exit` status. Each other names a `link`, and has one
of `connect` (a port), `send` or `receive` (a header, with any `payload` in base64), and `close`.
"""

import base64
import contextlib
import hmac
import json
import socket
import struct
import subprocess

PREFIX = struct.Struct("<4sIQ")
MAGIC = b"ALC\x01"

# The server chooses these, and a client repeats them.
CHOSEN = {"challenge", "token", "incarnation", "host", "port", "context", "handle", "piece"}
# Only their types are promised.
VARIABLE = {
    *("message", "help", "digest", "any_ranks", "pid", "memory_used", "memory_peak", "spilled"),
    *("method", "flops", "seconds", "transfer", "redistribute", "compute", "mpi", "waiting"),
    *("messages", "bytes_sent", "bytes_received", "agreements", "peak_memory"),
}
# Such as a release's number and a context's, but not a file's version or an array's id.
VARIABLE_AS = {"version": str, "id": int}


def is_answer(header):
    return "ok" in header or "error" in header


class Exchange:
    """`paths` replace `{name}` in what is sent. `extra` is added to every request."""

    def __init__(self, paths, extra=None):
        self._paths, self._extra = paths, extra or {}
        self._chosen, self._links, self._challenges = {}, {}, {}
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def launch(self, flags):
        command = ["alchemist", "launch", *self._today(flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stack.callback(self._end)
        answer = json.loads(self.process.stdout.readline())
        assert "ok" in answer, answer
        self.connection = answer["ok"]
        return answer

    def _end(self):
        try:
            self.process.communicate(timeout=30)
        finally:
            self.process.kill()

    def connect(self, link, port):
        address = self.connection["host"], self._today({"port": port})["port"]
        with socket.create_connection(address, timeout=30) as opened:
            self._links[link] = self._stack.enter_context(opened.makefile("rwb"))

    def close(self, link):
        self._links.pop(link).close()

    def send(self, link, header, payload=b""):
        header = self._today(header) | self._extra
        if "proof" in header:
            token, challenge = self.connection["token"].encode(), self._challenges[link].encode()
            header["proof"] = hmac.digest(token, challenge, "sha256").hex()
        text = json.dumps(header).encode()
        self._links[link].write(PREFIX.pack(MAGIC, len(text), len(payload)) + text + payload)
        self._links[link].flush()

    def receive(self, link, notice=None):
        """The header and payload of the next answer, or of an earlier `notice` of that name."""
        stream = self._links[link]
        while True:
            prefix = stream.read(PREFIX.size)
            assert prefix.startswith(MAGIC), f"a frame begins with {prefix}"
            _, *lengths = PREFIX.unpack(prefix)
            header, payload = json.loads(stream.read(lengths[0])), stream.read(lengths[1])
            if is_answer(header) or notice in header:
                self._challenges.setdefault(link, header.get("ok", {}).get("challenge"))
                return header, payload

    def play(self, line):
        link, payload = line.get("link"), base64.b64decode(line.get("payload", ""))
        if "launch" in line:
            self.compare(line["answer"], self.launch(line["launch"]))
        elif "exit" in line:
            self.compare(line["exit"], self.process.wait(30), "the exit status")
        elif "connect" in line:
            self.connect(link, line["connect"])
        elif "send" in line:
            self.send(link, line["send"], payload)
        elif "receive" in line:
            header, block = self.receive(link, next(iter(line["receive"])))
            self.compare(line["receive"], header)
            assert block == payload, f"the payload is {block}, and was {payload}"
        else:
            self.close(link)

    def compare(self, then, now, path=""):
        """Fails unless `now` has all that was recorded, and notes what the server chose."""
        differs = f"{path or 'the header'} is {now!r:.300}, and was {then!r:.300}"
        assert type(now) is type(then), differs
        if isinstance(then, dict):
            for name in then:
                assert name in now, f"{path}.{name} is gone from {now!r:.300}"
                self._compare_field(name, then, now, f"{path}.{name}")
        elif path.endswith((".routines", ".parameters")):
            self.compare(
                *({item["name"]: item for item in both} for both in (then, now)), f"{path}[]"
            )
        elif isinstance(then, list):
            assert len(now) == len(then), differs
            for number, pair in enumerate(zip(then, now, strict=True)):
                self.compare(*pair, f"{path}[{number}]")
        else:
            assert now == then, differs

    def _compare_field(self, name, then, now, path):
        is_variable = name in VARIABLE or VARIABLE_AS.get(name) is type(then[name])
        if name in CHOSEN or is_variable:
            assert type(now[name]) is type(then[name]), f"{path} has another type: {now[name]!r}"
        else:
            self.compare(then[name], now[name], path)
        if name in CHOSEN:
            self.compare(self._chosen.setdefault(_key(name, then), now[name]), now[name], path)

    def _today(self, value):
        """What was recorded, with today's paths and choices."""
        if isinstance(value, dict):
            chosen = {name: _key(name, value) for name in CHOSEN & value.keys()}
            return {
                name: self._chosen.get(chosen.get(name), self._today(item))
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._today(item) for item in value]
        if isinstance(value, str):
            for name, path in self._paths.items():
                value = value.replace(f"{{{name}}}", str(path))
        return value


def _key(name, fields):
    """Each worker numbers its own pieces."""
    return name, fields[name], fields["rank"] if name == "piece" else None

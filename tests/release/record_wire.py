"""Prints a recording of a session with today's server. Each release keeps one, for ever:

    PYTHONPATH=tests scripts/env python -m release.record_wire > tests/release/VERSION/wire.jsonl

Add to the session what the release adds to docs/protocol.md. It must not rely on what that page
leaves open, such as where the rows of a call's output lie.
"""

import base64
import json
import socket
import struct
import tempfile
from pathlib import Path

from harness import ROOT, compile_plugin
from release.exchange import Exchange

FLAGS = ["--workers=2", "--threads=1", "--memory=64M", "--patience=5", "--state-dir={folder}/state"]
PROMISED_OF_PARAMETER = ["name", "help", "type", "list", "optional"]


def pack(code, *values):
    return struct.pack(f"<{len(values)}{code}", *values)


def stored(name, **more):
    return {"array": {"id": name, **more}}


def published(value):
    """Without prose, this machine's name, and what the protocol's page does not describe."""
    if isinstance(value, list):
        return [published(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "optional" in value:
        value = {name: value[name] for name in PROMISED_OF_PARAMETER}
    blanks = {"help": "", "message": "", "token": ""}
    if value.get("host") == socket.gethostname():
        blanks["host"] = "node"
    return {name: blanks.get(name, published(item)) for name, item in value.items()}


class Link:
    """Does each thing, and prints its line."""

    count = 0

    def __init__(self, exchange, place, *, prove=True):
        Link.count += 1
        self.exchange, self.number = exchange, Link.count
        exchange.connect(self.number, place["port"])
        self.note(connect=place["port"])
        self.receive()
        if prove:
            self.ask("hello", proof="")

    def note(self, payload=b"", **line):
        block = {"payload": base64.b64encode(payload).decode()} if payload else {}
        print(json.dumps({"link": self.number, **published(line), **block}))

    def send(self, op, payload=b"", **fields):
        self.exchange.send(self.number, {"op": op, **fields}, payload)
        self.note(payload, send={"op": op, **fields})

    def receive(self, notice=None, *, error=None):
        header, payload = self.exchange.receive(self.number, notice)
        assert header.get("error", {}).get("kind") == error, header
        assert notice is None or notice in header, header
        self.note(payload, receive=header)
        return header.get("ok")

    def ask(self, op, payload=b"", *, error=None, **fields):
        self.send(op, payload, **fields)
        return self.receive(error=error)

    def close(self):
        self.exchange.close(self.number)
        self.note(close=True)


class Context(Link):
    def __init__(self, exchange, workers):
        super().__init__(exchange, exchange.connection)
        opened = self.ask("open", workers=workers)
        self.id = opened["context"]
        self.workers = {worker["rank"]: Link(exchange, worker) for worker in opened["workers"]}

    def request(self, op, **fields):
        return self.ask(op, context=self.id, **fields)

    def upload(self, array, begin, blocks, **commit):
        """Each block is a piece, on the next worker."""
        handle = self.request("begin", array=array, **begin)["handle"]
        receipts = [
            link.ask("put", payload, handle=handle, last=True, **size)
            for link, (size, payload) in zip(self.workers.values(), blocks, strict=False)
        ]
        self.request("commit", array=array, receipts=receipts, **commit)

    def fetch(self, array, **parts):
        found, start = self.request("locate", array=array), 0
        for rank, count in found["segments"]:
            self.workers[rank].send(
                "get", handle=found["handle"], start=start, count=count, **parts
            )
            while count:
                rows = self.workers[rank].receive()["rows"]
                start, count = start + rows, count - rows

    def call(self, id, routine, arguments, **more):
        library, routine = routine.split(".")
        self.request("call", id=id, library=library, routine=routine, arguments=arguments, **more)


def send_as_a_spark_task(context):
    """String keys, a routed piece of two blocks that is held, and one of a failed attempt."""
    context.request("begin", array="a", dtype="float64", keys={"name": "user", "type": "string"})
    routed = context.request("route", array="a", host=socket.gethostname())
    link, put = Link(context.exchange, routed["worker"]), {"handle": routed["handle"], "columns": 2}
    link.ask("put", pack("d", 9, 9) + pack("I", 1) + b"x", rows=1, last=True, **put)
    link.send("put", pack("d", 1, 2, 3, 4) + pack("I", 3, 4) + "annzoë".encode(), rows=2, **put)
    link.send("put", pack("d", 5, 6) + pack("I", 0), rows=1, last=True, hold=True, **put)
    link.receive()
    receipt = link.receive()
    link.ask("keep")
    link.close()
    commit = {"shape": [None, 2], "receipts": [receipt], "order": "pass 1", "checksum": True}
    context.request("commit", array="a", **commit)
    context.fetch("a", values=True, keys=True)


def send_each_kind(context):
    def block(rows, columns, *parts, **more):
        return {"rows": rows, "columns": columns, **more}, b"".join(parts)

    keyed = {"dtype": "float32", "keys": {"name": "id", "type": "int64"}}
    unsorted = pack("f", 1, 2, 3), pack("i", 4, 0, 4), pack("q", 3, 3), pack("q", 70, -1)
    blocks = [
        block(2, 5, *unsorted, entries=3),
        block(1, 5, pack("f", 0, 7, 0, 0, 0), pack("q", 5)),
    ]
    context.upload("sparse", keyed, blocks, shape=[3, 5], sparse=True, checksum=True)
    context.fetch("sparse", values=True, sparse=True, keys=True)
    context.fetch("sparse", values=True)

    wide = block(1, 2**32, pack("d", 8), pack("q", 2**32 - 1), pack("q", 1), entries=1)
    context.upload("wide", {"dtype": "float64"}, [wide], shape=[1, 2**32], sparse=True)
    context.fetch("wide", values=True, sparse=True)

    indexed = {"dtype": "int64", "indexed": True}
    blocks = [block(1, 2, pack("q", 1, 2, 0)), block(1, 2, pack("q", 3, 4, 5))]
    context.upload("gaps", indexed, blocks, shape=[9, 2])
    context.fetch("gaps", values=True, indices=True)

    tiny = {"dtype": "bool", "shape": [2, 1, 2], "free": ["gaps"]}
    context.upload("cube", tiny, [block(2, 2, bytes([1, 0, 0, 1]))], shape=[2, 1, 2])
    context.fetch("cube", values=True)
    context.request("locate", array="gaps", error="input")


def send_to_one_worker(context):
    blocks = [({"rows": 2, "columns": 2}, pack("d", 1, 2, 3, 4) + pack("q", 3, 0))]
    indexed = {"dtype": "float64", "indexed": True}
    context.upload("filled", indexed, blocks, shape=[None, 2], fill=True)
    context.upload("folded", indexed | {"fold": 3}, blocks, shape=[4, 2])
    context.request("profile")
    context.fetch("filled", values=True)
    context.fetch("folded", values=True)


def find_and_relay(context):
    context.request("label", array="sparse", label="a label")
    relayed = Link(context.exchange, context.exchange.connection)
    found = relayed.ask("locate", label="a label")
    relayed.ask("relay", rank=1)
    relayed.ask("get", handle=found["handle"], start=2, count=1, keys=True)
    relayed.close()


def save_and_load(context, other):
    context.request("save", array="a", name="kept", stamp="mine")
    context.request("save", array="a", name="kept", error="input")
    other.request("load", array="loaded", name="kept", free=["filled"])
    context.request("save", array="a", name="kept", transposed=True, overwrite=True)
    context.ask("saved")
    context.ask("delete", name="kept")
    other.request("load", array="gone", name="kept", error="input")


def call_bundled(context):
    gram = {"a": stored("folded", transposed=True), "b": stored("folded")}
    context.call("gram", "linalg.matmul", gram, checksum=True)
    context.fetch("gram.0", values=True)
    context.call("bad", "linalg.cholesky", {"a": stored("gram.0")}, error="numerical")
    context.call("bad", "linalg.dance", {}, error="library")
    steps = [
        {"op": "input", "array": 0, "shape": [2, 3]},
        {"op": "constant", "value": "0.5", "shape": []},
        {"op": "multiply", "of": [0, 1], "shape": [2, 3]},
        {"op": "view", "of": [2], "start": [0, 0], "axes": [[1, 1], [0, 1]], "shape": [3, 2]},
        {"op": "reshape", "of": [3], "shape": [2, 3]},
        {"op": "reduce", "of": [4], "kind": "sum", "axes": [0], "skip_nan": False, "shape": [3]},
    ]
    program = json.dumps({"steps": [step | {"dtype": "float64"} for step in steps], "outputs": [5]})
    arguments = {"program": {"string": program}, "arrays": {"list": [stored("folded")]}}
    context.call("sums", "array.evaluate", arguments, free=["gram"])
    context.fetch("sums.0", values=True)


def call_a_plugin(context):
    context.request("library", name="probe", path="{probe}")
    context.request("library", name="probe", path=None)
    values = {"text": {"string": "é"}, "raw": {"bytes": "AAEC"}, "flag": {"bool": True}}
    for number, real in enumerate([{"float": 1e-9}, {"float": "-Infinity"}, {"int": 2}]):
        context.call(f"echo{number}", "probe.echo", values | {"real": real})
    context.call("bad", "probe.misbehave", {"how": {"string": "greedy"}}, error="memory")

    # One call waits for another, until that one's link is closed.
    call = {"context": context.id, "library": "probe"}
    files = {name: {"string": f"{{folder}}/{name}"} for name in ("started", "until")}
    running = Link(context.exchange, context.exchange.connection)
    running.send("call", id="wait", routine="wait", arguments=files, alone=True, **call)
    running.receive("started")
    running.receive("progress")
    context.send("call", id="facts", routine="facts", **call)
    context.receive("alive")
    running.close()
    context.receive()


def session(exchange):
    print(json.dumps({"launch": FLAGS, "answer": published(exchange.launch(FLAGS))}))
    Link(exchange, exchange.connection, prove=False).ask("status", error="access")
    Link(exchange, exchange.connection).ask("get", error="protocol")
    both = Context(exchange, None)
    both.ask("no_such_request", error="version")
    both.ask("workers")
    send_as_a_spark_task(both)
    send_each_kind(both)
    find_and_relay(both)
    both.request("free", arrays=["wide", "cube", "never made"])
    both.request("ping")
    both.ask("status")
    one = Context(exchange, 1)
    send_to_one_worker(one)
    save_and_load(both, one)
    both.request("resize", workers=1)
    both.request("close")
    call_bundled(one)
    call_a_plugin(one)
    one.send("stop")
    print(json.dumps({"exit": exchange.process.wait(30)}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        probe = compile_plugin(ROOT / "tests/server/probe.c", Path(folder, "probe.so"))
        with Exchange({"folder": folder, "probe": probe}) as exchange:
            session(exchange)

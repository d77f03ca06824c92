"""The wire protocol with no checks, written from docs/protocol.md, to send what clients do not."""

import hmac
import json
import socket
import ssl
import struct

import numpy as np

import alchemist
from harness import wait_until


class RefusedError(Exception):
    def __init__(self, kind, message):
        super().__init__(f"{kind}: {message}")


def frame(header, payload=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return prefix(len(text), len(payload)) + text + payload


def prefix(header_length, payload_length):
    return b"ALC\x01" + struct.pack("<IQ", header_length, payload_length)


def _connection(server):
    """The address, token and use of TLS of a `harness.Server`, or of a context's server."""
    if isinstance(server, alchemist.Context):
        return tuple(server._session.address), server._session.connection.token, False
    found = json.loads(server.connection_file.read_text())
    return (found["host"], found["port"]), found["token"], "certificate" in found


def trusting():
    """Settings of TLS that accept any certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def encrypted(plain):
    return trusting().wrap_socket(plain)


class Link:
    """A link to the coordinator or to `worker`. With `prove=False` it stops at the greeting."""

    def __init__(self, server, worker=None, *, token=None, prove=True):
        self.server = server
        coordinator, right_token, tls = _connection(server)
        address = (worker["address"], worker["port"]) if worker else coordinator
        self.socket = socket.create_connection(address, timeout=20)
        if tls:
            self.socket = encrypted(self.socket)
        self._file = self.socket.makefile("rb")
        self.greeting = self.answer()
        challenge = self.greeting["challenge"]
        self.proof = hmac.digest((token or right_token).encode(), challenge.encode(), "sha256")
        if prove:
            try:
                self.ask("hello", proof=self.proof.hex())
            except RefusedError:
                self.close()
                raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def send(self, op, payload=b"", **fields):
        self.socket.sendall(frame({"op": op, **fields}, payload))

    def receive(self):
        """The next header; its payload is left in `self.payload`."""
        _, header_length, payload_length = struct.unpack("<4sIQ", self._file.read(16))
        header = json.loads(self._file.read(header_length))
        self.payload = self._file.read(payload_length)
        return header

    def answer(self):
        while not {"ok", "error"} & set(header := self.receive()):
            pass
        if "error" in header:
            raise RefusedError(**header["error"])
        return header["ok"]

    def ask(self, op, payload=b"", **fields):
        self.send(op, payload, **fields)
        return self.answer()

    def has_ended(self):
        return self._file.read(1) == b""


def wait_until_empty(server):
    """Earlier tests' clients may have only just gone, and a test may read what is in use."""
    with Link(server) as link:

        def is_empty():
            status = link.ask("status")
            return not status["contexts"] and not any(w["memory_used"] for w in status["workers"])

        wait_until(is_empty, 60)


class Context(Link):
    """A link with a context of its own, or into the `alchemist.Context` given as `server`."""

    def __init__(self, server, workers=None):
        super().__init__(server)
        if isinstance(server, alchemist.Context):
            self.id = server._session.id
        else:
            opened = self.ask("open", workers=workers)
            self.id, self.workers = opened["context"], opened["workers"]

    def request(self, op, **fields):
        return self.ask(op, context=self.id, **fields)

    def begin(self, array, **fields):
        begun = self.request("begin", array=array, dtype="float64", **fields)
        self.workers = begun["workers"]
        return begun["handle"]

    def put(self, handle, worker, rows, labels=None):
        """Stages one piece on the context's worker of that number, and returns its receipt."""
        rows = np.asarray(rows, float)
        payload = rows.tobytes() + (b"" if labels is None else np.int64(labels).tobytes())
        with Link(self.server, self.workers[worker % len(self.workers)]) as link:
            size = {"rows": rows.shape[0], "columns": rows.shape[1]}
            return link.ask("put", payload, handle=handle, last=True, **size)

    def commit(self, array, receipts, rows=None, **fields):
        shape = [rows, receipts[0]["columns"]]
        return self.request("commit", array=array, shape=shape, receipts=receipts, **fields)

    def fetch(self, array, label="indices"):
        """The stored rows, and their indices or integer keys."""
        found = self.request("locate", array=array)
        workers = {worker["rank"]: worker for worker in found["workers"]}
        columns, blocks, labels = found["array"]["shape"][1], [], []
        for rank, count in found["segments"]:
            with Link(self.server, workers[rank]) as link:
                start, parts = len(labels), {"values": True, label: True}
                link.send("get", handle=found["handle"], start=start, count=count, **parts)
                while len(labels) < start + count:
                    rows = link.answer()["rows"]
                    blocks.append(np.frombuffer(link.payload, float, rows * columns))
                    labels += np.frombuffer(link.payload[-8 * rows :], np.int64).tolist()
        return np.concatenate(blocks).reshape(-1, columns), labels

    def memory(self):
        return [worker["memory_used"] for worker in self.ask("status")["workers"]]

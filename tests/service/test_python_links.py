"""The Python client behind one forwarded port, under TLS, and on a link that goes silent."""

import contextlib
import json
import socket
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import alchemist
from alchemist import AccessError, RecoveryWarning, ServerLostError
from alchemist._wire.link import Link

X = np.random.default_rng(0).random((100_000, 4))


class Tunnel(contextlib.ExitStack):
    """Forwards a port to the coordinator, as SSH would. `file` is a connection file for it."""

    def __init__(self, server, file):
        super().__init__()
        self.file, self.carried, self._cuts = file, bytearray(), 0
        self.fields = json.loads(server.connection_file.read_text())
        self._listener = self._own(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        self.write_file()
        threading.Thread(target=self._accept, daemon=True).start()

    def write_file(self, **changes):
        self.file.write_text(json.dumps(self.fields | {"port": self.port} | changes))

    def cut(self):
        """The links that are open now carry nothing more, and say nothing of it."""
        self._cuts += 1

    def _own(self, end):
        self.enter_context(end)
        self.callback(self._shut, end)
        return end

    def _shut(self, end):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._own(self._listener.accept()[0]):
                far = self._own(socket.create_connection(("127.0.0.1", self.fields["port"])))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=(*ends, self._cuts)).start()

    def _pump(self, source, target, cuts):
        with contextlib.suppress(OSError):
            while part := source.recv(1 << 20):
                if cuts != self._cuts:
                    return
                self.carried += part
                target.sendall(part)
        self._shut(target)


@pytest.mark.parametrize("flags", [[], ["--tls"]], ids=["plain", "tls"])
def test_one_forwarded_port_is_enough(start_server, tmp_path, monkeypatch, flags):
    dial, refused = socket.create_connection, []

    def firewall(address, *timeout):
        if timeout and address[1] != tunnel.port:  # The tunnel itself gives none.
            refused.append(address)
            raise ConnectionRefusedError
        return dial(address, *timeout)

    with Tunnel(start_server(2, *flags), tmp_path / "al.json") as tunnel:
        monkeypatch.setattr(socket, "create_connection", firewall)
        with alchemist.connect(tunnel.file) as ac:
            for _ in range(2):
                assert_array_equal(ac.send(X) @ np.eye(4), X)
        assert len(refused) == 2
        assert len(tunnel.carried) > 4 * X.nbytes
        assert (b'"op"' in tunnel.carried) == (not flags)

        tunnel.write_file(certificate="0" * 64)
        with pytest.raises(AccessError, match="another certificate" if flags else "not use TLS"):
            alchemist.connect(tunnel.file)


def test_one_link_that_ends_while_the_server_lives_changes_no_answer(server, monkeypatch):
    send, due = Link.send, ["get"]

    def send_and_end(link, header, *payload):
        if header["op"] in due and due.pop():
            link._socket.shutdown(socket.SHUT_RDWR)
        send(link, header, *payload)

    with server.connect(workers=1) as ac, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        A = ac.send(X)
        with ac._session.links([None]) as [idle]:
            idle._socket.shutdown(socket.SHUT_RDWR)
        assert_array_equal(A, X)
        assert not caught
        monkeypatch.setattr(Link, "send", send_and_end)
        assert_array_equal(A, X)
        assert [warning.category for warning in caught] == [RecoveryWarning]


def test_a_cut_link_is_a_loss_and_a_busy_server_is_not(supervised, probe_file, tmp_path):
    with (
        Tunnel(supervised(1, "--patience=2"), tmp_path / "al.json") as tunnel,
        alchemist.connect(tunnel.file) as ac,
        alchemist.connect(tunnel.file, recover=False) as bare,
    ):
        ending = threading.Timer(3, (tmp_path / "end").touch)
        ending.start()
        bare.register_library("probe", probe_file).wait(tmp_path / "begun", tmp_path / "end")

        A = ac.send(X)
        tunnel.cut()
        with pytest.warns(RecoveryWarning) as caught:
            assert_array_equal(A, X)
        assert len(caught) == 1
        with pytest.raises(ServerLostError, match="silent for 2 s"):
            bare.status()

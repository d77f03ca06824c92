"""Stands in for ssh: what it starts on a host is that host's child, out of the caller's reach.

`remote_shell.py FOLDER --serve` is a host's first process. It ends with its standard input, and the
kernel then ends all that runs on the host. `remote_shell.py FOLDER HOST COMMAND...` is the client.
"""

import contextlib
import os
import socket
import sys
import threading


def serve(folder):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"{folder}/{socket.gethostname()}")
    listener.listen()
    threading.Thread(target=accept, args=[listener], daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


def accept(listener):
    while True:
        threading.Thread(target=run, args=[listener.accept()[0]], daemon=True).start()


def run(caller):
    command, streams, _, _ = socket.recv_fds(caller, 1 << 16, 3)
    actions = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
    actions += [(os.POSIX_SPAWN_CLOSE, stream) for stream in streams]
    pid = os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ, file_actions=actions)
    for stream in streams:
        os.close(stream)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with caller, contextlib.suppress(OSError):
        caller.send(bytes([status % 256]))


def call(folder, words):
    host, *command = (word for word in words if word != "-x")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as daemon:
        daemon.connect(f"{folder}/{host}")
        socket.send_fds(daemon, [" ".join(command).encode()], [0, 1, 2])
        return (daemon.recv(1) or [255])[0]


if __name__ == "__main__":
    folder, *words = sys.argv[1:]
    sys.exit(serve(folder) if words == ["--serve"] else call(folder, words))

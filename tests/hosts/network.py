"""Three hosts on this machine, and the networks between them.

    ash ════ fabric ════ birch          10.2.0.0/24, the first interface of both
     └─────── lan ───────┴─── cedar     10.1.0.0/24, where the names point

Each has its own network, name, processes, shared memory and /etc/hosts. The namespaces have no
names and no link to the machine, and end with this process however it ends.
"""

import contextlib
import shlex
import subprocess
import sys
from pathlib import Path

import psutil

from harness import is_running

LAN = {"ash": "10.1.0.1", "birch": "10.1.0.2", "cedar": "10.1.0.3"}
FABRIC = {"ash": "10.2.0.1", "birch": "10.2.0.2"}
NAMESPACES = ["--net", "--uts", "--ipc", "--mount", "--pid"]
UNSHARE = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
# Libraries find interfaces in /sys, which shows those of whoever mounted it.
OWN_MOUNTS = "mount -t sysfs sysfs /sys && mount -t tmpfs tmpfs /dev/shm"


def obstacle():
    """Why hosts cannot be made here, or None."""
    trial = f"{OWN_MOUNTS} && ip link add name lan type bridge && ip link add type veth"
    try:
        tried = subprocess.run(
            [*UNSHARE, "sh", "-c", trial], capture_output=True, text=True, timeout=30
        )
    except FileNotFoundError as error:
        return str(error)
    return tried.stderr.strip() if tried.returncode else None


class Host:
    """`within` is a command that runs another on this host."""

    def __init__(self, name, folder, shell):
        self.name = name
        self._hosts_file = folder / f"{name}.hosts"
        self.resolve(LAN)
        boot = (
            f"{OWN_MOUNTS} && mount --bind {shlex.quote(str(self._hosts_file))} /etc/hosts && "
            f"echo {name} >/proc/sys/kernel/hostname && ip link set lo up && exec {shell} --serve"
        )
        self._process = subprocess.Popen(
            [*UNSHARE, "sh", "-c", boot], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdout.readline() == b"ready\n", f"{name} did not start"
        self.pid = psutil.Process(self._process.pid).children()[0].pid
        self.within = ["nsenter", f"--target={self.pid}", *NAMESPACES, f"--wdns={folder}"]

    def run(self, script):
        command = [*self.within, "sh", "-ec", script]
        return subprocess.check_output(command, text=True, timeout=30)

    def resolve(self, addresses):
        """Makes these the names that this host knows."""
        lines = [f"{address} {name}\n" for name, address in addresses.items()]
        self._hosts_file.write_text("".join(["127.0.0.1 localhost\n", *lines]))

    def received(self, interface):
        """The bytes that have come in by an interface."""
        return int(self.run(f"cat /sys/class/net/{interface}/statistics/rx_bytes"))

    def start(self, command, **options):
        """As `Popen`. Killing what it gives leaves the command to end with the host."""
        return subprocess.Popen([*self.within, *map(str, command)], **options)

    def processes(self):
        """All that run here, with the ids that this machine knows them by."""
        own, found = Path(f"/proc/{self.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter(["name", "cmdline"]):
            with contextlib.suppress(OSError):
                here = Path(f"/proc/{process.pid}/ns/pid").readlink() == own
                if here and is_running(process.pid):
                    found.append(process)
        return found

    def running(self, verb):
        """The processes here that are `alchemist VERB`."""
        found = [process for process in self.processes() if process.info["name"] == "alchemist"]
        return [process for process in found if (process.info["cmdline"] or [])[1:2] == [verb]]

    def close(self):
        self._process.communicate(timeout=30)


class Network:
    """It keeps its files in `folder`, and ends with `stack`."""

    def __init__(self, folder, stack):
        self.folder = folder
        program = [sys.executable, "-IS", Path(__file__).with_name("remote_shell.py"), folder]
        shell = shlex.join(map(str, program))
        self._shell = folder / "shell"
        self._shell.write_text(f'#!/bin/sh\nexec {shell} "$@"\n')
        self._shell.chmod(0o700)

        def host(name):
            return stack.enter_context(contextlib.closing(Host(name, folder, shell)))

        self._switch = host("switch")
        self.hosts = self.ash, self.birch, self.cedar = [host(name) for name in LAN]
        for network, addresses in [("fabric", FABRIC), ("lan", LAN)]:
            self._switch.run(f"ip link add name {network} up type bridge")
            for member in self.hosts:
                if member.name in addresses:
                    self._plug(member, network, addresses[member.name])

    def _plug(self, host, network, address):
        port = f"{host.name}-{network}"
        # From outside the switch's processes, where the host's id means something.
        link = f"ip link add name {port} up master {network} type veth peer name {network}"
        outside = ["nsenter", f"--target={self._switch.pid}", "--net"]
        subprocess.run([*outside, *link.split(), "netns", str(host.pid)], check=True, timeout=30)
        host.run(f"ip address add {address}/24 dev {network}; ip link set {network} up")

    def launching_on(self, names):
        """The variables with which MPICH starts a rank on each of these hosts."""
        listed = self.folder / "hostfile"
        listed.write_text("".join(f"{name}\n" for name in names))
        return {
            "HYDRA_HOST_FILE": str(listed),
            "HYDRA_LAUNCHER": "ssh",
            "HYDRA_LAUNCHER_EXEC": str(self._shell),
            "UCX_NET_DEVICES": "fabric",
        }

    @contextlib.contextmanager
    def deaf(self, host, port, caller):
        """Meanwhile nothing that `host` says from one port reaches `caller`."""
        rule = f"to {LAN[caller.name]} ipproto tcp sport {port} blackhole"
        host.run(f"ip rule add {rule}")
        try:
            yield
        finally:
            host.run(f"ip rule delete {rule}")

    @contextlib.contextmanager
    def cut(self, host, *networks):
        """Meanwhile the switch drops the host's packets, and tells no one."""
        ports = [f"{host.name}-{network}" for network in networks]
        self._switch.run("; ".join(f"ip link set {port} nomaster" for port in ports))
        try:
            yield
        finally:
            for port, network in zip(ports, networks, strict=True):
                self._switch.run(f"ip link set {port} master {network}")

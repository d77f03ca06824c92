"""What can be checked of the image and the manifests with no container engine or cluster."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, wait_until
from hosts.network import LAN

yaml = pytest.importorskip("yaml")

DOCKER, KUBERNETES = ROOT / "deploy" / "docker", ROOT / "deploy" / "kubernetes"
JOB, SERVICE, POLICY = yaml.safe_load_all((KUBERNETES / "server.yaml").read_text())
CLIENT = yaml.safe_load((KUBERNETES / "client.yaml").read_text())
PODS = {role: replicas["template"] for role, replicas in JOB["spec"]["mpiReplicaSpecs"].items()}


def test_the_dockerfile_passes_hadolint():
    if not shutil.which("hadolint"):
        pytest.skip("hadolint is not installed")
    subprocess.run(["hadolint", DOCKER / "Dockerfile"], check=True, timeout=60)


def test_the_manifests_fit_the_schemas_of_kubernetes():
    validate = pytest.importorskip("kubernetes_validate").validate
    # The MPIJob's own schema comes only with the operator, but most of it is these.
    pods = [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in PODS.values()]
    for resource in [*pods, SERVICE, POLICY, CLIENT]:
        validate(resource, "1.33", strict=True)


# What the image and the operator would put in a pod, seen by this host alone.
POD = """
mkdir {own} {own}/etc {own}/work
mount -t overlay overlay -o lowerdir=/etc,upperdir={own}/etc,workdir={own}/work /etc
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/alchemist /run/home/.ssh
chown {user} /run/home
cp {shared}/token /run/alchemist
cp {shared}/hosts {shared}/hostfile /etc
cp {docker}/ssh_config {docker}/sshd_config /etc/ssh
install -m 644 {shared}/key /run/home/.ssh/id_rsa
install -m 644 {shared}/key.pub /run/home/.ssh/authorized_keys
echo 'pod-user:*:{user}:{user}::/run/home:/bin/sh' >>/etc/passwd
"""
USER = 61234
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--no-new-privs"]


@pytest.mark.large
def test_the_pods_commands_make_a_server_over_ssh_without_root(network, tmp_path):
    if not (os.path.exists("/usr/sbin/sshd") and shutil.which("ssh")):
        pytest.skip("OpenSSH's server and client are not installed")
    if subprocess.run([*AS_USER, "test", "-x", shutil.which("alchemist")]).returncode:
        pytest.skip("other users cannot reach this installation")
    token = os.urandom(32).hex()
    (tmp_path / "token").write_text(f"{token}\n")
    (tmp_path / "hostfile").write_text("ash.alchemist.svc:1\nbirch.alchemist.svc:1\n")
    names = [f"{address} {name}.alchemist.svc {name}\n" for name, address in LAN.items()]
    (tmp_path / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
    network.cedar.resolve(LAN | {SERVICE["metadata"]["name"]: LAN["ash"]})
    network.ash.run(f"ssh-keygen -q -t ecdsa -N '' -f {tmp_path}/key")

    def start(host, role, **variables):
        places = {"own": tmp_path / host.name, "shared": tmp_path, "docker": DOCKER}
        host.run(POD.format(user=USER, **places))
        (container,) = PODS[role]["spec"]["containers"]
        variables |= {each["name"]: each["value"] for each in container.get("env", [])}
        command = [*AS_USER, "env", "--chdir=/run/home", *container["args"]]
        return container, host.start(command, env={"PATH": os.environ["PATH"], **variables})

    def passes(check):
        return network.cedar.start(["bash", "-c", f"sleep 0.2; {check}"]).wait() == 0

    worker, _ = start(network.birch, "Worker")
    port = worker["readinessProbe"]["tcpSocket"]["port"]
    wait_until(lambda: passes(f": <>/dev/tcp/birch/{port}"), 60)
    launcher, started = start(network.ash, "Launcher", HYDRA_HOST_FILE="/etc/hostfile")
    probe = launcher["readinessProbe"]["httpGet"]
    (port,) = [each["containerPort"] for each in launcher["ports"] if each["name"] == probe["port"]]
    get = f"exec 3<>/dev/tcp/ash/{port}; printf 'GET {probe['path']} HTTP/1.0\\r\\n\\r\\n' >&3"
    wait_until(lambda: passes(f"{get}; grep -q ' 200 ' <&3"), 60)
    assert [len(host.running("serve")) for host in network.hosts] == [1, 1, 0]

    (client,) = CLIENT["spec"]["template"]["spec"]["containers"]
    connection = client["env"][1]
    variables = os.environ | {connection["name"]: connection["value"].replace("$(TOKEN)", token)}
    command = [*network.cedar.within, sys.executable, *client["args"][1:]]
    printed = subprocess.check_output(command, env=variables, text=True, timeout=60)
    assert printed == "[10000. 10000. 10000.]\n"

    network.ash.running("start")[0].terminate()
    assert started.wait(60) == 0
    wait_until(lambda: not network.birch.running("serve"), 60)

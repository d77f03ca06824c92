"""Each release's commands, flags, variables, files, routes and metrics are still there."""

import hashlib
import json
import re
import ssl
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import Server, wait_until
from harness import run_alchemist as run
from raw_client import Context, trusting

RECORDS = sorted(Path(__file__).parent.glob("*/command-line.json"))


@pytest.fixture(scope="module", params=RECORDS, ids=lambda path: path.parent.name)
def promised(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def running(promised, tmp_path_factory):
    """A server that holds an array."""
    flags, environment = promised["server"]["flags"].split(), promised["server"]["environment"]
    folder = tmp_path_factory.mktemp("server")
    server = Server(folder, 1, *flags, supervised=True, environment=environment)
    try:
        with Context(server) as context:
            context.commit("a", [context.put(context.begin("a"), 0, [[1.0]])])
            yield server
    finally:
        server.stop()


def assert_fits(form, value, path):
    """A form gives some fields of an object, every item of a list, a type's name or a value."""
    if isinstance(form, dict):
        for name in form:
            assert name in value, f"{path}.{name} is promised"
            assert_fits(form[name], value[name], f"{path}.{name}")
    elif isinstance(form, list):
        assert value, f"{path} is promised to list something"
        for item in value:
            assert_fits(form[0], item, f"{path}[]")
    else:
        assert form in (value, type(value).__name__), f"{path} is promised to be {form}"


def get(server, route, *, token):
    connection = json.loads(server.connection_file.read_text())
    headers = {"Authorization": f"Bearer {connection['token']}"} if token else {}
    request = urllib.request.Request(connection["http"] + route[1:], headers=headers)
    direct = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trusting())
    try:
        response = urllib.request.build_opener(*direct).open(request, timeout=20)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def test_every_command_takes_its_flags(promised):
    # The words before --help are parsed, so a flag that gains or loses a value fails too.
    for call in promised["calls"]:
        ran = run(*call.split(), "--help")
        assert ran.returncode == 0, f"`alchemist {call}` is promised, but {ran.stderr}"
    ran = run("launch", *promised["launch"].split(), "--the-end")
    refusal = json.loads(ran.stdout)["error"]
    assert "'--the-end'" in refusal["message"], "the flags of `launch` are promised"
    assert (refusal["kind"], ran.returncode) == ("input", 1), "its way of failing is promised"


def test_the_defaults_stay(promised):
    for command, defaults in promised["defaults"].items():
        text = run(command, "--help").stdout
        found = dict(re.findall(r"^ +(--\S+)(?:(?!^ +--).)*?\[default: (.*?)]", text, re.M | re.S))
        assert_fits(defaults, found, f"the default of {command}")


def test_exit_statuses_and_variables_stay(promised, running, tmp_path):
    file = running.connection_file
    places = {"folder": tmp_path, "file": file, "text": file.read_text()}
    for case in promised["runs"]:
        variables = {k: text.format(**places) for k, text in case.get("environment", {}).items()}
        ran = run(*(word.format(**places) for word in case["call"].split()), **variables)
        said = ran.stdout + ran.stderr
        assert ran.returncode == case["status"], f"{case} is promised, but {said}"
        assert case.get("says", "").format(**places) in said, f"{case} is promised"


def test_the_connection_file_the_status_and_the_log_keep_their_fields(promised, running):
    connection = json.loads(running.connection_file.read_text())
    assert_fits(promised["connection file"], connection, "the connection file")
    shown = ssl.get_server_certificate((connection["host"], connection["port"]), timeout=20)
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(shown)).hexdigest()
    assert connection["certificate"] == pin, "the form of the certificate's hash is promised"
    assert_fits(promised["status"], running.status(), "status --json")

    def events_of_rank_0():
        events = map(json.loads, running.log().splitlines())
        return [event for event in events if (event["level"], event["rank"]) == ("debug", 0)]

    assert_fits([promised["log"]], wait_until(events_of_rank_0), "the log")


def test_the_routes_and_the_metrics_stay(promised, running):
    for route, statuses in promised["routes"].items():
        now = {how: get(running, route, token=how != "open")[0] for how in statuses}
        assert now == statuses, f"the route {route} is promised"
    _, text = get(running, "/metrics", token=True)
    for name, metric in promised["metrics"].items():
        assert f"# TYPE {name} {metric['type']}\n" in text, f"the metric {name} is promised"
        sample = re.search(rf"^{name}[{{ ].*", text, re.M)[0]
        labels = set(re.findall(r'(\w+)="', sample))
        assert labels >= set(metric["labels"]), f"the labels of {name} are promised"

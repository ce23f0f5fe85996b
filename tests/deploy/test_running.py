"""The compose stack but for Grafana, whose queries are put to Prometheus directly."""

import json
import math
import re
import subprocess
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from stream_fs.patients import STRONG_CAUSES
from tests.commands import stream_fs
from tests.deploy.stack import ROOT, Stack, eventually
from tests.programs import require

DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/stream-fs.json").read_text("utf-8"))
RULES = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"][0]["rules"]
VARIABLES = {"$name": "admissions", "$target": "readmitted", "$__rate_interval": "20s"}


def ask(stack, path, **parameters):
    url = stack.local(f"http://localhost:9090/api/v1/{path}?") + urlencode(parameters)
    with urlopen(url) as answer:
        return json.load(answer)["data"]


def query(stack, expression):
    for variable, value in VARIABLES.items():
        expression = expression.replace(variable, value)
    found = ask(stack, "query", query=expression)["result"]
    return [series["metric"] for series in found if not math.isnan(float(series["value"][1]))]


def unanswered(stack):
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(targets) > 20
    return [target["expr"] for target in targets if not query(stack, target["expr"])]


@pytest.fixture
def stack(services, tmp_path):
    running = Stack(services, tmp_path)
    try:
        yield running
    finally:
        running.down()


def test_the_stack_runs_and_prometheus_has_all_that_dashboard_and_alerts_ask_for(stack):
    promtool = require("promtool", "Prometheus (Debian package prometheus)")
    stack.up("prometheus")
    stack.up("kafka")
    stack.up("producer", "--rate=500")
    stack.up("stream-fs", "--reevaluate-every=1500")
    eventually(lambda: not unanswered(stack), lambda: (unanswered(stack), stack.log("stream-fs")))

    selected = {series["feature"] for series in query(stack, "stream_fs_feature_selected")}
    assert selected >= set(STRONG_CAUSES)
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
        assert [series[label] for series in query(stack, selector)] == [VARIABLES[f"${label}"]]

    loaded = ask(stack, "rules")["groups"][0]["rules"]
    assert [rule["name"] for rule in loaded] == [rule["alert"] for rule in RULES]
    assert [rule["name"] for rule in loaded if rule["state"] == "firing"] == []
    read = {name for rule in RULES for name in re.findall(r"stream_fs_\w+", rule["expr"])}
    assert read - set(ask(stack, "label/__name__/values")) <= {"stream_fs_registry_reachable"}

    with urlopen(stack.local("http://localhost:9464/metrics")) as answer:
        lint = subprocess.run(
            [promtool, "check", "metrics"], input=answer.read(), stderr=subprocess.PIPE
        )
    assert (lint.returncode, lint.stderr) == (0, b"")

    (event,) = stream_fs(
        "watch", "--brokers", stack.local("localhost:9092"), "--once", "--json"
    ).lines
    assert (event["name"], event["status"]) == ("admissions", "ok")
    stack.processes["stream-fs"].terminate()
    assert stack.processes["stream-fs"].wait(60) == 0, stack.log("stream-fs")

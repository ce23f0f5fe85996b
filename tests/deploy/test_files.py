import re
import subprocess
from importlib import import_module

import pytest
import yaml
from kubernetes_validate import validate

from stream_fs import __version__
from tests import broker
from tests.commands import stream_fs
from tests.deploy.stack import ROOT
from tests.programs import require

DEPLOY = ROOT / "deploy"
IMAGE = (DEPLOY / "Dockerfile").read_text()
MANIFESTS = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes/stream-fs.yaml").read_text())
}
POD = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_passes(check):
    promtool = require("promtool", "Prometheus (Debian package prometheus)")
    command = [promtool, *check.split()]
    done = subprocess.run(command, cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_unit_test_and_a_section_of_the_runbook():
    rules = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
    alerts = [rule["alert"] for rule in rules]
    tested = re.findall(r"StreamFs\w+", (DEPLOY / "prometheus/alerts_test.yml").read_text())
    assert set(tested) == set(alerts)
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    assert re.findall(r"^## (\w+)$", runbook, re.MULTILINE) == alerts
    links = [rule["annotations"]["runbook"] for rule in rules]
    assert links == [f"docs/runbook.md#{alert.lower()}" for alert in alerts]


def test_what_listens_is_bound_to_localhost_checked_and_kept_on_a_volume(services):
    assert set(services) == {"kafka", "stream-fs", "producer", "prometheus", "grafana"}
    assert "ports" not in services["producer"]
    for name in set(services) - {"producer"}:
        assert {port["host_ip"] for port in services[name]["ports"]} == {"127.0.0.1"}
        assert services[name]["healthcheck"]["test"][0] == "CMD"
        assert "volume" in {volume["type"] for volume in services[name]["volumes"]}
    assert services["kafka"]["image"].endswith(f":{broker.VERSION}")


def test_grafana_is_given_the_dashboard_and_prometheus(services):
    grafana = services["grafana"]
    mounts = {volume["target"]: volume["source"] for volume in grafana["volumes"]}
    given = ROOT / mounts["/etc/grafana/provisioning"]
    (provider,) = yaml.safe_load((given / "dashboards/stream-fs.yml").read_text())["providers"]
    folder = provider["options"]["path"]
    (dashboard,) = (ROOT / mounts[folder]).iterdir()
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home == f"{folder}/{dashboard.name}"
    (source,) = yaml.safe_load((given / "datasources/prometheus.yml").read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def test_the_image_the_pod_and_the_compose_file_agree(services):
    user = re.search(r"^USER (\d+)", IMAGE, re.MULTILINE)[1]
    assert int(user) == POD["securityContext"]["runAsUser"] != 0
    volume = re.search(r"^VOLUME (\S+)", IMAGE, re.MULTILINE)[1]
    (container,) = POD["containers"]
    assert container["volumeMounts"][0]["mountPath"] == volume
    assert services["stream-fs"]["volumes"][0]["target"] == volume
    assert container["image"] == f"stream-fs:{__version__}"
    copied = re.findall(r"^COPY (?!--from)(.*) \S+$", IMAGE, re.MULTILINE)
    ignored = (DEPLOY / "Dockerfile.dockerignore").read_text()
    assert " ".join(copied).split() == re.findall(r"^!(.*)", ignored, re.MULTILINE)


@pytest.mark.parametrize("kind", MANIFESTS)
def test_manifests_fit_the_kubernetes_schemas(kind):
    assert validate(MANIFESTS[kind], "1.33", strict=True)


def test_the_pod_s_settings_are_accepted(tmp_path, monkeypatch):
    (container,) = POD["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    files = {
        "settings": MANIFESTS["ConfigMap"]["data"],
        "kafka": {"password": "correct-horse\n", "ca.pem": ""},
    }
    for volume, contents in files.items():
        folder = tmp_path / mounts[volume][1:]
        folder.mkdir(parents=True)
        for name, text in contents.items():
            (folder / name).write_text(text.replace('"/', f'"{tmp_path}/'))
    started = []
    loop = import_module("stream_fs.service.loop")
    monkeypatch.setattr(loop, "run", lambda config, **_: started.append(config))

    result = stream_fs(*(part.replace("=/", f"={tmp_path}/") for part in container["args"]))

    assert result.code == 0, result.err
    (config,) = started
    assert config.kafka.sasl_password == "correct-horse"
    assert config.state.parent == tmp_path / mounts["state"][1:]
    assert config.metrics_port == container["ports"][0]["containerPort"]

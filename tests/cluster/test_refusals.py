"""What workers cannot do is said clearly. The partitions here are real, but in this process."""

import contextlib
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from kafka import TopicPartition
from kubernetes_validate import validate

from stream_fs.cluster import records, rounds
from stream_fs.cluster.settings import check_run
from stream_fs.cluster.shard import InProcess
from stream_fs.cluster.workers import Host, Restarted
from stream_fs.model.errors import ClusterError, InputError, StateError
from stream_fs.model.settings import Cluster, Reading
from stream_fs.store.state import load_engine
from tests.cluster.comparing import stays
from tests.commands import stream_fs
from tests.service.ward import Ward, until

RUN = ("run", "--brokers", "127.0.0.1:9", "--topic", "a", "--state", "state")
PLAIN, KEYED = Reading(("y",)), Reading(("y",), key="id")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((*RUN, "--workers", 2, "--topic", "b"), "reads one --topic"),
        ((*RUN, "--workers", 2, "--window", 1000), "cannot keep the last N"),
        ((*RUN, "--workers", 0), "above zero"),
        ((*RUN, "--ray-address", "auto"), "needs --workers"),
        ((*RUN, "--workers", 2, "--ray-address", "ray://127.0.0.1:9"), "HOST:PORT"),
        (("run", "a.csv", "--state", "state", "--workers", 2), "select --workers"),
        (("select", "a.csv", "--workers", 2, "--key", "id"), "across files"),
        (("select", "a.csv", "--workers", 2, "--window", 1000), "cannot keep the last N"),
        (("select", "-", "--workers", 2), "standard input"),
        (("select", "a.csv", "--workers", 2), "stream-fs[ray]"),
        ((*RUN, "--workers", 2), "stream-fs[ray]"),
    ],
)
def test_settings_are_refused_before_anything_starts(arguments, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ray", None)
    result = stream_fs(*arguments, "--target", "y")
    assert (result.code, complaint in result.err, list(tmp_path.iterdir())) == (2, True, [])


def test_nothing_imports_ray_until_workers_are_asked_for(tmp_path):
    (tmp_path / "stays.json").write_text(json.dumps(stays(300, 0)))
    script = """
import contextlib, importlib, pkgutil, sys, stream_fs, stream_fs.cli
for module in pkgutil.walk_packages(stream_fs.__path__, "stream_fs."):
    if module.name != "stream_fs.__main__":
        importlib.import_module(module.name)
for command in (["select"], ["run", "--state", "state"]):
    with contextlib.suppress(SystemExit):
        stream_fs.cli.main([*command, "stays.json", "--target", "y"])
assert "stream_fs.cluster.workers" in sys.modules and "ray" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b'"revision": 1' in done.stdout) == (0, True), done.stderr


def test_a_worker_hands_ray_no_text_of_an_unexpected_error(monkeypatch):
    monkeypatch.setattr("logging.Logger.manager.loggerDict", {})
    host, name = Host(20), "Ada " + "Lovelace"
    answers, _ = host.call("open", {0: (lambda: float(name),)})
    assert type(answers[0]) is ClusterError
    assert "ValueError" in str(answers[0])
    assert name not in str(answers[0])
    assert type(host.call("report", {0: ()})[0][0]) is Restarted


class Nearby(InProcess):
    def open(self, makers):
        self.extend(make() for make in list(makers)[len(self) :])


@pytest.fixture
def ward(broker, topic, tmp_path, monkeypatch):
    @contextlib.contextmanager
    def started(cluster):
        partitions = Nearby()
        try:
            yield partitions
        finally:
            for partition in partitions:
                partition._decoding.shutdown()
                partition._source.close()
                partition._state.store.close()

    monkeypatch.setattr(rounds, "started", started)
    ward = Ward(broker, topic, tmp_path)
    ward.create(partitions=2)
    return ward


def run(ward, reading=PLAIN, **changes):
    config = ward.config(reading=reading, until_end=True, **changes)
    return rounds.run(config, Cluster(2), stop=threading.Event())


def send(ward, partition, ids=range(100)):
    records = zip(stays(len(ids), partition), ids, strict=True)
    ward.send([record | {"id": id} for record, id in records], partition=partition)


def add_partition(ward):
    with ward.broker.admin() as admin:
        admin.create_partitions({ward.topic: 3})
        until(lambda: len(admin.describe_topics([ward.topic])[0]["partitions"]) == 3)


def test_a_lost_store_that_the_topic_cannot_replace_stops_the_run(ward):
    send(ward, 0)
    send(ward, 1)
    assert run(ward).totals.counted == 200
    revisions = ward.revisions()
    shutil.rmtree(ward.state / "partitions" / "1")
    with ward.broker.admin() as admin:
        admin.delete_records({TopicPartition(ward.topic, 1): 40})
    with pytest.raises(StateError, match=r"partition 1 is missing.*Offsets 0 to 39"):
        run(ward)
    assert ward.revisions() == revisions
    assert run(ward, accept_gap=True).totals.counted == 160


def test_a_state_is_for_workers_or_for_one_process(ward, tmp_path):
    send(ward, 0)
    run(ward)
    with pytest.raises(StateError, match="made with --workers"):
        ward.run(reading=PLAIN)
    ward.run(reading=PLAIN, state=tmp_path / "plain")
    with pytest.raises(StateError, match="made without --workers"):
        run(ward, state=tmp_path / "plain")
    (ward.state / "state.db").unlink()
    with pytest.raises(StateError, match="of another state"):
        run(ward)


def test_a_restart_repeats_nothing_and_may_exclude_more(ward):
    send(ward, 0, range(400))
    send(ward, 1, range(400, 800))
    first, revisions = run(ward), ward.revisions()
    assert "lab" in first.events[0].names
    assert (run(ward).events, ward.revisions()) == (first.events, revisions)
    assert run(ward, Reading(("y",), exclude=("lab",))).events[0].removed == ("lab",)
    assert load_engine(ward.state / "partitions" / "1").tally.columns.left_out["lab"] == "excluded"


def test_a_misspelt_outcome_is_named_and_costs_nothing(ward):
    send(ward, 0)
    with pytest.raises(InputError, match="outcome field yy"):
        run(ward, Reading(("yy",)))
    assert run(ward).totals.counted == 100


def test_a_new_partition_is_taken_up_unless_records_have_keys(ward, tmp_path):
    send(ward, 0)
    run(ward)
    run(ward, KEYED, state=tmp_path / "keyed", name="keyed")
    add_partition(ward)
    send(ward, 2, range(100, 150))
    assert run(ward).totals.counted == 150
    with pytest.raises(StateError, match="from 2 partitions to 3"):
        run(ward, KEYED, state=tmp_path / "keyed", name="keyed")


def test_a_key_in_two_partitions_stops_the_run(ward):
    send(ward, 0)
    send(ward, 1, range(99, 199))
    with pytest.raises(InputError, match="same key are in different partitions"):
        run(ward, KEYED)


def test_more_records_than_a_table_can_count_are_refused(ward, monkeypatch):
    monkeypatch.setattr(records, "MOST_RECORDS", 99)
    send(ward, 0)
    with pytest.raises(InputError, match="More than 99 records"):
        run(ward)


def test_the_kuberay_example_gives_settings_that_workers_accept(tmp_path, monkeypatch):
    text = Path(__file__).parents[2].joinpath("deploy/kuberay.yaml").read_text(encoding="utf-8")
    found = {document["kind"]: document for document in yaml.safe_load_all(text)}
    (tmp_path / "settings.toml").write_text(found["ConfigMap"]["data"]["stream-fs.toml"])
    given = []
    monkeypatch.setattr(rounds, "run", lambda config, cluster, **_: given.append((config, cluster)))
    assert stream_fs("run", "--config", tmp_path / "settings.toml").code == 0
    ((config, asked),) = given
    check_run(config)
    cluster = found.pop("RayJob")["spec"]["rayClusterSpec"]
    (group,) = cluster["workerGroupSpecs"]
    assert group["replicas"] * int(group["rayStartParams"]["num-cpus"]) >= asked.workers
    for template in (cluster["headGroupSpec"]["template"], group["template"]):
        mounts = template["spec"]["containers"][0]["volumeMounts"]
        assert any(config.state.is_relative_to(mount["mountPath"]) for mount in mounts)
    for manifest in (*found.values(), {"apiVersion": "v1", "kind": "Pod", **group["template"]}):
        assert validate(manifest, "1.33", strict=True)

"""Workers on two Ray nodes, with real Kafka."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from subprocess import PIPE

import pytest

from stream_fs.cluster import rounds
from stream_fs.cluster.stored import load_summed
from stream_fs.engine import Engine
from stream_fs.model.settings import Cluster, Reading
from stream_fs.sources.messages.decoder import from_records
from stream_fs.store.status import read_status
from stream_fs.tally.local import LocalRecords
from tests import returning
from tests.cluster.comparing import assert_same_tables, stays
from tests.cluster.nodes import two_nodes
from tests.commands import Result, stream_fs
from tests.service import recount
from tests.service.ward import COMMAND, Ward, until


@pytest.fixture(scope="module")
def cluster(broker):
    with two_nodes() as running:
        yield running


@pytest.fixture
def nodes(cluster):
    cluster.start_second()
    return cluster


@pytest.fixture
def ward(broker, topic, tmp_path):
    ward = Ward(broker, topic, tmp_path)
    ward.create(partitions=3)
    return ward


def addresses_of(process):
    """Both ends of every socket that a process and its descendants have now."""
    import psutil  # Ray brings it.

    found = set()
    with contextlib.suppress(psutil.Error):
        for member in (parent := psutil.Process(process.pid), *parent.children(recursive=True)):
            sockets = member.net_connections()
            found |= {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    return found


def test_an_address_where_no_ray_listens_is_refused(cluster):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        options = ("--target", "y", "--workers", 1, "--ray-address", address)
        result = stream_fs("select", "stays.csv", *options)
    assert (result.code, f"Ray at {address} cannot be used" in result.err) == (6, True)


def test_select_gives_the_same_with_any_number_of_workers(nodes, tmp_path):
    files = [tmp_path / f"{number}.jsonl" for number in range(4)]
    for number, file in enumerate(files):
        file.write_text("\n".join(map(json.dumps, stays(1000, number, late=number > 1))))

    select = ["select", *map(str, files), "--target", "y", "--target", "z", "--json"]

    def untimed(result):
        return [event | {"time": ""} for event in result.lines]

    alone = untimed(stream_fs(*select))
    assert alone[0]["added"] == ["codes=I21", "lab", "visits"]
    for workers in ("2", "4"):
        shared = stream_fs(*select, "--workers", workers, "--ray-address", nodes.address)
        assert untimed(shared) == alone

    # With no address it starts Ray by itself, and keeps it to this machine by itself.
    home, addresses = tmp_path / "home", set()
    home.mkdir()
    plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    options = {"env": plain | {"HOME": str(home)}, "stdout": PIPE, "stderr": PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *select, "--workers", "1"], **options) as command:
        while command.poll() is None:
            addresses |= addresses_of(command)
            time.sleep(0.3)
        local = Result(command.returncode, *command.communicate())
    assert (untimed(local), local.err, list(home.iterdir())) == (alone, "", [])
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_select_with_workers_goes_by_patient_and_time_across_files(nodes, tmp_path):
    files = [tmp_path / f"{number}.csv" for number in range(2)]
    workers = ("--workers", 2, "--ray-address", nodes.address)
    for frame, reading, options in (
        (returning.table(), {}, ()),
        (returning.dated_and_shuffled(), returning.NAMED, returning.NAMED_OPTIONS),
    ):
        frame[:2500].to_csv(files[0], index=False)
        frame[2500:].to_csv(files[1], index=False)
        (event,) = stream_fs("select", *files, "--target", "y", "--json", *workers, *options).lines
        returning.assert_as_one_look(event["features"], frame, **reading)


def test_patients_and_times_outlast_a_change_of_workers_and_of_partitions(nodes, ward):
    """Each patient's records are spread over the partitions. Time is the messages' own."""
    frame = returning.table()
    records, began = frame.to_dict("records"), int(time.time() * 1000) - returning.ROWS
    config = ward.config(reading=Reading(("y",)), until_end=True)
    for rows, workers, partitions in ((range(2500), 2, 3), (range(2500, len(records)), 3, 4)):
        if partitions > 3:
            with ward.broker.admin() as admin:
                admin.create_partitions({ward.topic: partitions})
        with ward.producer() as producer:
            until(lambda: len(producer.partitions_for(ward.topic)) == partitions)  # noqa: B023
            for row in rows:
                where = {"partition": row % partitions, "timestamp_ms": began + row}
                producer.send(ward.topic, json.dumps(records[row]).encode(), **where)
        status = rounds.run(config, Cluster(workers, nodes.address), stop=threading.Event())
    returning.assert_as_one_look(status.events[0].features, frame)
    returning.assert_as_one_look(load_summed(ward.state).events["y"].features, frame)
    stored = b"".join(path.read_bytes() for path in ward.state.rglob("*") if path.is_file())
    assert returning.MARKER.encode() not in stored.upper()


def test_a_stream_adds_up_to_what_one_process_counts(nodes, ward, tmp_path, monkeypatch):
    reading = Reading(("y", "z"), key="id")
    ids = [*range(2000), *range(0, 2000, 4)]
    records = [record | {"id": id} for id, record in zip(ids, stays(len(ids), 0), strict=True)]
    config = ward.config(
        reading=reading,
        batch_size=200,
        metrics_port=ward.port,
        reevaluate_every=len(ids),
        reevaluators=("su-msu",),
    )
    engines, stop = [], threading.Event()
    real = rounds.Rounds.steps

    def compared(source):
        """While the workers live, after all records have come and been selected from."""
        for step in real(source):
            yield step
            if len(read_status(ward.state).opinions) == 2 and not engines:
                engines.append(summed := source._engine)
                single = Engine(reading, records=LocalRecords(reading, summed.tally.words.secret))
                single.add(from_records(records, reading))
                assert_same_tables(summed, single)

    monkeypatch.setattr(rounds.Rounds, "steps", compared)
    with ThreadPoolExecutor(1) as pool:
        service = pool.submit(rounds.run, config, Cluster(3, nodes.address), stop=stop)
        try:
            for part in (slice(600), slice(600, None)):
                ward.send(records[part], keys=ids[part])
                ward.await_read(part.stop or len(ids))
            until(lambda: engines or service.done())
            metrics, placed = ward.metrics(), set(nodes.workers().values())
        finally:
            stop.set()
    service.result()

    assert len(placed) == 2
    assert (metrics["records_held", "counted"], metrics["records_total", "replaced"]) == (2000, 500)
    assert metrics["feature_selected", "lab", "y"] == 1
    assert metrics["ledger_bytes",] > 0
    assert metrics["batch_seconds_count", "decode"] > 3
    assert {value["target"] for value in ward.values(ward.reevaluations)} == {"y", "z"}
    y, z = stream_fs("status", "--state", ward.state, "--json").lines
    assert {feature["name"] for feature in y["features"]} == {"codes=I21", "lab", "visits"}
    assert (z["records"], z["added"]) == (2000, ["visits"])

    assert stream_fs("backup", "--state", ward.state, "--to", tmp_path / "copy").code == 0
    assert load_summed(tmp_path / "copy").events["y"] == read_status(ward.state).events[0]
    page = tmp_path / "report.html"
    assert stream_fs("report", "--state", ward.state, "--target", "z", "--output", page).code == 0
    assert "visits" in page.read_text(encoding="utf-8")


def test_no_death_loses_a_record_or_counts_one_twice(nodes, ward, tmp_path, monkeypatch):
    feed, done = recount.feed(1), threading.Event()
    log, printed = tmp_path / "log", tmp_path / "printed"

    def send():
        with ward.producer() as producer:
            while not done.wait(0.05):
                for key, value in islice(feed, 20):
                    producer.send(ward.topic, value, key)

    def start(workers, *more):
        options = ["--workers", str(workers), "--ray-address", nodes.address, *more]
        options += ["--batch-seconds", "0.1", "--reevaluate-every", "never", *recount.OPTIONS]
        with log.open("a") as errors, printed.open("a") as output:
            command = [*COMMAND, *ward.arguments(*options, target="y")]
            return subprocess.Popen(command, stdout=output, stderr=errors)

    def await_more(starts):
        def read():
            assert coordinator.poll() is None, log.read_text()
            return ward.metrics().get(("records_read_total",), 0)

        until(lambda: read() >= 0 and log.read_text().count("Reading as") == starts)
        before = read()
        until(lambda: read() > before + 200)

    sender, coordinator = threading.Thread(target=send), start(3)
    sender.start()
    try:
        await_more(1)
        os.kill(
            next(p for p, node in nodes.workers().items() if node == nodes.head), signal.SIGKILL
        )
        await_more(2)
        assert set(nodes.workers().values()) - {nodes.head}
        nodes.kill_second()
        nodes.start_second()
        await_more(3)
        coordinator.kill()
        coordinator.wait()
        until(lambda: not nodes.workers())
        shutil.rmtree(ward.state / "partitions" / "1")
        refused = stream_fs("explain", "--state", ward.state)
        assert (refused.code, "store of partition 1 is missing" in refused.err) == (4, True)
        done.set()
        sender.join()
        coordinator = start(1, "--until-end")
        assert coordinator.wait(120) == 0, log.read_text()
    finally:
        done.set()
        coordinator.kill()

    assert "Rebuilding the store of partition 1" in log.read_text()
    monkeypatch.setattr(recount, "load_engine", load_summed)
    found = recount.check(ward)
    assert min(found.values()) > 1, found
    assert all(json.loads(line)["revision"] for line in printed.read_text().splitlines())
    counted = [event["records"] for event in ward.values(ward.changes)]
    assert all(later > 0.9 * earlier for earlier, later in pairwise(counted))

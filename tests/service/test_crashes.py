"""Exactly once, with SIGKILL after each step of the commit order."""

import signal
from itertools import islice

from stream_fs.patients import OUTCOME, write_csv
from stream_fs.store.status import read_history, read_status
from tests.service import recount
from tests.service.processes import finish, start
from tests.service.ward import Ward

CRASHES = {
    "counted, not stored": ("stream_fs.engine:Engine.process", "after", 2),
    "inside the store's transaction": ("stream_fs.store.store:Store.add_messages", "after", 5),
    "1: stored": ("stream_fs.store.state:State.save", "after", 5),
    "inside Kafka's transaction": ("kafka:KafkaProducer.commit_transaction", "before", 3),
    "2: published": ("kafka:KafkaProducer.commit_transaction", "after", 3),
    "2, again while recovering": ("stream_fs.kafka.publisher:Publisher.send", "after", 1),
    "3: outbox cleared": ("stream_fs.service.topics:TopicSource.stored", "before", 2),
    "group told": ("stream_fs.service.topics:TopicSource.stored", "after", 1),
}


def test_a_crash_after_each_step_loses_nothing_and_repeats_nothing(broker, topic, tmp_path):
    ward = Ward(broker, topic, tmp_path)
    ward.create(partitions=3)
    ward.create(ward.changes)  # Uncompacted, so that every revision can be read back.
    keys, values = zip(*islice(recount.feed(1), 9_000), strict=True)
    ward.send(values, keys=keys)
    arguments = ward.arguments(*recount.OPTIONS, "--until-end", "--batch-size", "300", target="y")
    log = tmp_path / "log"
    for step, crash in CRASHES.items():
        assert finish(start(arguments, log, crash=crash)) == -signal.SIGKILL, (
            step,
            log.read_text(),
        )
    assert 0 < read_status(ward.state).read < 8_000
    assert finish(start(arguments, log)) == 0, log.read_text()
    seen = recount.check(ward)
    assert seen["messages"] == 9_000
    assert min(seen["revisions"], seen["corrections"], seen["deletes"], seen["rejects"]) >= 5


def test_a_file_run_that_is_killed_ends_with_the_same_counts(tmp_path):
    file = write_csv(tmp_path / "stays.csv", 6_000)

    def run(state, crash=None):
        arguments = ["run", str(file), "--target", OUTCOME, "--state", str(tmp_path / state)]
        return finish(start([*arguments, "--batch-size", "500"], tmp_path / "log", crash=crash))

    assert run("whole") == 0
    for step in ("counted, not stored", "inside the store's transaction", "1: stored"):
        assert run("killed", CRASHES[step]) == -signal.SIGKILL
    assert run("killed") == 0
    whole, killed = read_status(tmp_path / "whole"), read_status(tmp_path / "killed")
    assert killed.totals == whole.totals
    assert killed.totals.counted == 6_000
    changes = [
        [(e.revision, e.records, e.names) for e in read_history(tmp_path / state)]
        for state in ("whole", "killed")
    ]
    assert changes[0] == changes[1]

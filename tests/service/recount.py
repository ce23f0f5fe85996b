"""A feed of inserts, corrections, deletes and bad messages, and a plain recount to check against.

The crash tests and the soak share this.
"""

import json
import random
from collections import Counter
from collections.abc import Iterator

from stream_fs.store.state import load_engine
from stream_fs.store.status import read_history, read_status

FIELDS = ("a", "b", "c", "d", "e", "f", "y")
# The published method at a loose alpha changes its mind on most batches, which tests the outbox.
OPTIONS = ("--message-key", "--selector", "g2-classic", "--alpha", "0.5")


def feed(seed: int) -> Iterator[tuple[bytes | None, bytes | None]]:
    """Keys and values without end. Records with no key are the ones a replay would count twice."""
    chance = random.Random(seed)
    live: list[bytes] = []

    def record() -> dict[str, str]:
        made = {field: chance.choice(("low", "high")) for field in FIELDS}
        return made | {"y": made["a"]} if chance.random() < 0.3 else made

    while True:
        roll = chance.random() if len(live) > 100 else 1.0
        if roll < 0.01:
            yield None, b'{"cut short'
        elif roll < 0.16:
            yield live.pop(chance.randrange(len(live))), None
        elif roll < 0.4:
            correction = dict(chance.sample(sorted(record().items()), 3))
            yield chance.choice(live), json.dumps(correction).encode()
        elif roll < 0.6:
            yield None, json.dumps(record()).encode()
        else:
            live.append(b"k%d" % chance.getrandbits(60))
            yield live[-1], json.dumps(record()).encode()


def recount(messages) -> tuple[list[dict], set[tuple[int, int]]]:
    """The surviving records, and the partitions and offsets of the bad messages."""
    records: dict[object, dict] = {}
    bad = set()
    for message in messages:
        place = (message.partition, message.offset)
        if message.value is None:
            records.pop(message.key, None)
        elif message.value.endswith(b"}"):
            records.setdefault(message.key or place, {}).update(json.loads(message.value))
        else:
            bad.add(place)
    return list(records.values()), bad


def stored_table(engine, fields) -> Counter:
    counts = engine.counts(engine.reading.targets[0])
    features = [list(counts.names).index(field) for field in fields]
    labels = [engine.labels(feature) for feature in features]
    table = Counter()
    for levels, number in zip(*counts.table(features), strict=True):
        table[tuple(names[level] for names, level in zip(labels, levels, strict=True))] += number
    return +table


def check(ward) -> dict[str, int]:
    """Assert that each message counted once and each revision came once, and say how many."""
    messages = ward.messages(ward.topic)
    records, bad = recount(messages)
    engine, status = load_engine(ward.state), read_status(ward.state)
    tables = [FIELDS, *((field, "y") for field in FIELDS[:-1])]
    for fields in tables:
        plain = Counter(tuple(record[field] for field in fields) for record in records)
        assert stored_table(engine, fields) == plain
    assert status.read == len(messages) - len(bad)
    assert (status.totals.counted, status.totals.rejected) == (len(records), len(bad))
    assert status.totals.deleted == sum(message.value is None for message in messages)

    events = ward.values(ward.changes)
    assert [event["revision"] for event in events] == list(range(1, len(events) + 1))
    assert events == [json.loads(json.dumps(e.to_dict())) for e in read_history(ward.state)]
    chosen: set[str] = set()
    for event in events:
        chosen = chosen - set(event["removed"]) | set(event["added"])
        assert chosen == {feature["name"] for feature in event["features"]}
    rejects = [(reject["partition"], reject["offset"]) for reject in ward.values(ward.rejects)]
    assert sorted(rejects) == sorted(bad)
    return {
        "messages": len(messages),
        "records": len(records),
        "corrections": status.totals.replaced,
        "deletes": status.totals.deleted,
        "rejects": len(bad),
        "revisions": len(events),
    }

"""Throws damaged messages at the decoder: `python -m tests.sources.fuzz [SECONDS] [SEED]`.

Half are damaged as bytes. The others stay well-formed, with any value put in any place.
"""

import copy
import logging
import random
import struct
import sys
import time
from collections import Counter
from itertools import count

import msgpack

from stream_fs.model.settings import Column, Reading
from stream_fs.sources.messages.decoder import Decoder
from tests.batches import records_of
from tests.sources.wire import DECIMAL, STAY, Registry, change, connect, debezium, dumps, envelopes

MARKER = "Zq7Zq7"
RECORD = STAY | {"ward": MARKER, "diag_1": "250.83"}
READINGS = [
    Reading(targets=("y",)),
    Reading(targets=("y",), key="encounter_id", time_column="admitted"),
    Reading(targets=("y", "codes"), message_key=True, positive=("yes",), label_separator="|"),
    Reading(key="ward", columns={"age": Column(kind="number"), "dose": Column(missing=("9",))}),
]
DOCUMENTS = [
    RECORD | {"bp": {"high": 120}, "dx": [{"code": MARKER}]},
    [RECORD, change("c", RECORD)],
    connect(RECORD),
    debezium(RECORD),
    change("u", RECORD, RECORD),
    change("d", None, RECORD),
    RECORD | {"__deleted": "true", "__op": "d"},
]
NAMES = [*RECORD, *change("c"), "schema", "payload", "fields", "field", "name", "type", "items"]
NAMES += ["parameters", "scale", "value", "values", "__op", "__deleted", "", " y", "a.b", "\ud800"]
ODDITIES = [None, True, 0, -1, 2**63, 10**400, 1e308, float("nan"), float("-inf"), 19000231, [], {}]
ODDITIES += [
    *"cudtm",
    "",
    "|",
    "<1e999",
    "<",
    "1e",
    "\ud800",
    "\0",
    "²",
    "٣",
    "[1,",
    "['\0']",
    "9" * 5000,
]
ODDITIES += ["AIc=", "0001-01-01T00:00+23:59", "array", "map", DECIMAL, "io.debezium.time.Date"]
ODDITIES += ["io.debezium.data.VariableScaleDecimal", "io.debezium.time.MicroDuration", MARKER]
ODDITIES += ["__debezium_unavailable_value", b"\xff", msgpack.Timestamp(2**40), '{"y": 1}', "[1.5]"]


def any_value(rng, depth=0):
    kind = rng.randrange(9 if depth < 3 else 7)
    if kind < 5:
        return copy.deepcopy(rng.choice(ODDITIES))
    if kind == 5:
        return struct.unpack("d", rng.randbytes(8))[0]
    if kind == 6:
        return "".join(rng.choices("0123456789.,-+e<>[]'\" :/|%($T\u2212", k=rng.randrange(9)))
    items = [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind == 7 else {rng.choice(NAMES): item for item in items}


def reshaped(rng):
    root = [copy.deepcopy(rng.choice(DOCUMENTS))]
    for _ in range(rng.randrange(1, 4)):
        holder, place = root, 0
        while isinstance(holder[place], dict | list) and holder[place] and rng.random() < 0.93:
            holder = holder[place]
            place = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        renamed = isinstance(holder, dict) and rng.random() < 0.2
        holder[rng.choice(NAMES) if renamed else place] = any_value(rng)
    try:
        return rng.choice([dumps, lambda value: msgpack.packb(value, default=str)])(root[0])
    except (ValueError, OverflowError):
        return dumps(root[0])


def damaged(rng, message):
    data = bytearray(message or b"")
    for _ in range(rng.randrange(4)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 1, 1, 1, 4, 40, len(data)])
        copied = data[rng.randrange(len(data) + 1) :][: rng.randrange(30)]
        data[start:end] = rng.choice([b"", rng.randbytes(1), rng.randbytes(1) * 9, copied])
    return bytes(data) if data or message else None


def batches(seed, registry):
    """Decodes one batch after another, checks it, and says what became of its messages."""
    rng = random.Random(seed)
    sound = [wrap(RECORD, {"encounter_id": 7}) for wrap in envelopes(registry).values()]
    sound.append((None, b"7"))
    for number in count():
        if number % 20 == 0:
            decoder = Decoder(READINGS[number // 20 % len(READINGS)], registry=registry.url)
        pairs = rng.choices(sound, k=rng.choice([1, 5, 100]))
        values = [
            damaged(rng, value) if rng.random() < 0.5 else reshaped(rng) for value, _ in pairs
        ]
        keys = [damaged(rng, key) if rng.random() < 0.9 else reshaped(rng) for _, key in pairs]
        batch, rejects = decoder.decode(values, keys, [0] * len(values))

        assert batch.rejected == len(rejects) == len({reject.index for reject in rejects})
        assert not any(MARKER in reject.reason for reject in rejects)
        assert batch.cells.shape == (len(records_of(batch)), len(set(batch.names)))
        for column in (batch.keys, batch.deletes, batch.sources, batch.times):
            assert column is None or len(column) == len(batch)
        "".join([*batch.names, *batch.words, *filter(None, batch.keys or ())]).encode()
        registry.requests.clear()
        yield batch, Counter(messages=len(values), rejected=len(rejects), records=len(batch))


def main(seconds=600, seed=0):
    logging.disable()
    total, end = Counter(), time.monotonic() + seconds
    with Registry() as registry:
        for _, fates in batches(seed, registry):
            total += fates
            if time.monotonic() > end:
                break
    print(dict(total))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

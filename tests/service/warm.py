"""Importing this loads what a service needs, so that processes forked afterwards start at once."""

from itertools import islice

import stream_fs.cli.app
import stream_fs.kafka.publisher
import stream_fs.service.loop
import stream_fs.service.topics  # noqa: F401
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.messages.decoder import Decoder
from tests.service.recount import feed

_reading = Reading(("y",), message_key=True)
_engine = Engine(_reading, Search("g2-classic"))
_feed = (message for message in feed(0) if message[0])
for _ in range(2):
    _keys, _values = zip(*islice(_feed, 500), strict=True)
    _engine.process(Decoder(_reading).decode(_values, _keys, None)[0])

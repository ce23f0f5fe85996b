"""The stated limits on input, all well above real use, and why decoding can fail."""

from stream_fs.model.errors import InputError, StreamFsError

MAX_MESSAGE_BYTES = 16 << 20
MAX_DOCUMENT_BYTES = 512 << 20
"""For what has to be held whole: a line, a JSON document, a workbook."""
MAX_FIELD_LINES = 10_000
"""A quote that is open for longer than this is taken never to close."""
MAX_NESTING = 32
MAX_NAME_LENGTH = 1_000
MAX_CELLS = 1 << 28
"""Records times fields in one batch. It is reached only if most messages bring new fields."""

NEEDS_REGISTRY = "it begins like Avro, which needs --registry"


class Unreadable(InputError):
    """Why a message or a value cannot be read. The reason never quotes it."""


class RegistryUnavailable(StreamFsError):
    """The schema registry does not answer. The same messages can be decoded once it does."""

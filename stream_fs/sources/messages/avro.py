"""Messages in the schema registry's wire format: a zero byte, a schema's id, then the data."""

import json
import ssl
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from stream_fs.cells.limits import RegistryUnavailable, Unreadable
from stream_fs.model.errors import SettingsError
from stream_fs.sources.messages.logical import converter
from stream_fs.sources.messages.parsing import parse_json

try:
    import fastavro
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
except ImportError:
    raise SettingsError("--registry needs the extra: pip install 'stream-fs[avro]'") from None

HEADER_BYTES = 5

_TIMEOUT_SECONDS = 5
_NO_SUCH_SCHEMA = 40403


class _Schema(NamedTuple):
    name: str
    read: Callable[[bytes], Any]


class Registry:
    """A Confluent-compatible schema registry. Each schema is fetched once."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise SettingsError("--registry takes a URL such as https://HOST:8081.")
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        settings = {"url": self._url, "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        # By default the client would not trust a hospital's own certificate authority.
        trusted = ssl.get_default_verify_paths()
        settings["ssl.ca.location"] = trusted.cafile or trusted.capath
        if parts.username:
            settings["basic.auth.user.info"] = unquote(f"{parts.username}:{parts.password or ''}")
        self._client = SchemaRegistryClient(settings)
        self._schemas: dict[int, _Schema] = {}

    def decode(self, message: bytes) -> tuple[Any, str]:
        """What a message holds, and its schema's name."""
        number = int.from_bytes(message[1:HEADER_BYTES], signed=True)
        if len(message) < HEADER_BYTES or number <= 0:
            raise Unreadable("it begins like Avro, but names no schema")
        if number not in self._schemas:
            self._schemas[number] = self._schema(
                self._fetch(lambda: self._client.get_schema(number))
            )
        schema = self._schemas[number]
        return schema.read(message[HEADER_BYTES:]), schema.name

    def _schema(self, entry: Any) -> _Schema:
        kind = entry.schema_type or "AVRO"
        if kind == "JSON":
            return _Schema("", parse_json)
        if kind != "AVRO":
            return _refusing("its schema is neither Avro nor JSON")
        named: dict[str, Any] = {}
        try:
            parsed = self._parsed(entry, named)
            convert = converter(_connect_schema(parsed, named, frozenset()))
        except RegistryUnavailable:
            raise
        except Exception:  # fastavro's errors have no common root.
            return _refusing("its schema in the registry is not valid Avro")

        def read(data: bytes) -> Any:
            stream = BytesIO(data)
            try:
                value = fastavro.schemaless_reader(stream, parsed, None)
                value = convert(value) if convert and value is not None else value
            except Exception:
                raise Unreadable("it does not fit its Avro schema") from None
            if stream.tell() < len(data):
                raise Unreadable("it does not fit its Avro schema")
            return value

        return _Schema(parsed.get("name", "") if isinstance(parsed, dict) else "", read)

    def _parsed(self, entry: Any, named: dict[str, Any]) -> Any:
        for other in entry.references or ():
            if other.name not in named:
                self._parsed(self._fetch(partial(self._referenced, other)), named)
        return fastavro.parse_schema(json.loads(entry.schema_str), named)

    def _referenced(self, reference: Any) -> Any:
        return self._client.get_version(reference.subject, reference.version).schema

    def _fetch(self, request: Callable[[], Any]) -> Any:
        try:
            if (entry := request()).schema_str is not None:
                return entry
            how = "does not answer as a registry would"
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                raise Unreadable("the registry does not know its schema") from None
            how = f"answers with HTTP status {error.http_status_code}"
        except Exception as error:  # The client passes on those of its HTTP and JSON libraries.
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            how = f"gives no usable answer ({type(cause).__name__})"
        raise RegistryUnavailable(f"The schema registry at {self._url} {how}.")


def _refusing(reason: str) -> _Schema:
    def refuse(data: bytes) -> None:
        raise Unreadable(reason)

    return _Schema("", refuse)


def _connect_schema(schema: Any, named: dict[str, Any], within: frozenset[str]) -> dict[str, Any]:
    """The same schema as Kafka Connect writes it. fastavro does not know Debezium's types."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _connect_schema(branches[0], named, within) if len(branches) == 1 else {}
    if not isinstance(schema, dict):
        known = schema in named and schema not in within
        return _connect_schema(named[schema], named, within) if known else {}
    inner = partial(_connect_schema, named=named, within=within | {schema.get("name", "")})
    return {
        "type": schema["type"],
        "name": schema.get("connect.name"),
        "parameters": schema.get("connect.parameters"),
        "items": inner(schema.get("items")),
        "values": inner(schema.get("values")),
        "fields": [inner(f["type"]) | {"field": f["name"]} for f in schema.get("fields", ())],
    }

"""Messages in the schema registry's wire format: a zero byte, a schema's id, then the data."""

import json
from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPException
from io import BytesIO
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from stream_fs.cells.limits import MAX_MESSAGE_BYTES, RegistryUnavailable, Unreadable
from stream_fs.model.errors import SettingsError
from stream_fs.sources.messages.logical import (
    Convert,
    each_field,
    each_item,
    each_value,
    named_type,
)
from stream_fs.sources.messages.parsing import parse_json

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
            import fastavro
        except ImportError:
            raise SettingsError(
                "--registry needs the extra: pip install 'stream-fs[avro]'"
            ) from None
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise SettingsError("--registry takes a URL such as https://HOST:8081.")
        self._avro = fastavro
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._login = (
            parts.username and f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        )
        self._schemas: dict[int, _Schema] = {}

    def decode(self, message: bytes) -> tuple[Any, str]:
        """What a message holds, and its schema's name."""
        number = int.from_bytes(message[1:HEADER_BYTES], signed=True)
        if len(message) < HEADER_BYTES or number <= 0:
            raise Unreadable("it begins like Avro, but names no schema")
        if number not in self._schemas:
            self._schemas[number] = self._schema(self._get(f"schemas/ids/{number}"))
        schema = self._schemas[number]
        return schema.read(message[HEADER_BYTES:]), schema.name

    def _schema(self, entry: dict[str, Any]) -> _Schema:
        kind = entry.get("schemaType", "AVRO")
        if kind == "JSON":
            return _Schema("", parse_json)
        if kind != "AVRO":
            return _refusing("its schema is neither Avro nor JSON")
        named: dict[str, Any] = {}
        try:
            parsed = self._parsed(entry, named)
            convert = _converter(parsed, named, frozenset())
        except RegistryUnavailable:
            raise
        except Exception:  # fastavro's errors have no common root.
            return _refusing("its schema in the registry is not valid Avro")

        def read(data: bytes) -> Any:
            stream = BytesIO(data)
            try:
                value = self._avro.schemaless_reader(stream, parsed, None)
                value = convert(value) if convert and value is not None else value
            except Exception:
                raise Unreadable("it does not fit its Avro schema") from None
            if stream.tell() < len(data):
                raise Unreadable("it does not fit its Avro schema")
            return value

        return _Schema(parsed.get("name", "") if isinstance(parsed, dict) else "", read)

    def _parsed(self, entry: dict[str, Any], named: dict[str, Any]) -> Any:
        for other in entry.get("references") or ():
            if other["name"] not in named:
                subject = quote(other["subject"], safe="")
                self._parsed(self._get(f"subjects/{subject}/versions/{other['version']}"), named)
        return self._avro.parse_schema(json.loads(entry["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        request = Request(f"{self._url}/{path}", headers={"Accept": "application/json"})
        if self._login:
            secret = b64encode(self._login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {secret}")
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                entry = json.loads(response.read(MAX_MESSAGE_BYTES))
        except HTTPError as error:
            if _error_code(error) == _NO_SUCH_SCHEMA:
                raise Unreadable("the registry does not know its schema") from None
            raise self._unavailable(f"answers with HTTP status {error.code}") from None
        except (OSError, HTTPException) as error:
            cause = type(getattr(error, "reason", error)).__name__
            raise self._unavailable(f"cannot be reached ({cause})") from None
        except ValueError:
            entry = None
        if not isinstance(entry, dict) or "schema" not in entry:
            raise self._unavailable("does not answer as a registry would")
        return entry

    def _unavailable(self, how: str) -> RegistryUnavailable:
        return RegistryUnavailable(f"The schema registry at {self._url} {how}.")


def _error_code(error: HTTPError) -> Any:
    try:
        with error:
            return json.loads(error.read(MAX_MESSAGE_BYTES))["error_code"]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


def _refusing(reason: str) -> _Schema:
    def refuse(data: bytes) -> None:
        raise Unreadable(reason)

    return _Schema("", refuse)


def _converter(schema: Any, named: dict[str, Any], within: frozenset[str]) -> Convert | None:
    """What gives Debezium's types their meaning. fastavro knows only Avro's own."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _converter(branches[0], named, within) if len(branches) == 1 else None
    if isinstance(schema, str):
        known = schema in named and schema not in within
        return _converter(named[schema], named, within) if known else None
    if convert := named_type(schema.get("connect.name"), schema.get("connect.parameters")):
        return convert
    if schema["type"] == "array":
        return each_item(_converter(schema["items"], named, within))
    if schema["type"] == "map":
        return each_value(_converter(schema["values"], named, within))
    within |= {schema.get("name")}
    fields = schema.get("fields", ())
    return each_field({field["name"]: _converter(field["type"], named, within) for field in fields})

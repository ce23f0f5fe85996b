"""How to connect to Kafka. Importing this loads no Kafka client."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from stream_fs.model.errors import SettingsError
from stream_fs.model.options import Option, Settings, several
from stream_fs.model.units import Invalid

Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]

CHANGES_TOPIC = "feature-changes"

kafka_option = partial(Option, panel="Connecting to Kafka")


def _addresses(given: Any) -> tuple[str, ...]:
    brokers = tuple(part.strip() for text in several(given) for part in text.split(","))
    if not brokers or not all(re.fullmatch(r"[^\s/@]+", broker) for broker in brokers):
        raise Invalid("must say where Kafka is: HOST:PORT, or several with commas between")
    return brokers


@dataclass(frozen=True)
class KafkaConfig(Settings):
    """How every Kafka client connects. Its `repr` leaves the passwords out."""

    brokers: Annotated[
        tuple[str, ...], Option("HOST:PORT", "Kafka brokers, with commas between.", _addresses)
    ] = ()
    security_protocol: Annotated[
        Protocol, kafka_option("NAME", "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.")
    ] = "PLAINTEXT"
    sasl_mechanism: Annotated[
        Mechanism | None, kafka_option("NAME", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")
    ] = None
    sasl_username: Annotated[str | None, kafka_option("TEXT", "The SASL user.")] = None
    sasl_password: Annotated[
        str | None, kafka_option(file_help="Holds the password. Or set STREAM_FS_SASL_PASSWORD.")
    ] = field(default=None, repr=False)
    ssl_cafile: Annotated[Path | None, kafka_option("FILE", "The authority to trust, as PEM.")] = (
        None
    )
    ssl_certfile: Annotated[Path | None, kafka_option("FILE", "This client's certificate.")] = None
    ssl_keyfile: Annotated[Path | None, kafka_option("FILE", "This client's private key.")] = None
    ssl_password: Annotated[
        str | None,
        kafka_option(file_help="Holds the key's password. Or set STREAM_FS_SSL_PASSWORD."),
    ] = field(default=None, repr=False)

    def check(self) -> None:
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if "SASL" not in self.security_protocol:
            if any(sasl):
                raise SettingsError("SASL settings need --security-protocol SASL_SSL.")
        elif not all(sasl):
            raise SettingsError(
                f"{self.security_protocol} needs a user name, a password and a --sasl-mechanism "
                f"({', '.join(get_args(Mechanism))})."
            )
        for path in filter(None, (self.ssl_cafile, self.ssl_certfile, self.ssl_keyfile)):
            if "SSL" not in self.security_protocol:
                raise SettingsError("TLS files need --security-protocol SSL or SASL_SSL.")
            if not path.is_file():
                raise SettingsError(f"There is no file {path}.")


def check_topic(topic: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise SettingsError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'.")

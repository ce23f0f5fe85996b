"""Kafka clients, all with the same security settings, and Kafka's refusals in plain words."""

import contextlib
import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector

from stream_fs.kafka.config import KafkaConfig
from stream_fs.model.errors import BrokerError, SettingsError

T = TypeVar("T")

DEFAULT_PORT = 9092
TIMEOUT = 10
"""Seconds after which a request is given up, and tried again."""

REFUSALS: dict[type[Exception], str] = {
    errors.SaslAuthenticationFailedError: "refused the user name or the password",
    errors.IllegalSaslStateError: "does not expect SASL there: check --security-protocol",
    errors.UnsupportedSaslMechanismError: "does not offer this --sasl-mechanism",
    errors.TopicAuthorizationFailedError: "does not let this user use the topic {}: grant access",
    errors.TransactionalIdAuthorizationFailedError: (
        "does not let this user publish: grant Write on the transactional ids that begin stream-fs/"
    ),
    errors.AuthorizationError: "does not authorise this user: grant access",
    errors.UnsupportedVersionError: "is too old: stream-fs needs Kafka 3.0 or later",
    errors.MessageSizeTooLargeError: "refused a message as too large: raise max.message.bytes",
    errors.InvalidRecordError: "refused a message: a compacted topic needs each to have a --key",
    errors.CorruptRecordError: "holds a corrupt message, which cannot be passed over safely",
}


class Unreachable(errors.KafkaError):
    """No broker answers. The text says why."""


class _Connections(KafkaConnectionManager):
    """Works around three faults of kafka-python that no option of its own avoids.

    1. Whatever `allow_auto_create_topics` says, asking about a deleted topic makes it again.
    2. A refused password is tried again until the connection times out.
    3. A reply is dropped if the broker hangs up right after it, as it does to refuse a password.
    """

    def __init__(self, net: NetworkSelector, **settings: Any) -> None:
        super().__init__(net, **settings)
        self.cluster.config["allow_auto_create_topics"] = False
        self._refused: Exception | None = None

    def get_connection(self, node_id: Any, *arguments: Any, **options: Any) -> Any:
        if self._refused:
            raise self._refused
        connection = super().get_connection(node_id, *arguments, **options)
        if self.cluster.is_bootstrap(node_id):
            connection.close_future.add_errback(self._remember_refusal)
        return connection

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        receive = transport._sock_recv

        def data_before_error() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error  # The next read meets the closed socket again.

        transport._sock_recv = data_before_error
        return transport

    def _remember_refusal(self, error: Exception) -> None:
        if type(error) in REFUSALS:
            self._refused = error


def refusal(config: KafkaConfig, error: BaseException) -> BrokerError | None:
    """The error to stop with, if trying again cannot help."""
    for kind, text in REFUSALS.items():
        if isinstance(error, kind):
            topics = error.args[0] if error.args and isinstance(error.args[0], set) else ()
            named = text.format(", ".join(sorted(topics)))
            return BrokerError(f"Kafka at {','.join(config.brokers)} {named}.")
    return None


def admin(config: KafkaConfig) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, config)


def consumer(config: KafkaConfig) -> KafkaConsumer:
    return _connect(
        KafkaConsumer,
        config,
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        metrics_enabled=False,
    )


def producer(config: KafkaConfig, **options: Any) -> KafkaProducer:
    return _connect(KafkaProducer, config, metrics_enabled=False, **options)


def abandon(client: KafkaProducer) -> None:
    """Stop a producer at once. With messages unsent, its `close` raises and goes on retrying."""
    client._sender.force_close()
    with contextlib.suppress(errors.KafkaError):
        client.close(timeout=0)


def _connect(kind: Callable[..., T], config: KafkaConfig, **options: Any) -> T:
    tls = _tls(config)
    _probe(config, tls)
    with contextlib.ExitStack() as on_failure:

        def network(**settings: Any) -> KafkaNetClient:
            net = NetworkSelector(**settings)
            made = KafkaNetClient(net, _Connections(net, **settings))
            on_failure.callback(made.close)  # Or a failed start would leave its thread running.
            return made

        try:
            client = kind(
                bootstrap_servers=list(config.brokers),
                client_id="stream-fs",
                security_protocol=config.security_protocol,
                ssl_context=tls,
                sasl_mechanism=config.sasl_mechanism,
                sasl_plain_username=config.sasl_username,
                sasl_plain_password=config.sasl_password,
                bootstrap_timeout_ms=TIMEOUT * 500,
                request_timeout_ms=TIMEOUT * 1000,
                reconnect_backoff_max_ms=500,
                retry_backoff_ms=20,
                kafka_client=network,
                **options,
            )
        except errors.KafkaTimeoutError:
            raise Unreachable(
                "it accepts connections but does not answer. It may be starting, or expect "
                "another --security-protocol"
            ) from None
        on_failure.pop_all()
    return client


def _tls(config: KafkaConfig) -> ssl.SSLContext | None:
    if "SSL" not in config.security_protocol:
        return None
    try:
        context = ssl.create_default_context(cafile=config.ssl_cafile)
        if config.ssl_certfile:
            password = config.ssl_password or ""  # With None, OpenSSL would ask at the terminal.
            context.load_cert_chain(config.ssl_certfile, config.ssl_keyfile, password)
    except OSError:
        raise SettingsError(
            "The TLS files cannot be loaded. They must be readable PEM, the key must match the "
            "certificate, and an encrypted key needs its password."
        ) from None
    return context


def _probe(config: KafkaConfig, tls: ssl.SSLContext | None) -> None:
    """Connect to any broker. The Kafka client reports every such failure as a bare timeout."""
    for broker in config.brokers:
        try:
            address = urlsplit(f"//{broker}")
            host, port = address.hostname, address.port or DEFAULT_PORT
            with socket.create_connection((host, port), TIMEOUT / 4) as plain:
                if tls:
                    tls.wrap_socket(plain, server_hostname=host).close()
            return
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"The certificate of Kafka at {broker} is not trusted: {error.verify_message}. "
                "Give its authority's certificate with --ssl-cafile."
            ) from None
        except ValueError:
            raise SettingsError(f"--brokers takes HOST:PORT, not {broker}.") from None
        except ssl.SSLError:
            problem = "the TLS handshake failed. It may expect another --security-protocol"
        except OSError as error:
            problem = (error.strerror or "no answer").lower()
    raise Unreachable(problem)

"""Apache Kafka's own broker on loopback. `python -m tests.broker [PORT]` runs one until Ctrl-C."""

import base64
import contextlib
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from stream_fs.kafka.config import KafkaConfig
from tests.programs import free_port, require

VERSION = "4.3.1"
JARS = Path(__file__).parent.parent / ".cache" / "kafka" / VERSION
USER, PASSWORD = "ward", "correct-horse"

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stream-fs</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
    <version>{VERSION}</version>
  </dependency></dependencies>
</project>"""

SMALL_CLUSTER = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 1 << 22,
    "log.index.size.max.bytes": 1 << 20,
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4000,
}


def jars() -> Path:
    if not JARS.is_dir():
        maven = require("mvn", "Maven (Debian package maven)")
        JARS.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=JARS.parent) as project:
            Path(project, "pom.xml").write_text(POM)
            fetch = [maven, "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(fetch, cwd=project, check=True)
            with contextlib.suppress(OSError):  # Another test process got there first.
                Path(project, "jars").rename(JARS)
    return JARS


class Broker:
    """One node. With `secure` it also has a SASL_SSL listener and honours access lists."""

    def __init__(self, home: Path, port: int | None = None, *, secure: bool = False):
        self.home = home
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.certificate = home / "certificate.pem"
        self.config = KafkaConfig((self.address,))
        java = require("java", "Java 17 or later (Debian package default-jre-headless)")
        self._java = [java, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        self._java += ["-cp", f"{jars()}/*"]
        self._properties = home / "server.properties"
        self._format(secure)

    def _format(self, secure: bool) -> None:
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.address},CONTROLLER://{controller}"
        settings = {
            **SMALL_CLUSTER,
            "listeners": listeners + (f",SASL_SSL://{self.secure_address}" if secure else ""),
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
            + (",SASL_SSL:SASL_SSL" if secure else ""),
            "controller.quorum.bootstrap.servers": controller,
            "log.dirs": self.home / "data",
            **(self._security() if secure else {}),
        }
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = ["kafka.tools.StorageTool", "format", "--standalone", f"--cluster-id={cluster}"]
        command += ["--config", str(self._properties)]
        command += ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"] * secure
        subprocess.run(self._java + command, check=True, capture_output=True)

    def _security(self) -> dict[str, object]:
        key, keystore = self.home / "key.pem", self.home / "keystore.pem"
        command = [require("openssl", "OpenSSL"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        command += ["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-keyout", str(key), "-out", str(self.certificate)]
        subprocess.run(command, check=True, capture_output=True)
        keystore.write_text(key.read_text() + self.certificate.read_text())
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
        }

    def start(self) -> None:
        with (self.home / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", str(self._properties)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            self._wait()
        except BaseException:
            self.stop(kill=True)
            raise

    def _wait(self) -> None:
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self.admin().close()
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{(self.home / 'broker.log').read_text()}")

    def stop(self, *, kill: bool = False) -> None:
        self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
        self.process.wait()

    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(
            bootstrap_servers=self.address,
            bootstrap_timeout_ms=90_000,
            reconnect_backoff_max_ms=200,
        )

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)


def main(port: str = "9092") -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", int(port))) == 0:
            sys.exit(f"Port {port} is in use. Give another: python -m tests.broker PORT")
    try:
        with tempfile.TemporaryDirectory() as home, Broker(Path(home), int(port)) as broker:
            print(f"Kafka {VERSION} is at {broker.address}. Ctrl-C stops it.", flush=True)
            broker.process.wait()
    except KeyboardInterrupt:
        pass
    except pytest.skip.Exception as missing:
        sys.exit(str(missing))


if __name__ == "__main__":
    main(*sys.argv[1:])

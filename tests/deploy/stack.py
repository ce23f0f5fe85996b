"""The compose file's own commands, run outside containers.

Each address becomes a free port on loopback, and each volume a temporary directory.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.broker import jars
from tests.programs import free_port, require

ROOT = Path(__file__).parents[2]
PORTS = ("19092", "9092", "9093", "9464", "9090")


def eventually(check, explain, seconds=300):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.25)


class Stack:
    def __init__(self, services, home):
        self.services, self.home = services, home
        self.ports = {port: str(free_port()) for port in PORTS}
        self.processes = {}

    def local(self, text, service=None):
        for volume in self.services[service].get("volumes", []) if service else []:
            place = f"{self.home / service}{volume['target']}"
            text = re.sub(rf"(^|=){volume['target']}", rf"\g<1>{place}", text)
        text = re.sub(r"(?<![\w/-])(kafka|stream-fs|localhost)(?=:\d)", "127.0.0.1", text)
        text = re.sub(r"//(kafka|localhost):", "//127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
        return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self.ports[port[0]], text)

    def up(self, service, *more):
        """Start a service with `more` arguments, and wait for its own health check to pass."""
        settings = self.services[service]
        for volume in settings.get("volumes", []):
            if volume["type"] == "bind":
                place = shutil.copytree(volume["source"], self.local(volume["target"], service))
                for file in Path(place).iterdir():
                    file.write_text(self.local(file.read_text()))
        environment = os.environ | {
            name: self.local(value, service)
            for name, value in settings.get("environment", {}).items()
        }
        arguments = [self.local(part, service) for part in settings["command"] or []]
        command = [*self._entrypoint(service, environment), *arguments, *more]
        with (self.home / f"{service}.log").open("wb") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self.processes[service] = process
        if "healthcheck" in settings:
            eventually(lambda: self.healthy(service), lambda: self.log(service))

    def healthy(self, service):
        assert self.processes[service].poll() is None, self.log(service)
        _, program, *arguments = self.services[service]["healthcheck"]["test"]
        command = [sys.executable if program == "python" else program, *map(self.local, arguments)]
        return subprocess.run(command, capture_output=True).returncode == 0

    def log(self, service):
        return (self.home / f"{service}.log").read_text()

    def down(self):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _entrypoint(self, service, environment):
        if service == "prometheus":
            return [require("prometheus", "Prometheus (Debian package prometheus)")]
        if service != "kafka":
            return [sys.executable, "-m", "stream_fs"]
        # As Kafka's image does, let Kafka's own tool make settings and storage of the environment.
        java = [require("java", "Java 17 or later"), "-Xmx512m", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", f"{jars()}/*"]
        setup = [*java, "kafka.docker.KafkaDockerWrapper", "setup"]
        for kind in ("default", "mounted", "final"):
            (self.home / kind).mkdir()
            setup += [f"--{kind}-configs-dir", str(self.home / kind)]
        for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
            (self.home / "default" / name).touch()
        done = subprocess.run(setup, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [*java, "kafka.Kafka", str(self.home / "final" / "server.properties")]

"""Ray actors that hold the shards. Ray places them, carries the calls and restarts them."""

import contextlib
import logging
import os
import secrets
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TextIO, cast
from urllib.parse import urlsplit

from stream_fs.model.errors import ClusterError, SettingsError, StreamFsError
from stream_fs.model.settings import Cluster
from stream_fs.service import logs

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60
_MOST_THREADS = 256


class Restarted(ClusterError):
    """A worker died, and Ray has started it again with no shards."""


class Host:
    """The actor. It calls its shards side by side, since each may be waiting for its partition."""

    def __init__(self, log_level: int) -> None:
        self._shards: dict[int, Any] = {}
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
        logs.configure(level=logging.getLevelName(log_level))
        ours = logging.getLogger("stream_fs")
        ours.handlers, ours.propagate = [QueueHandler(self._logged)], False

    def call(
        self, method: str, arguments: Mapping[int, tuple[Any, ...]]
    ) -> tuple[dict[int, Any], list[logging.LogRecord]]:
        """Each shard's answer or error, and what has been logged. No error's text reaches Ray."""

        def answer(number: int) -> Any:
            try:
                return self._answer(number, method, *arguments[number])
            except StreamFsError as error:
                return error
            except BaseException as error:
                return ClusterError(f"A worker failed. Please report this. {logs.describe(error)}")

        run = self._threads.map if method == "read" else map
        answers = dict(zip(arguments, run(answer, arguments), strict=True))
        return answers, [self._logged.get() for _ in range(self._logged.qsize())]

    def _answer(self, number: int, method: str, *arguments: Any) -> Any:
        if method == "open":
            if number not in self._shards:
                self._shards[number] = arguments[0]()
            return None
        if number not in self._shards:
            raise Restarted("A worker died, as when its machine is lost or runs out of memory.")
        return getattr(self._shards[number], method)(*arguments)


class Workers:
    """Shards are dealt to the workers in turn. A worker is started once it has one."""

    def __init__(self, count: int) -> None:
        self.meanwhile: Callable[[], None] = lambda: None
        """Called every second while answers are awaited."""
        self._count, self._shards = count, 0
        self.actors: list[Any] = []

    def open(self, makers: Iterable[Callable[[], Any]]) -> None:
        """Make each shard that its worker does not have yet."""
        import ray

        arguments = [(make,) for make in makers]
        self._shards = len(arguments)
        host = ray.remote(Host).options(
            num_cpus=1, max_restarts=-1, max_task_retries=-1, scheduling_strategy="SPREAD"
        )
        while len(self.actors) < min(self._count, self._shards):
            self.actors.append(host.remote(log.getEffectiveLevel()))
        self.each("open", arguments)

    def each(self, method: str, arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        import ray

        numbered = list(zip(range(self._shards), arguments, strict=False))
        calls = [
            actor.call.remote(method, dict(numbered[first :: self._count]))
            for first, actor in enumerate(self.actors)
        ]
        answers: dict[int, Any] = {}
        try:
            for answered, logged in self._wait(calls):
                answers |= answered
                for record in logged:
                    logging.getLogger(record.name).handle(record)
        except ray.exceptions.RayError as error:
            raise ClusterError(
                f"Ray could not run a worker ({type(error).__name__}). Every node needs the same "
                "versions of Python, Ray and stream-fs as this machine. Ray's logs say more."
            ) from None
        for answer in answers.values():
            if isinstance(answer, StreamFsError):
                raise answer
        return [answers[number] for number in range(self._shards)]

    def _wait(self, calls: list[Any]) -> list[Any]:
        import ray

        since = time.monotonic()
        while True:
            with contextlib.suppress(ray.exceptions.GetTimeoutError):
                return ray.get(calls, timeout=1)
            self.meanwhile()
            if time.monotonic() - since > PATIENCE_SECONDS:
                log.warning("Still waiting for the workers. Each needs a free CPU in Ray.")
                since = time.monotonic()


class _WithoutRay:
    """Standard output, less what Ray's threads print. Ray has no setting that silences them."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def __getattr__(self, name: str) -> Any:
        return getattr(self._output, name)

    def write(self, text: str) -> int:
        from_ray = threading.current_thread().name.startswith("ray_")
        return len(text) if from_ray else self._output.write(text)


@contextlib.contextmanager
def started(cluster: Cluster) -> Iterator[Workers]:
    with connected(cluster):
        import ray

        workers = Workers(cluster.workers or 1)
        try:
            yield workers
        finally:
            for actor in workers.actors:
                ray.kill(actor)


@contextlib.contextmanager
def connected(cluster: Cluster) -> Iterator[None]:
    """A program that has connected to Ray by itself keeps its connection."""
    address = cluster.ray_address
    with contextlib.ExitStack() as stack:
        if address is None:
            stack.enter_context(keeping_to_this_machine())
        try:
            import ray
        except ImportError:
            raise SettingsError("--workers needs Ray: pip install 'stream-fs[ray]'.") from None
        if not ray.is_initialized():
            local = {"address": "local", "num_cpus": cluster.workers, "include_dashboard": False}
            where = local if address is None else {"address": address}
            stack.enter_context(contextlib.redirect_stdout(cast(TextIO, _WithoutRay(sys.stdout))))
            stack.callback(ray.shutdown)
            try:
                if address not in (None, "auto"):  # Ray would keep trying for many minutes.
                    head = urlsplit(f"//{address}")
                    socket.create_connection((head.hostname, head.port or 0), 10).close()
                ray.init(log_to_driver=False, logging_level=logging.ERROR, **where)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                place = "on this machine" if address is None else f"at {address}"
                raise ClusterError(f"Ray {place} cannot be used: {error}") from None
        yield


@contextlib.contextmanager
def keeping_to_this_machine() -> Iterator[None]:
    """Ray listens on loopback only and behind a token, calls nobody, and leaves no file.

    Even with usage statistics off, it asks cloud metadata addresses which cloud it is in, unless
    it finds a cluster's configuration in the home directory.
    """
    # The usual temporary directory of macOS is too long a path for Ray's sockets.
    place = os.environ.get("RAY_TMPDIR", "/tmp" if sys.platform == "darwin" else None)
    with tempfile.TemporaryDirectory(prefix="ray", dir=place, ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(before)

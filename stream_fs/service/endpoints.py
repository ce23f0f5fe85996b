"""`/metrics`, `/healthz` and `/readyz`."""

import contextlib
import logging
import socket
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import MetricsHandler

from stream_fs.model.errors import SettingsError
from stream_fs.service.config import METRICS_PORT, RunConfig
from stream_fs.service.metrics import Metrics

log = logging.getLogger(__name__)


def _server(metrics: Metrics, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(MetricsHandler):
        registry = metrics.registry
        timeout = 30

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                return super().do_GET()
            status = {
                "/healthz": HTTPStatus.OK,
                "/readyz": HTTPStatus.OK if metrics.ready else HTTPStatus.SERVICE_UNAVAILABLE,
            }.get(path, HTTPStatus.NOT_FOUND)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{status.phrase}\n".encode())
            return None

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            log.debug("A request to the metrics port failed.")

    return Server((host, port), Handler)


@contextlib.contextmanager
def serving(metrics: Metrics, config: RunConfig) -> Iterator[str | None]:
    """Serve on the port that was asked for, or by default if topics are followed without end."""
    host, port = config.metrics_host, config.metrics_port
    server = None
    if port is not None or (config.topics and not config.until_end):
        port = METRICS_PORT if port is None else port
        try:
            server = _server(metrics, host, port)
        except OSError as error:
            problem = f"Metrics cannot be served on {host}:{port}: {error.strerror}."
            if config.metrics_port is not None:
                raise SettingsError(f"{problem} Give another --metrics-port.") from None
            log.warning("%s Going on without them; --metrics-port picks another port.", problem)
    if server is None:
        yield None
        return
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{host}:{server.server_port}"
        finally:
            server.shutdown()

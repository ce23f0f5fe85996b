"""A Ray cluster of two nodes, kept to this machine as `--workers` keeps its own."""

import contextlib
import os
from pathlib import Path

import pytest

from stream_fs.cluster.workers import keeping_to_this_machine

QUICK_TO_MISS_A_NODE = {"initial_delay_ms": "0", "period_ms": "300"}


class Nodes:
    def __init__(self, cluster):
        self._cluster = cluster
        self.head = cluster.add_node(num_cpus=2, include_dashboard=False).node_id
        self._second = None
        self.address = cluster.address

    def workers(self):
        """The node of each living worker, by its process id."""
        actors = self._cluster.global_state.actor_table(None).values()
        return {a["Pid"]: a["Address"]["NodeID"] for a in actors if a["State"] == "ALIVE"}

    def start_second(self):
        self._second = self._second or self._cluster.add_node(num_cpus=2)

    def kill_second(self):
        self._cluster.remove_node(self._second, allow_graceful=False)
        self._second = None


@contextlib.contextmanager
def two_nodes():
    with pytest.MonkeyPatch.context() as patch, keeping_to_this_machine():
        for name, value in QUICK_TO_MISS_A_NODE.items():
            patch.setenv(f"RAY_health_check_{name}", value)
        Path(os.environ["RAY_TMPDIR"], "ray").mkdir()
        from ray.cluster_utils import Cluster  # Ray reads its settings as it is imported.

        cluster = Cluster()
        try:
            yield Nodes(cluster)
        finally:
            cluster.shutdown()

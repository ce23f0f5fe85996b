"""The benchmarks' data: public tables, and samples from public Bayesian networks."""

import gzip
import os
import re
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("STREAM_FS_DATA", "data"))
SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Network:
    names: list[str]
    parents: list[list[int]]
    tables: list[np.ndarray]
    """For each node, its parents' states by its own."""

    def sample(self, rows, seed):
        random, columns = np.random.default_rng(seed), {}
        for node in TopologicalSorter(dict(enumerate(self.parents))).static_order():
            table, drawn = self.tables[node].cumsum(axis=-1), random.random(rows, np.float32)
            where = tuple(columns[parent] for parent in self.parents[node])
            columns[node] = np.zeros(rows, np.uint8)
            for state in range(table.shape[-1] - 1):
                columns[node] += drawn >= (table[..., state] / table[..., -1])[where]
        return np.ascontiguousarray(np.array([columns[n] for n in range(len(self.names))]).T)

    def blanket(self, node):
        children = [child for child, parents in enumerate(self.parents) if node in parents]
        spouses = (parent for child in children for parent in self.parents[child])
        return {*self.parents[node], *children, *spouses} - {node}

    def outcomes(self, most):
        """Every node, or `most` evenly spaced ones."""
        width = len(self.names)
        return np.linspace(0, width - 1, min(most, width)).round().astype(int).tolist()


@cache
def network(name):
    text = gzip.decompress((DATA / "networks" / f"{name}.bif.gz").read_bytes()).decode()
    variables = re.findall(r"variable\s+(\S+)\s*\{[^{]*\{([^}]*)\}", text)
    states = {variable: _items(listed) for variable, listed in variables}
    names, parents, tables = list(states), {}, {}
    for child, given, body in re.findall(
        r"probability\s*\(\s*([^\s|)]+)\s*\|?([^)]*)\)\s*\{([^}]*)\}", text
    ):
        parents[child] = _items(given)
        tables[child] = np.zeros([len(states[v]) for v in (*parents[child], child)])
        for condition, chances in re.findall(r"(?:table|\(([^)]*)\))([^;]*);", body):
            pairs = zip(parents[child], _items(condition), strict=True)
            where = tuple(states[parent].index(state) for parent, state in pairs)
            tables[child][where] = [float(chance) for chance in _items(chances)]
    indexes = [[names.index(parent) for parent in parents[name]] for name in names]
    return Network(names, indexes, [tables[name] for name in names])


def split(records, outcome):
    """X and y."""
    return np.ascontiguousarray(np.delete(records, outcome, axis=1)), records[:, outcome].copy()


def _items(listed):
    return [item.strip() for item in listed.split(",") if item.strip()]

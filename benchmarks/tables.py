"""Markdown tables of results."""

from statistics import geometric_mean as geomean

__all__ = ["geomean", "table"]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)

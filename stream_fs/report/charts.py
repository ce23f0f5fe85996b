"""The page's charts, as inline SVG. Each is narrow enough to be read on a phone.

A chart is drawn from rounded figures alone, since its geometry can be read back from the page.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from textwrap import wrap
from typing import Any, cast

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import blended_transform_factory

from stream_fs.model.phrases import SELECTORS, printable
from stream_fs.report.disclosure import rounded
from stream_fs.report.findings import Change, Findings
from stream_fs.report.rates import Panel

INK, MUTED, RULE = "#1d2733", "#566270", "#dde2e8"
BLUE, ORANGE, GREEN = "#1f5fa8", "#b4530a", "#1c7a5e"
LIGHT, PALE, GREY = "#7fb0e0", "#d5e5f5", "#9aa5b1"

_WIDTH = 340
_CHARACTER = 6.6
"""About how wide a character is. Sizes are in points, which the page shows as about a pixel."""

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stream-fs",
    "text.parse_math": False,
    "font.size": 12,
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.labelsize": 11,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.labelcolor": MUTED,
    "xtick.labelsize": 11,
    "xtick.major.size": 0,
    "ytick.labelcolor": MUTED,
    "ytick.labelsize": 11,
    "ytick.major.size": 0,
}


@contextmanager
def style() -> Iterator[None]:
    """Charts are drawn inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has the fonts
        yield


def rate_chart(panel: Panel, scale: tuple[float, float]) -> Markup:
    """A row for each level: its label, its rate or median with the interval, and its records."""
    rates, unit = panel.rates, panel.rates[0].unit
    labels = ["\n".join(wrap(_fit(rate.label, 50), 19)) for rate in rates]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    step = 10 + 14 * max(label.count("\n") + 1 for label in labels)
    left = max(longest, 8) * _CHARACTER + 10
    rate_edge = _WIDTH - max(len(f"{rate.records:,}") for rate in rates) * 3 - 36
    right = _WIDTH - rate_edge + max(len(rate.text) for rate in rates) * 9 + 12
    axes = _axes(len(rates) * step, left=left, right=right, top=18, bottom=20)

    rows = range(len(rates))
    if unit:
        axes.barh(rows, [rate.most for rate in rates], 14 / step, color=PALE)
        axes.barh(rows, [rate.least for rate in rates], 14 / step, color=LIGHT)
    else:
        axes.plot([rate.most for rate in rates], rows, "o", color=LIGHT, markersize=9, zorder=1)
    axes.hlines(rows, [r.low for r in rates], [r.high for r in rates], color=INK, linewidth=1.5)
    axes.axvline(panel.overall, color=MUTED, linewidth=1, linestyle=(0, (3, 3)))
    for row, rate, label in zip(rows, rates, labels, strict=True):
        _write(axes, 0, row, label)
        _write(axes, rate_edge, row, rate.text, ha="right", weight="bold")
        _write(axes, _WIDTH, row, f"{rate.records:,}", ha="right", color=MUTED, size=11)
    for edge, title in ((rate_edge, "rate" if unit else "median"), (_WIDTH, "records")):
        _write(axes, edge, -0.5 - 8 / step, title, ha="right", color=MUTED, size=10)
    axes.set(xlim=scale, ylim=(len(rates) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(2 if left + right > 190 else 4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.12g}{unit}")
    axes.grid(axis="x")
    return _svg(axes)


def timeline_chart(changes: Sequence[Change], records: int) -> Markup:
    """A row for each feature, filled while it was in the set. `records` is how many are held now.

    The axis counts records if they grew from each revision to the next, and else revisions.
    """
    names = list(dict.fromkeys(name for change in changes for name in change.event.names))
    labels = [_fit(name, 24) for name in names]
    left = max(map(len, labels)) * _CHARACTER + 12
    axes = _axes(len(names) * 22, left=left, right=16, top=4, bottom=40)

    edges: list[float] = [*(change.records for change in changes), rounded(records)]
    if all(earlier < later for earlier, later in pairwise(edges[:-1])) and edges[0] < edges[-1]:
        edges[-1] = max(edges[-1], 1.02 * edges[-2])
        axes.set(xlim=(0, edges[-1]), xlabel="records held")
    else:
        edges = [changes[0].event.revision + step - 0.5 for step in range(len(edges))]
        axes.set(xlim=(edges[0], edges[-1]), xlabel="revision")
    for row, name in enumerate(names):
        held = [
            (start, end - start)
            for change, (start, end) in zip(changes, pairwise(edges), strict=True)
            if name in change.event.names
        ]
        colour = BLUE if name in changes[-1].event.names else GREY
        axes.broken_barh(held, (row - 0.25, 0.5), color=colour, linewidth=0.8)
        _write(axes, 0, row, labels[row])
    axes.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="x")
    return _svg(axes)


def curve_chart(findings: Findings) -> Markup:
    """Each re-evaluator's score against the size of its set, with the G² set as a single point."""
    axes = _axes(180, left=50, right=10, top=26, bottom=40)
    for opinion, colour, marker in zip(findings.opinions, (ORANGE, GREEN), "s^", strict=True):
        if curve := findings.curve(opinion):
            axes.errorbar(
                [point.size for point in curve],
                [round(point.score, 3) for point in curve],
                [round(point.error, 3) for point in curve],
                color=colour,
                marker=marker,
                markersize=4,
                linewidth=1.5,
                elinewidth=0.7,
                label=SELECTORS[opinion.selector],
            )
    size, label = len(findings.event.features), SELECTORS[findings.event.selector]
    if size and findings.score is not None and findings.may_show(findings.scored_size):
        score = round(findings.score, 3)
        axes.plot(size, score, "o", color=BLUE, markersize=9, label=label, zorder=3, clip_on=False)
    low, high = axes.get_ylim()
    high = min(high + 0.01, 1.005)
    axes.set_ylim(min(low, high - 0.1), high)  # A narrower range would make much of nothing.
    axes.set(xlabel="number of features", ylabel="AUC")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    axes.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=3,
        frameon=False,
        fontsize=11,
        columnspacing=1,
        handletextpad=0.3,
        borderaxespad=0.2,
    )
    return _svg(axes)


def _axes(height: float, *, left: float, right: float, top: float, bottom: float) -> Axes:
    """Axes of this height inside these margins."""
    whole = top + height + bottom
    figure = Figure(figsize=(_WIDTH / 72, whole / 72))
    return figure.add_axes(
        (left / _WIDTH, bottom / whole, 1 - (left + right) / _WIDTH, height / whole)
    )


def _write(axes: Axes, x: float, row: float, text: str, **look: Any) -> None:
    """Write beside a row, `x` points from the chart's left edge."""
    place = blended_transform_factory(axes.figure.transFigure, axes.transData)
    axes.text(x / _WIDTH, row, text, transform=place, va="center", **look)


def _fit(text: str, most: int) -> str:
    """Shorten in the middle, since long names tend to differ at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _svg(axes: Axes) -> Markup:
    buffer = io.StringIO()
    nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    cast(Figure, axes.figure).savefig(buffer, format="svg", transparent=True, metadata=nothing)
    svg = buffer.getvalue()
    return Markup(svg[svg.index("<svg") :])

"""The page's charts, as inline SVG. Each is narrow enough to be read on a phone.

A chart is drawn from rounded figures alone, since its geometry can be read back from the page.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import blended_transform_factory

from stream_fs.phrases import SELECTORS, printable
from stream_fs.report.findings import Change, Findings
from stream_fs.report.rates import Panel

INK, MUTED, RULE = "#1d2733", "#566270", "#dde2e8"
BLUE, ORANGE, GREEN = "#1f5fa8", "#b4530a", "#1c7a5e"

_WIDTH = 340
_CHARACTER = 6.6
"""About how wide a character is. Sizes are in points, which the page shows as about a pixel."""
_MOST_TICKS = 6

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


def rate_chart(panel: Panel, top: float) -> Markup:
    """A row for each level: its label, its rate with the interval, and how many records it has."""
    rates = panel.rates
    longest = max(len(printable(rate.label)) for rate in rates)
    stacked = longest > 16
    left = 12 if stacked else max(longest, 5) * _CHARACTER + 16
    axes = _axes(len(rates) * (36 if stacked else 22), left=left, right=112, top=20, bottom=22)
    rows = [row + 0.2 * stacked for row in range(len(rates))]
    axes.axvline(panel.overall, color=MUTED, linewidth=1, linestyle=(0, (3, 3)))
    axes.hlines(rows, [r.low for r in rates], [r.high for r in rates], color=BLUE, linewidth=1.5)
    for row, rate in zip(rows, rates, strict=True):
        axes.plot(
            [rate.least, rate.most],
            [row, row],
            color=BLUE,
            linewidth=7,
            solid_capstyle="round",
            marker="o",
            markersize=6,
            clip_on=False,
        )
        _write(axes, 0, row - 0.42 * stacked, _fit(rate.label, 50))
        _write(axes, _WIDTH - 56, row, rate.text, ha="right", weight="bold")
        _write(axes, _WIDTH, row, f"{rate.records:,}", ha="right", color=MUTED, size=11)
    heading = -0.5 - 10 / (36 if stacked else 22)
    _write(axes, _WIDTH - 56, heading, "rate", ha="right", color=MUTED, size=11)
    _write(axes, _WIDTH, heading, "records", ha="right", color=MUTED, size=11)
    axes.set(xlim=(0, min(top * 1.05, 100)), ylim=(len(rates) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}%")
    axes.grid(axis="x")
    return _svg(axes)


def timeline_chart(changes: Sequence[Change]) -> Markup:
    """A row for each feature, filled over the revisions that held it."""
    names = list(dict.fromkeys(name for change in changes for name in change.event.names))
    labels = [_fit(name, 24) for name in names]
    left = max(map(len, labels)) * _CHARACTER + 12
    axes = _axes(len(names) * 22, left=left, right=8, top=4, bottom=40)
    for row, name in enumerate(names):
        held = [
            (step - 0.5, 1) for step, change in enumerate(changes) if name in change.event.names
        ]
        colour = BLUE if name in changes[-1].event.names else "#9aa5b1"
        axes.broken_barh(held, (row - 0.3, 0.6), facecolor=colour, edgecolor=colour, linewidth=0.4)
        _write(axes, 0, row, labels[row])
    ticks = range(0, len(changes), -(-len(changes) // _MOST_TICKS))
    axes.set_xticks(ticks, [str(changes[step].event.revision) for step in ticks])
    axes.set(xlim=(-0.5, len(changes) - 0.5), ylim=(len(names) - 0.5, -0.5), yticks=[])
    axes.set_xlabel("revision")
    return _svg(axes)


def curve_chart(findings: Findings) -> Markup:
    """Each re-evaluator's score against the size of its set, with the G² set as a single point."""
    axes = _axes(180, left=50, right=10, top=26, bottom=40)
    for opinion, colour, marker in zip(findings.opinions, (ORANGE, GREEN), "s^", strict=True):
        if opinion.curve:
            axes.errorbar(
                [point.size for point in opinion.curve],
                [point.score for point in opinion.curve],
                [point.error for point in opinion.curve],
                color=colour,
                marker=marker,
                markersize=4,
                linewidth=1.5,
                elinewidth=0.7,
                label=SELECTORS[opinion.selector],
            )
    if findings.score is not None:
        size, label = len(findings.event.features), SELECTORS[findings.event.selector]
        axes.plot(size, findings.score, "o", color=BLUE, markersize=9, label=label, zorder=3)
    axes.set(xlabel="number of features", ylabel="AUC")
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_TICKS + 2, integer=True, min_n_ticks=1))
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

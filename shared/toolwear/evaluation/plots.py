"""The report's plots."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from toolwear.evaluation.results import Evaluation, HeldOutRow, Study
from toolwear.evaluation.scores import ClassScore, Gain

_MODEL, _COUNTER, _NETWORK, _INK, _LIMIT = "#1560bd", "#7b8490", "#d97a06", "#18212b", "#b3261e"
_MOST_TOOLS = 48
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # a tool's name may hold dollar signs
    "svg.fonttype": "none",
    "font.family": "sans-serif",
}


def plots_of(found: Evaluation) -> dict[str, bytes]:
    """SVG images, by the key of the table that each belongs to."""
    images = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        for key, figure in _figures(found):
            figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
            images[key] = buffer.getvalue()
    return images


def _figures(found: Evaluation) -> Iterator[tuple[str, Figure]]:
    if found.wear:
        yield "wear", _against_measured(found)
        yield "curves", _curves(found)
        if found.wear.sensor_gain:
            yield "gain", _gains(found.wear.sensor_gain)
    for key, classes in (("each_wear_class", found.wear_class), ("each_chip", found.chip)):
        if classes:
            yield key, _confusion(classes.model)
    yield from (
        (study.name, _study(study)) for study in found.studies if any(line.rows for line in study.lines)
    )


def _column(rows: list[HeldOutRow], name: str) -> NDArray[np.float64]:
    return np.array([getattr(row, name) for row in rows], float)


def _curves(found: Evaluation) -> Figure:
    tools = defaultdict(list)
    for row in found.rows:
        tools[row.tool].append(row)
    shown = list(tools.items())[:_MOST_TOOLS]
    across = min(len(shown), 4 if len(shown) != 9 else 3)
    down = math.ceil(len(shown) / across)
    figure = Figure((10.5, 2.2 * down + 0.9))
    for place, (tool, rows) in enumerate(shown, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(tool[:30], loc="left", fontsize=9, fontweight="bold")
        _curve(axes, rows, found.wear_limit_um)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel(
        "cutting time (min)" + (f"; the first {len(shown)} tools" if len(tools) > len(shown) else ""),
        fontsize=9,
    )
    figure.supylabel("flank wear (um)", fontsize=9)
    return figure


def _curve(axes: Axes, rows: list[HeldOutRow], limit_um: float | None) -> None:
    minutes, low, high = (_column(rows, name) for name in ("cutting_min", "wear_low_um", "wear_high_um"))
    axes.plot(
        minutes,
        _column(rows, "measured_um"),
        "o",
        color=_INK,
        ms=3 if len(rows) < 60 else 1,
        label="measured",
        zorder=3,
    )
    axes.plot(minutes, _column(rows, "wear_um"), color=_MODEL, lw=1.6, label="model")
    axes.fill_between(minutes, low, high, color=_MODEL, alpha=0.15, lw=0, label="90% interval")
    axes.plot(minutes, _column(rows, "counter_um"), "--", color=_COUNTER, lw=1.2, label="counter only")
    if np.isfinite(network_um := _column(rows, "network_um")).any():
        axes.plot(minutes, network_um, "x", color=_NETWORK, ms=3, mew=0.8, label="network only")
    if limit_um:
        axes.axhline(limit_um, color=_LIMIT, ls=":", lw=1, label="wear limit")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)


def _against_measured(found: Evaluation) -> Figure:
    measured_um = _column(found.rows, "measured_um")
    kinds = (
        ("model", "wear_um", _MODEL),
        ("counter only", "counter_um", _COUNTER),
        ("network only", "network_um", _NETWORK),
    )
    series = [
        (title, um, colour)
        for title, name, colour in kinds
        if np.isfinite(um := _column(found.rows, name)).any()
    ]
    top_um = 1.05 * max(1, *(np.nanmax(np.fmax(um, measured_um)) for _, um, _ in series))
    figure = Figure((3.5 * len(series), 3.5))
    for place, (title, estimated_um, colour) in enumerate(series, 1):
        axes = figure.add_subplot(1, len(series), place, xlim=(0, top_um), ylim=(0, top_um), aspect=1)
        axes.axline((0, 0), slope=1, color=_INK, lw=0.8)
        axes.plot(
            measured_um,
            estimated_um,
            "o",
            color=colour,
            ms=3.5,
            mew=0,
            alpha=0.6,
            rasterized=len(measured_um) > 3000,
        )
        axes.set(title=title, xlabel="measured (um)", ylabel="predicted (um)")
    return figure


def _gains(gain: Gain) -> Figure:
    tools = sorted(gain.tools, key=lambda tool: tool.gain_um)
    figure = Figure((5, min(0.9 + 0.27 * len(tools), 12)))
    axes = figure.add_subplot(xlabel="RMSE reduction by the sensors (um); band: 95% interval for all tools")
    colours = [_MODEL if tool.gain_um >= 0 else _LIMIT for tool in tools]
    axes.axvspan(gain.low_um, gain.high_um, color=_MODEL, alpha=0.12, lw=0)
    axes.barh(range(len(tools)), [tool.gain_um for tool in tools], color=colours, height=0.65)
    named = tools if len(tools) <= _MOST_TOOLS else []
    axes.set_yticks(range(len(named)), [tool.tool[:24] for tool in named])
    axes.axvline(0, color=_INK, lw=0.8)
    return figure


def _confusion(score: ClassScore) -> Figure:
    counts = np.array(score.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((5, 3.4))
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    axes.invert_yaxis()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.arange(len(counts)) + 0.5, list(score.classes))
    for (down, across), count in np.ndenumerate(counts):
        colour = "white" if shares[down, across] > 0.55 else _INK
        axes.text(across + 0.5, down + 0.5, str(count), ha="center", va="center", color=colour)
    return figure


def _study(study: Study) -> Figure:
    kinds = (
        ("rmse_um", "RMSE (um)", 1),
        ("chip_accuracy", "chip form accuracy (%)", 100),
        ("class_accuracy", "class accuracy (%)", 100),
    )
    shown = [kind for kind in kinds if any(getattr(line, kind[0]) is not None for line in study.lines)]
    figure = Figure((2 + 3.5 * len(shown), 0.8 + 0.27 * len(study.lines)))
    for axes, (field, label, scale) in zip(
        figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True
    ):
        values = scale * np.array([getattr(line, field) for line in study.lines], float)
        axes.barh([line.name for line in study.lines], np.nan_to_num(values), color=_MODEL, height=0.65)
        axes.set(xlabel=label, xlim=(0, 100 if scale == 100 else None), ylim=(len(values) - 0.4, -0.6))
    return figure

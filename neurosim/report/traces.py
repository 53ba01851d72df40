"""Curves: energy, overlap and activity over time, and means over trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosim.engines.run import Run
from neurosim.files.reading import PathLike
from neurosim.lab.curves import Curve
from neurosim.lab.observables import activity, checked_run, energy, overlap
from neurosim.report.figure import canvas, literal, new_figure, save_figure

_MARKED = 30  # a curve with more points than this is a plain line


def plot_energy(runs: Run | Mapping[Any, Run], path: PathLike | None = None, *, pattern: Any = None) -> Figure:
    """Energy against sweeps, above the overlap with `pattern` or else the activity. Runs may come by name."""
    named: Mapping[Any, Any] = runs if isinstance(runs, Mapping) and runs else {None: runs}
    figure = new_figure(5.5, 4.2)
    upper, lower = figure.subplots(2, sharex=True)
    for name, run in named.items():
        sweeps = checked_run(run).trace_ticks / run.network.sweep
        (line,) = upper.step(sweeps, energy(run), where="post", linewidth=1.2, label=literal(name))
        below = activity(run) if pattern is None else overlap(run, pattern)
        lower.step(sweeps, below, where="post", linewidth=1.2, color=line.get_color())
    upper.set(ylabel="energy")
    lower.set(xlabel="sweeps", ylabel="activity" if pattern is None else "overlap")
    figure.align_ylabels()
    _finish(lower, legend=False)
    _finish(upper, legend=isinstance(runs, Mapping))
    return save_figure(figure, path)


def plot_curve(curve: Curve, label: str | None = None, on: Figure | Axes | None = None) -> Figure:
    """The mean and its interval. `on` is an earlier picture, or axes, to add this curve to."""
    (figure, axes), table = canvas(on, 5, 3.4), curve.table
    if curve.x_name == "distance before" and not axes.lines:
        axes.axline((0, 0), slope=1, color="0.6", linestyle=":", linewidth=1)
    style: dict[str, Any] = {"marker": "o" * (len(curve.x) <= _MARKED), "markersize": 3, "linewidth": 1.2}
    (line,) = axes.plot(curve.x, curve.mean, label=label and literal(label), **style)
    axes.fill_between(curve.x, table.low, table.high, color=line.get_color(), alpha=0.25, linewidth=0)
    axes.set(xlabel=curve.x_name, ylabel=curve.y_name)
    if missing := int(np.isnan(curve.values).sum()):
        line.set_label(f"{literal(label or curve.y_name)} ({missing:,} unsettled left out)")
    _finish(axes, legend=bool(label or missing))
    return figure


def _finish(axes: Axes, legend: bool) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    if legend:
        axes.legend(frameon=False, fontsize="small")

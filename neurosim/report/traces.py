"""Curves: energy, overlap and activity over time, and means over trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from neurosim.arrays import Array
from neurosim.engines.run import Run
from neurosim.files.reading import PathLike
from neurosim.lab.curves import Curve
from neurosim.lab.energy import energy
from neurosim.lab.observables import activity, checked_run, overlap
from neurosim.report.figure import axes_to_draw_on, hide_frame, literal, new_figure, save_figure

_LINE_STYLES = ("-", "--", ":", "-.")
_DISTINCT_COLOURS = 10  # in Matplotlib's own cycle
_MOST_NAMED = 12  # patterns in a legend
_MOST_MARKERS = 30  # a curve with more points than this is a plain line


def plot_energy(
    runs: Run | Mapping[str, Run], path: PathLike | None = None, *, pattern: ArrayLike | None = None
) -> Figure:
    """Draw the energy against sweeps, above the overlap with a pattern or else the activity.

    Parameters
    ----------
    runs : Run or mapping of str to Run
        One recorded run of PEs that have an `energy`, or several by name.
    path : path, optional
        Where to save the picture, in the format that its suffix names.
    pattern : array-like, optional
        The pattern to show the overlap with, or a row for each of several. Each pattern then has its own colour, and
        each run its own style of line.

    Returns
    -------
    matplotlib.figure.Figure
        With two panels that share the time axis.
    """
    named = runs if isinstance(runs, Mapping) and runs else {"": runs}
    figure = new_figure(5.5, 4.2)
    upper, lower = figure.subplots(2, sharex=True)
    for order, (name, given) in enumerate(named.items()):
        run = checked_run(given)
        sweeps = run.trace_ticks / run.network.sweep
        observed = activity(run) if pattern is None else overlap(run, pattern)
        columns = observed.reshape(len(sweeps), -1).T
        has_several = len(columns) > 1
        colours = _colours(len(columns)) if has_several else [f"C{order}"]
        style: dict[str, Any] = {"where": "post", "linewidth": 1.2}
        if has_several:
            style["linestyle"] = _LINE_STYLES[order % len(_LINE_STYLES)]
        grey = str(min(order // len(_LINE_STYLES) / 3, 0.75))  # lighter each time that the styles start again
        run_colour = grey if has_several else colours[0]
        upper.step(sweeps, energy(run), color=run_colour, label=literal(name), **style)
        for column, colour in zip(columns, colours, strict=True):
            lower.step(sweeps, column, color=colour, **style)
        if has_several and order == 0:
            _name_patterns(lower, columns)
    upper.set(ylabel="energy")
    lower.set(xlabel="sweeps", ylabel="activity" if pattern is None else "overlap")
    figure.align_ylabels()
    hide_frame(upper)
    hide_frame(lower)
    if isinstance(runs, Mapping):
        upper.legend(frameon=False, fontsize="small")
    return save_figure(figure, path)


def _colours(count: int) -> list[Any]:
    if count <= _DISTINCT_COLOURS:
        return [f"C{number}" for number in range(count)]
    return list(colormaps["turbo"](np.linspace(0.03, 0.97, count)))


def _name_patterns(axes: Axes, overlaps: Array) -> None:
    """A legend beside the axes. If there are many patterns, it names those that the run comes nearest to."""
    nearest = np.sort(np.argsort(-np.abs(overlaps).max(axis=1), kind="stable")[:_MOST_NAMED]).tolist()
    title = "pattern" if len(overlaps) <= _MOST_NAMED else f"nearest of\n{len(overlaps):,} patterns"
    axes.legend(
        [axes.lines[number] for number in nearest],
        list(map(str, nearest)),
        title=title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=1 + (len(nearest) > _MOST_NAMED // 2),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def plot_curve(curve: Curve, label: str | None = None, on: Figure | Axes | None = None) -> Figure:
    """The mean and its interval. `on` is an earlier picture, or axes, to add this curve to."""
    figure, axes = axes_to_draw_on(on, 5, 3.4)
    is_derrida_map = curve.x_name == "distance before"
    if is_derrida_map and not axes.lines:
        axes.axline((0, 0), slope=1, color="0.6", linestyle=":", linewidth=1)
    unsettled = int(np.isnan(curve.values).sum())
    if unsettled:
        label = f"{label or curve.y_name} ({unsettled:,} unsettled left out)"
    marker = "o" if len(curve.x) <= _MOST_MARKERS else ""
    (line,) = axes.plot(curve.x, curve.mean, marker=marker, markersize=3, linewidth=1.2)
    axes.fill_between(curve.x, curve.table.low, curve.table.high, color=line.get_color(), alpha=0.25, linewidth=0)
    axes.set(xlabel=curve.x_name, ylabel=curve.y_name)
    hide_frame(axes)
    if label:
        line.set_label(literal(label))
        axes.legend(frameon=False, fontsize="small")
    return figure

"""The picture of a run: each group's outputs over time."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosim.arrays import Array
from neurosim.engines.recorder import Events
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.jit import kernel
from neurosim.lowering.plan import GroupPlan, InputPlan, PopulationPlan, PythonPlan
from neurosim.report.figure import literal, new_figure, whole_ticks

_COLUMNS, _ROWS = 900, 250  # about one for each pixel; more ticks are averaged, and more PEs sampled
_MOST_PANELS, _MOST_LINES, _MOST_LABELS = 8, 6, 30


def plot_run(run: Run, populations: Any = None) -> Figure:
    """A panel for each recorded group, or for each of `populations`, and their mean outputs if they are large."""
    wanted = populations if isinstance(populations, list | tuple) else [populations] if populations else []
    names = [run.network[group].name for group in wanted]
    names = names or [name for name in run.plan.groups if name in run.recorder.kept]
    if not names or not set(names) <= run.recorder.kept:
        raise InputError("there is nothing to draw: those events were not recorded; run with record=True")
    groups = [run.plan.groups[name] for name in names[:_MOST_PANELS]]
    large = [group for group in groups if group.size > _MOST_LINES and not isinstance(group, InputPlan)]
    heights = [_height(run, group) for group in groups] + [1.1] * bool(large)
    figure = new_figure(8, sum(heights) + 0.9)
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    width = math.ceil((run.ticks + 1) / _COLUMNS)
    edges = np.r_[run.start : run.stop + 1 : width, run.stop + 1]
    for panel, group in zip(panels, groups, strict=False):
        shown, image, mean = _binned(run, group, edges, width)
        _draw(panel, run, group, shown, image, edges)
        if group in large:
            panels[-1].stairs(mean, edges, baseline=None, label=literal(group.name))
    if large:
        panels[-1].set_ylabel(f"mean of {literal(large[0].name)}" if len(large) == 1 else "mean output")
        if len(large) > 1:
            panels[-1].legend(frameon=False, ncols=len(large), fontsize="small")
    panels[-1].set(xlabel="tick", xlim=(edges[0], edges[-1]))
    whole_ticks(panels[-1].xaxis)
    omitted = f" (the first {len(groups)} of {len(names)} groups)" if len(names) > len(groups) else ""
    panels[0].set_title(f"{run.outcome}{omitted}", loc="left", fontsize="medium")
    figure.align_ylabels()
    return figure


def _height(run: Run, group: GroupPlan) -> float:
    labelled = getattr(run.network[group.name], "labels", None) and group.size <= _MOST_LABELS
    return max(1.2, 0.16 * group.size if labelled else min(0.6 + 0.3 * math.sqrt(group.size), 2.6))


def _draw(panel: Axes, run: Run, group: GroupPlan, shown: Array, image: Array, edges: Array) -> None:
    labels = getattr(run.network[group.name], "labels", None)
    panel.set_ylabel(literal(group.name) + (f"\n{len(shown)} of {group.size:,} PEs" if len(shown) < group.size else ""))
    two_level = isinstance(group, PopulationPlan) and group.cell.high != group.cell.low
    two_level |= isinstance(group, InputPlan) and len(np.unique(np.r_[group.initial, group.values[:1000]])) <= 2
    if group.size <= _MOST_LINES and not two_level:
        for index, row in enumerate(image):
            panel.stairs(row, edges, baseline=None, label=literal(labels[index] if labels else index))
        if group.size > 1:
            panel.legend(frameon=False, fontsize="x-small", loc="center left", bbox_to_anchor=(1, 0.5))
        return
    low, high = image.min(), image.max()
    if low == high:
        low, high = (0, high) if high > 0 else (low, low + 1)
    extent = (edges[0], edges[0] + image.shape[1] * (edges[1] - edges[0]), group.size - 0.5, -0.5)
    colours = "Greys" if two_level else "viridis"
    drawn = panel.imshow(image, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=low, vmax=high)
    whole_ticks(panel.yaxis)
    if labels and group.size <= _MOST_LABELS:
        panel.set_yticks(range(group.size), map(literal, labels), fontsize="small")
    panel.figure.colorbar(drawn, cax=panel.inset_axes((1.01, 0, 0.012, 1)), ticks=[low, high], format="%.3g")


def _binned(run: Run, group: GroupPlan, edges: Array, width: int) -> tuple[Array, Array, Array]:
    """Some PEs, their outputs averaged between `edges`, and the mean over all PEs."""
    ticks, pes, values = run.raw_events
    initial, unit = run.before.outputs[group.pes], float(group.output.unit)
    if values.dtype == object:
        own = (pes >= group.first) & (pes < group.first + group.size)
        ticks, pes, values = ticks[own], pes[own], values[own]
    if isinstance(group, PythonPlan):
        initial, unit = run.python_outputs[0][group.name], 1.0
    try:
        latest, values = initial.astype(float), values.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"the outputs of {group.name!r} are not numbers; name the others in populations=") from None
    shown = np.unique(np.linspace(0, group.size - 1, _ROWS).astype(np.int64))
    rows = np.full(group.size, -1)
    rows[shown] = np.arange(len(shown))
    totals = np.zeros((2, len(shown) + 1, len(edges) - 1))  # the last row is the sum over all PEs
    steps, shortfalls = totals
    steps[:, 0] = *latest[shown], latest.sum()
    events = Events(ticks, pes.astype(np.int32, copy=False), values)
    _add_changes(events, group.first, run.start, width, rows, latest, totals)
    means = (steps.cumsum(axis=1) - shortfalls / np.diff(edges)) * unit
    return shown, means[:-1], means[-1] / group.size


@kernel
def _add_changes(events: Events, first: int, start: int, width: int, rows: Array, latest: Array, totals: Array) -> None:
    """Each change counts from the start of its column, less a shortfall for the ticks before it happened."""
    (ticks, pes, values), steps, shortfalls = events, totals[0], totals[1]
    for event in range(len(ticks)):
        index = pes[event] - first
        if 0 <= index < len(rows):
            column, early = divmod(ticks[event] - start, width)
            change, latest[index] = values[event] - latest[index], values[event]
            steps[-1, column] += change
            shortfalls[-1, column] += change * early
            if rows[index] >= 0:
                steps[rows[index], column] += change
                shortfalls[rows[index], column] += change * early

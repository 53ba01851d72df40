"""The picture of a run: each group's outputs over time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosim.arrays import Array
from neurosim.engines.event_sums import differences
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.lab.spike_statistics import SpikeTrains
from neurosim.lowering.plan import GroupPlan, InputPlan, PythonPlan
from neurosim.network.populations import Group
from neurosim.network.ports import is_spiking
from neurosim.report.figure import literal, new_figure, whole_ticks
from neurosim.report.outputs import group_events, initial_outputs, pe_labels, two_levels
from neurosim.report.spikes import draw_raster

# About one for each pixel. More ticks than this are averaged, and more PEs are sampled.
_MOST_COLUMNS = 900
_MOST_ROWS = 250
_MOST_PANELS = 8
_MOST_LINES = 6
_MOST_LABELS = 30
_MEAN_PANEL_INCHES = 1.1
_EVENTS_AT_ONCE = 1 << 18  # bounds the memory that a long run takes to draw


class _Raster(NamedTuple):
    """A group's outputs, averaged over each column of ticks."""

    image: Array  # a row for each PE that is shown
    mean: Array  # over all the PEs


def plot_run(run: Run, populations: str | Group | Sequence[str | Group] | None = None) -> Figure:
    """A panel for each recorded group, or for each of `populations`, and their mean outputs if they are large."""
    names = _names_to_draw(run, populations)
    groups = [run.plan.groups[name] for name in names[:_MOST_PANELS]]
    averaged = [group.name for group in groups if group.size > _MOST_LINES and not isinstance(group, InputPlan)]
    heights = [_panel_inches(run, group) for group in groups]
    if averaged:
        heights.append(_MEAN_PANEL_INCHES)
    figure = new_figure(8, sum(heights) + 0.9)
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights).ravel()
    bottom = panels[-1]

    column_ticks = math.ceil((run.ticks + 1) / _MOST_COLUMNS)
    edges = np.append(np.arange(run.start, run.stop + 1, column_ticks), run.stop + 1)
    for panel, group in zip(panels, groups, strict=False):
        raster = _rasterize(run, group, edges)
        if is_spiking(run.network[group.name]) and run.ticks:
            draw_raster(panel, SpikeTrains.of(run, group.name), literal(group.name))
        else:
            _draw_group(panel, run, group, raster.image, edges)
        if group.name in averaged:
            bottom.stairs(raster.mean, edges, baseline=None, label=literal(group.name))
    if len(averaged) == 1:
        bottom.set_ylabel(f"mean of {literal(averaged[0])}")
    elif averaged:
        bottom.set_ylabel("mean output")
        bottom.legend(frameon=False, ncols=len(averaged), fontsize="small")
    bottom.set(xlabel="tick", xlim=(edges[0], edges[-1]))
    whole_ticks(bottom.xaxis)

    title = str(run.outcome)
    if len(names) > len(groups):
        title += f" (the first {len(groups)} of {len(names)} groups)"
    panels[0].set_title(title, loc="left", fontsize="medium")
    figure.align_ylabels()
    return figure


def _names_to_draw(run: Run, populations: str | Group | Sequence[str | Group] | None) -> list[str]:
    if not populations:
        names = [name for name in run.plan.groups if name in run.recorder.kept]
    elif isinstance(populations, Sequence) and not isinstance(populations, str):
        names = [run.network[group].name for group in populations]
    else:
        names = [run.network[populations].name]
    if not names or not set(names) <= run.recorder.kept:
        raise InputError("there is nothing to draw: those events were not recorded; run with record=True")
    return names


def _panel_inches(run: Run, group: GroupPlan) -> float:
    if pe_labels(run, group) and group.size <= _MOST_LABELS:
        return max(1.2, 0.16 * group.size)
    return float(np.clip(0.6 + 0.3 * math.sqrt(group.size), 1.2, 2.6))


def _is_binary(group: GroupPlan) -> bool:
    if isinstance(group, InputPlan):
        return len(np.union1d(group.initial, group.values[:1000])) <= 2
    return two_levels(group) is not None


def _draw_group(panel: Axes, run: Run, group: GroupPlan, image: Array, edges: Array) -> None:
    name = literal(group.name)
    if len(image) < group.size:
        name += f"\n{len(image)} of {group.size:,} PEs"
    panel.set_ylabel(name)
    labels = pe_labels(run, group)
    if group.size <= _MOST_LINES and not _is_binary(group):
        _draw_lines(panel, image, edges, labels or range(group.size))
        return
    _draw_image(panel, group, image, edges)
    if labels and group.size <= _MOST_LABELS:
        panel.set_yticks(range(group.size), map(literal, labels), fontsize="small")


def _draw_lines(panel: Axes, image: Array, edges: Array, labels: Sequence[object]) -> None:
    for outputs, label in zip(image, labels, strict=True):
        panel.stairs(outputs, edges, baseline=None, label=literal(label))
    if len(image) > 1:
        panel.legend(frameon=False, fontsize="x-small", loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_image(panel: Axes, group: GroupPlan, image: Array, edges: Array) -> None:
    low = image.min()
    high = image.max()
    if low == high:  # a colour bar needs a range
        if high > 0:
            low = 0
        else:
            high = low + 1
    right = edges[0] + image.shape[1] * (edges[1] - edges[0])  # as if the last column were as wide as the others
    extent = (edges[0], right, group.size - 0.5, -0.5)
    colours = "Greys" if _is_binary(group) else "viridis"
    drawn = panel.imshow(image, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=low, vmax=high)
    whole_ticks(panel.yaxis)
    panel.figure.colorbar(drawn, cax=panel.inset_axes((1.01, 0, 0.012, 1)), ticks=[low, high], format="%.3g")


def _rasterize(run: Run, group: GroupPlan, edges: Array) -> _Raster:
    """Average the outputs between `edges`, in time that grows with the events and not with the ticks."""
    events = group_events(run, group)
    try:
        outputs = initial_outputs(run, group).astype(float)
        values = events.values.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"the outputs of {group.name!r} are not numbers; name the others in populations=") from None
    shown = np.unique(np.linspace(0, group.size - 1, _MOST_ROWS).astype(np.int64))
    row_of_pe = np.full(group.size, len(shown))  # the PEs that are not shown share one last row
    row_of_pe[shown] = np.arange(len(shown))
    widths = np.diff(edges)

    # A change counts in full from its column on, less the ticks of that column that came before it.
    steps = np.zeros((len(shown) + 1, len(widths)))
    shortfalls = np.zeros_like(steps)
    steps[:, 0] = np.bincount(row_of_pe, outputs, minlength=len(steps))
    all_changes = differences(events.pes, values, outputs)
    for start in range(0, len(values), _EVENTS_AT_ONCE):
        part = slice(start, start + _EVENTS_AT_ONCE)
        changes = all_changes[part]
        columns, ticks_before = np.divmod(events.ticks[part] - run.start, widths[0])
        cells = row_of_pe[events.pes[part]] * len(widths) + columns
        np.add.at(steps.reshape(-1), cells, changes)
        np.add.at(shortfalls.reshape(-1), cells, changes * ticks_before)
    unit = 1.0 if isinstance(group, PythonPlan) else float(group.output.unit)
    means = (steps.cumsum(axis=1) - shortfalls / widths) * unit
    return _Raster(image=means[:-1], mean=means.sum(axis=0) / group.size)

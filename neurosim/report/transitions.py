"""The graph of a landscape's transitions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy import sparse
from scipy.sparse import csgraph

from neurosim.arrays import Array
from neurosim.engines.batch.threshold_network import Update
from neurosim.lab.landscapes.exact import Landscape
from neurosim.report.attractors import MOST_ATTRACTORS, figure_with_chart

_MOST_NAMED_STATES = 32  # up to this many, states show their bits
_MOST_ARROWS = 100  # more transitions than this are plain lines, but for those within attractors
_GAP = 0.45  # around each basin, where the largest has a radius of 1


class _StateGraph(NamedTuple):
    """A state is numbered by its outputs, with PE 0 as the lowest bit."""

    sources: Array  # the state before each transition
    targets: Array  # the state after it
    attractors: list[Array]  # the states of each
    basins: Array  # for each state, the number of its nearest attractor
    depths: Array  # for each state, the steps that it takes to get there
    successors: Array  # for each state, the next one on that way


def plot_transitions(landscape: Landscape) -> Figure:
    """Each state is drawn round its nearest attractor, further out the more steps it takes to get there."""
    graph = _state_graph(landscape)
    points, centres = _lay_out(graph, landscape.sizes)
    colours = colormaps["tab10"](graph.basins % 10)

    width, height = np.ptp(points, axis=0) + 2 * _GAP
    figure, axes = figure_with_chart(7, float(np.clip(7 * height / width, 2.5, 8)), landscape)
    _draw_transitions(axes, graph, points, colours)
    _draw_states(axes, graph, points, colours)
    if len(points) <= _MOST_NAMED_STATES:
        _name_states(axes, points, landscape.thresholds.size)
    if len(centres) <= MOST_ATTRACTORS:
        for number, (centre_x, _) in enumerate(centres):
            below_basin = (centre_x, points[graph.basins == number, 1].min())
            caption = _caption(landscape, number)
            axes.annotate(caption, below_basin, (0, -7), textcoords="offset points", ha="center", va="top", fontsize=8)
    axes.set(aspect="equal")
    axes.set_axis_off()
    return figure


def _state_graph(landscape: Landscape) -> _StateGraph:
    sources, targets = _transitions(landscape)
    state_count = 1 << landscape.thresholds.size
    attractors = [landscape.codes(number) for number in range(len(landscape))]
    members = np.concatenate(attractors)
    reversed_graph = sparse.csr_matrix((np.ones(len(sources)), (targets, sources)), (state_count, state_count))
    depths, successors, nearest_members = csgraph.dijkstra(
        reversed_graph, indices=members, return_predecessors=True, min_only=True
    )
    attractor_of_member = np.empty(state_count, int)
    attractor_of_member[members] = np.repeat(np.arange(len(attractors)), landscape.sizes)
    return _StateGraph(sources, targets, attractors, attractor_of_member[nearest_members], depths, successors)


def _transitions(landscape: Landscape) -> tuple[Array, Array]:
    """The state before and the state after each step that changes something."""
    network = landscape.thresholds
    masks = 1 << np.arange(network.size)
    states = np.arange(1 << network.size)
    high = (states[:, None] & masks) > 0
    would_flip = (high @ network.dense > network.theta) != high
    if landscape.update is Update.SYNCHRONOUS:
        sources = np.flatnonzero(would_flip.any(axis=1))
        return sources, sources ^ (would_flip[sources] @ masks)
    sources, pes = np.nonzero(would_flip)
    return sources, sources ^ masks[pes]


def _lay_out(graph: _StateGraph, attractor_sizes: Array) -> tuple[Array, Array]:
    """The position of each state, and the centre of each basin."""
    deepest = np.zeros(len(graph.attractors))
    np.maximum.at(deepest, graph.basins, graph.depths)
    ring_steps = np.maximum(deepest / 3, np.sqrt(attractor_sizes) / 3 + 0.3)  # the radius of the attractor itself
    ring_steps[attractor_sizes == 1] = 0
    basin_sizes = np.bincount(graph.basins)
    radii = (basin_sizes / basin_sizes.max()) ** 0.35
    step_lengths = radii / np.maximum(deepest + ring_steps, 1)
    distances = (graph.depths + ring_steps[graph.basins]) * step_lengths[graph.basins]
    angles = _angles(graph)
    centres = _pack_discs(radii)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return centres[graph.basins] + distances[:, None] * directions, centres


def _angles(graph: _StateGraph) -> Array:
    """An angle for each state. It has a share of its successor's wedge, by the leaves that lead to it."""
    by_depth = np.argsort(graph.depths, kind="stable")
    transients = by_depth[graph.depths[by_depth] > 0].tolist()
    leaves = np.ones(len(graph.depths))
    leaves[graph.successors[transients]] = 0
    for state in reversed(transients):
        leaves[graph.successors[state]] += leaves[state]
    wedges = np.zeros(len(leaves))
    starts = np.zeros(len(leaves))
    for members in graph.attractors:
        weights = leaves[members] + leaves[members].mean() / 2  # so that a bare state of a cycle still has room
        wedges[members] = 2 * np.pi * weights / weights.sum()
        starts[members] = wedges[members].cumsum() - wedges[members]
    unused_from = starts.copy()
    for state in transients:
        successor = graph.successors[state]
        wedges[state] = wedges[successor] * leaves[state] / leaves[successor]
        starts[state] = unused_from[successor]
        unused_from[state] = starts[state]
        unused_from[successor] += wedges[state]
    return np.asarray(starts + wedges / 2)


def _pack_discs(radii: Array) -> Array:
    """Centres for discs of these radii, in rows."""
    sides = 2 * radii + _GAP
    row_width = max(1.2 * np.sqrt((sides**2).sum()), sides[0])
    rows = (sides.cumsum() - sides) // row_width
    row_starts = np.flatnonzero(np.diff(rows, prepend=-1))
    centres = np.empty((len(radii), 2))
    top = 0.0
    for start, stop in pairwise([*row_starts, len(rows)]):
        in_row = sides[start:stop]
        centres[start:stop, 0] = in_row.cumsum() - (in_row + in_row.sum()) / 2
        centres[start:stop, 1] = top - in_row.max() / 2
        top -= in_row.max()
    return centres


def _draw_transitions(axes: Axes, graph: _StateGraph, points: Array, colours: Array) -> None:
    """Transitions within an attractor are black, the shortest ways in are coloured, and any others are faint."""
    count = len(graph.sources)
    is_detour = graph.successors[graph.sources] != graph.targets
    in_attractor = graph.depths[graph.sources] == 0
    shades = colours[graph.sources]
    shades[is_detour] = (0.5, 0.5, 0.5, np.clip(5 / np.sqrt(count + 1), 0.02, 0.5))
    shades[in_attractor] = (0, 0, 0, np.clip(_MOST_ARROWS / (in_attractor.sum() + 1), 0.03, 1))
    is_arrow = np.full(count, count <= _MOST_ARROWS)
    if in_attractor.sum() <= _MOST_ARROWS:
        is_arrow |= in_attractor

    segments = np.stack([points[graph.sources], points[graph.targets]], axis=1)
    axes.add_collection(LineCollection(list(segments[~is_arrow]), colors=shades[~is_arrow], linewidths=0.35))
    scale = 1 if is_arrow.all() else 0.6
    style = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.12", "shrinkA": 4 * scale, "shrinkB": 4 * scale}
    for (source, target), shade in zip(segments[is_arrow], shades[is_arrow], strict=True):
        axes.annotate("", target, source, size=10 * scale, arrowprops=style | {"color": shade, "linewidth": scale})


def _draw_states(axes: Axes, graph: _StateGraph, points: Array, colours: Array) -> None:
    """A dot for each state, and a larger one with a rim for those of attractors."""
    x, y = points.T
    area = float(np.clip(4000 / len(points), 1, 40))
    axes.scatter(x, y, s=area, c=colours, linewidths=0, zorder=3)
    members = np.concatenate(graph.attractors)
    member_area = float(np.clip(2000 / len(members), area, max(2 * area, 24)))
    rim = min(100 / len(members), 0.7)
    axes.scatter(x[members], y[members], member_area, colours[members], edgecolors="black", linewidths=rim, zorder=4)


def _name_states(axes: Axes, points: Array, pe_count: int) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for state, point in enumerate(points):
        bits = f"{state:0{pe_count}b}"[::-1]
        axes.annotate(bits, point, (5, 5), textcoords="offset points", size=7, family="monospace", path_effects=halo)


def _caption(landscape: Landscape, number: int) -> str:
    size = landscape.sizes[number]
    if size == 1:
        kind = "fixed point"
    elif landscape.update is Update.SYNCHRONOUS:
        kind = f"period {size:,}"
    else:
        kind = f"{size:,} states"
    return f"#{number + 1}: {kind}\nbasin {landscape.basins[number]:,}"

"""Pictures of landscapes: the graph of transitions, and the sizes of basins."""

from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from scipy.sparse import csgraph

from neurosim.arrays import Array
from neurosim.fixed.rounding import Mode
from neurosim.lab.landscapes.exact import Landscape, Update
from neurosim.lab.landscapes.sampled import SampledLandscape
from neurosim.limits import Limit
from neurosim.report.figure import new_figure

_GRAPH_PES = Limit(14, "PEs in a transition graph", "draw kind='basins'")
_NAMED_STATES = 32  # up to this many, states show their bits, and transitions are arrows
_CAPTIONS = 24  # up to this many attractors, each has a caption
_GAP = 0.3  # around each basin, where the largest has a radius of 1


class Picture(Mode):
    GRAPH = "graph"
    BASINS = "basins"


def plot_landscape(landscape: Landscape, kind: str | None = None) -> Figure:
    """The transition "graph" or the sizes of the "basins"; by default the graph, if it is small enough."""
    small = landscape.gates.size <= _GRAPH_PES.most
    if Picture(kind or (Picture.GRAPH if small else Picture.BASINS)) is Picture.GRAPH:
        _GRAPH_PES.check(landscape.gates.size)
        return _graph(landscape)
    figure = new_figure(5, 3.2)
    axes, basins = figure.subplots(), landscape.basins
    steps = np.flatnonzero(np.diff(basins, prepend=-1))
    axes.stairs(basins[steps], np.r_[steps, len(basins)] + 0.5, baseline=0.5, fill=True)
    axes.set(ylabel="states in its basin", yscale="log")
    _rank_axis(axes, len(basins))
    return figure


def plot_shares(landscape: SampledLandscape) -> Figure:
    """Each attractor's share of the starts, with its interval."""
    figure = new_figure(5, 3.2)
    axes, table = figure.subplots(), landscape.table
    for name, rows in (("fixed point", table[table.period == 1]), ("cycle", table[table.period > 1])):
        if len(rows):
            errors = rows.share - rows.low, rows.high - rows.share
            axes.errorbar(rows.index + 1, rows.share, errors, fmt="o", markersize=3, elinewidth=0.7, label=name)
    if len(table):
        axes.legend(frameon=False)
    axes.set(ylabel="share of random starts", ylim=(0, None))
    axes.set_title(f"{landscape.samples:,} starts, {landscape.unsettled:,} unsettled", fontsize="medium")
    _rank_axis(axes, len(table))
    return figure


def _rank_axis(axes: Axes, count: int) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if count > 50:
        axes.set_xscale("log")
    axes.set_xlabel("attractor, by rank")
    axes.spines[["top", "right"]].set_visible(False)


def _graph(landscape: Landscape) -> Figure:
    """Each state is drawn round its nearest attractor, further out the more steps it takes to get there."""
    sources, targets = _transitions(landscape)
    states, cycles = 1 << landscape.gates.size, [landscape.codes(number) for number in range(len(landscape))]
    backward = sparse.csr_matrix((np.ones(len(sources)), (targets, sources)), (states, states))
    members = np.concatenate(cycles)
    depths, parents, roots = csgraph.dijkstra(backward, indices=members, return_predecessors=True, min_only=True)
    homes = np.empty(states, int)
    homes[members] = np.repeat(np.arange(len(cycles)), landscape.sizes)
    homes = homes[roots]

    deepest = np.zeros(len(cycles))
    np.maximum.at(deepest, homes, depths)
    ring = np.where(landscape.sizes > 1, np.maximum(deepest / 3, 0.8), 0)  # the radius of the attractor itself
    radii = (np.bincount(homes) / np.bincount(homes).max()) ** 0.35
    centres, turns = _packed(radii), _turns(cycles, depths, parents)
    reach = (depths + ring[homes]) * (radii / np.maximum(deepest + ring, 1))[homes]
    points = centres[homes] + reach[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])

    width, height = np.ptp(points, axis=0) + 2 * _GAP
    figure = new_figure(7, float(np.clip(7 * height / width, 2.5, 8)))
    axes, colours = figure.subplots(), colormaps["tab10"](homes % 10)
    _draw_transitions(axes, points, sources, targets, colours, (parents[sources] == targets), depths == 0)
    dot = float(np.clip(4000 / states, 1, 40))
    axes.scatter(points[:, 0], points[:, 1], s=dot, c=colours, linewidths=0, zorder=3)
    bold = float(np.clip(4000 / len(members), dot, max(2 * dot, 30)))
    axes.scatter(
        points[members, 0],
        points[members, 1],
        s=bold,
        c=colours[members],
        edgecolors="black",
        linewidths=0.7,
        zorder=4,
    )
    for code, point in enumerate(points if states <= _NAMED_STATES else ()):
        bits = f"{code:0{landscape.gates.size}b}"[::-1]
        axes.annotate(bits, point, (5, 5), textcoords="offset points", fontsize=7, family="monospace", zorder=5)
    for number, centre in enumerate(centres if len(cycles) <= _CAPTIONS else ()):
        place = centre[0], points[homes == number, 1].min()
        caption = f"basin {landscape.basins[number]:,}"
        axes.annotate(caption, place, (0, -7), textcoords="offset points", ha="center", va="top", fontsize=8)
    axes.set(aspect="equal")
    axes.set_axis_off()
    return figure


def _transitions(landscape: Landscape) -> tuple[Array, Array]:
    places = 1 << np.arange(landscape.gates.size)
    bits = np.arange(1 << len(places))[:, None] & places > 0
    flips = landscape.gates.step(bits) != bits
    if landscape.update is Update.SYNCHRONOUS:
        sources = np.flatnonzero(flips.any(axis=1))
        return sources, sources ^ flips[sources] @ places
    sources, pes = np.nonzero(flips)
    return sources, sources ^ places[pes]


def _draw_transitions(
    axes: Axes, points: Array, sources: Array, targets: Array, colours: Array, shortest: Array, inner: Array
) -> None:
    """Those within an attractor are black, the shortest ways in are coloured, and any others are faint."""
    shades = colours[sources]
    shades[~shortest] = 0.5, 0.5, 0.5, np.clip(5 / np.sqrt(len(sources) + 1), 0.02, 0.5)
    shades[inner[sources]] = 0, 0, 0, 1
    if len(points) > _NAMED_STATES:
        segments = list(np.stack([points[sources], points[targets]], axis=1))
        axes.add_collection(LineCollection(segments, colors=shades, linewidths=np.where(inner[sources], 0.8, 0.35)))
        return
    for source, target, shade in zip(sources, targets, shades, strict=True):
        arrow = {
            "arrowstyle": "-|>",
            "color": shade,
            "shrinkA": 5,
            "shrinkB": 5,
            "connectionstyle": "arc3,rad=0.12",
        }
        axes.annotate("", points[target], points[source], arrowprops=arrow)


def _turns(cycles: list[Array], depths: Array, parents: Array) -> Array:
    """An angle for each state. It has a share of its parent's wedge, by the leaves that lead to it."""
    outward = np.argsort(depths, kind="stable")[np.count_nonzero(depths == 0) :].tolist()
    leaves = np.ones(len(depths))
    leaves[parents[outward]] = 0
    for state in reversed(outward):
        leaves[parents[state]] += leaves[state]
    wedges, starts = np.empty((2, len(depths)))
    for cycle in cycles:
        weights = leaves[cycle] + leaves[cycle].mean() / 2  # so that a bare state of a cycle still has room
        wedges[cycle] = 2 * np.pi * weights / weights.sum()
        starts[cycle] = wedges[cycle].cumsum() - wedges[cycle]
    free = starts.copy()
    for state in outward:
        parent = parents[state]
        wedges[state] = wedges[parent] * leaves[state] / leaves[parent]
        starts[state] = free[state] = free[parent]
        free[parent] += wedges[state]
    return np.asarray(starts + wedges / 2)


def _packed(radii: Array) -> Array:
    """Centres for discs, in rows."""
    sides = 2 * radii + _GAP
    rows = (sides.cumsum() - sides) // max(1.2 * np.sqrt((sides**2).sum()), sides[0])
    centres, top = np.empty((len(radii), 2)), 0.0
    for start, stop in pairwise([*np.flatnonzero(np.diff(rows, prepend=-1)), len(rows)]):
        own = sides[start:stop]
        centres[start:stop, 0], centres[start:stop, 1] = (
            own.cumsum() - (own + own.sum()) / 2,
            top - own.max() / 2,
        )
        top -= own.max()
    return centres

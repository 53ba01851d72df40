"""Update order and delay on the wiring of C. elegans.

Give the path of an edge list with the columns Source, Target, Weight and Type, such as OpenWorm's
herm_full_edgelist.csv. It has no signs, so each trial makes a random share of the cells inhibit through their
chemical synapses. Electrical ones always excite. Each cell is a -1/+1 threshold PE: this is a study of the
wiring, and no model of the animal.
"""

import argparse
import sys

import numpy as np
from scipy import sparse

import neurosim as ns
from neurosim.report.figure import new_figure, save_figure

TIMINGS = {
    "synchronous": ("synchronous", 1),
    "Poisson": (ns.Poisson(16), 1),
    "Poisson, delay of a sweep": (ns.Poisson(16), ns.Sweeps(1)),
}


def read_wiring(path):
    """The matrices of chemical and of electrical synapses, and the names of the cells."""
    table = ns.read_table(path, header=True)
    sources, targets, kinds = (table.words(table.column(name)) for name in ("source", "target", "type"))
    weights, electrical = table.numbers([table.column("weight")])[:, 0], np.char.lower(kinds) == "electrical"
    if strange := set(np.char.lower(kinds).tolist()) - {"chemical", "electrical"}:
        raise ns.InputError(f"{path}: a synapse has the type {min(strange)!r}; give chemical or electrical")
    cells = sorted({*sources.tolist(), *targets.tolist()})
    parts = (zip(sources[rows], targets[rows], weights[rows], strict=True) for rows in (~electrical, electrical))
    return *(ns.from_edges(edges, cells)[0] for edges in parts), cells


def worm(wiring, inhibitory, timing, seed):
    chemical, electrical, cells = wiring
    clock, delay = TIMINGS[timing]
    start = ns.random_patterns(1, len(cells), seed)[0]
    draws = np.random.RandomState(seed).rand(len(cells))  # the one NumPy stream that never changes
    signs = sparse.diags_array(np.where(draws < inhibitory, -1.0, 1.0))
    net = ns.Network()
    net.population("cells", len(cells), ns.Threshold(levels=(-1, 1), tie="hold"), clock, initial=start, labels=cells)
    net.connect("cells", "cells", signs @ chemical + electrical, delay)
    return net


def draw(wiring, summary, seeds):
    figure = new_figure(10.5, 3.4)
    matrix, rest, damage = figure.subplots(1, 3, width_ratios=[0.85, 1, 1])
    for synapses, colour, name in zip(wiring[:2], ("black", "tab:red"), ("chemical", "electrical"), strict=True):
        matrix.scatter(*synapses.nonzero()[::-1], s=0.5, c=colour, linewidths=0, label=name, rasterized=True)
    size = len(wiring[2])
    matrix.set(xlabel="target cell", ylabel="source cell", xlim=(0, size), ylim=(size, 0))
    matrix.legend(markerscale=6, fontsize="small", loc="lower left", handletextpad=0)
    for timing, marker, nudge in zip(TIMINGS, "osD", (-0.004, 0, 0.004), strict=True):
        rows = summary[summary.timing == timing]
        errors = rows.rests - rows.rests_low, rows.rests_high - rows.rests
        rest.errorbar(rows.inhibitory + nudge, rows.rests, errors, marker=marker, ms=3, lw=1.1, elinewidth=0.7)
        spread = ns.damage_spreading(worm(wiring, 0.5, timing, seed=0), 40, flips=5, trials=4 * seeds)
        ns.plot(spread, label=timing, on=damage)
    rest.set(xlabel="share of inhibitory cells", ylabel="share at rest within 200 sweeps")
    rest.spines[["top", "right"]].set_visible(False)
    damage.set(xlabel="time (sweeps)", ylabel="share of cells that differ", ylim=(0, None))
    damage.get_legend().remove()
    figure.legend(*damage.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    titles = "(a) wiring", "(b) coming to rest", "(c) 5 flips in one worm, 50% inhibitory"
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title, loc="left", fontsize="medium")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges", help="the edge list")
    parser.add_argument("--output", default="c_elegans.pdf")
    parser.add_argument("--seeds", type=int, default=64, help="trials at each point")
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    options = parser.parse_args()

    wiring = chemical, electrical, cells = read_wiring(options.edges)
    print(f"{len(cells)} cells; chemical weight {chemical.sum():g}, electrical weight {electrical.sum():g}")
    print(ns.stability(worm(wiring, 0.5, "synchronous", seed=0)))

    def trial(inhibitory, timing, seed):
        net = worm(wiring, inhibitory, timing, seed)
        run = ns.simulate(net, sweeps=200, until="settled", seed=seed, record=False)
        return {"rests": run.verdict == "fixed-point"}

    grid = {"inhibitory": np.linspace(0, 0.5, 11), "timing": list(TIMINGS)}
    summary = ns.summarize(ns.sweep(trial, grid, seeds=options.seeds, jobs=options.jobs))
    save_figure(draw(wiring, summary, options.seeds), options.output)
    print(f"wrote {options.output}")


if __name__ == "__main__":
    try:
        main()
    except ns.InputError as error:
        sys.exit(str(error))

"""Pictures of precision curves and of profiles."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosim.errors import InputError
from neurosim.lab.precision.curves import Curves
from neurosim.lab.precision.readings import Profile
from neurosim.report.figure import canvas, literal, new_figure, whole_ticks

_MARKERS = "osD^vP*X"


def plot_curves(curves: Curves, on: Figure | Axes | None = None) -> Figure:
    """Quality against bits: a line for each signal and rounding mode, with its 95% interval."""
    (figure, axes), table = canvas(on, 6, 3.8), curves.table
    varied = [key for key in ("signal", "rounding") if table[key].nunique() > 1] or ["signal"]
    for place, (names, line) in enumerate(table.groupby(varied, sort=False)):
        line, label = line.sort_values("bits"), literal(", ".join(map(str, names)))
        marker = _MARKERS[place % len(_MARKERS)]
        (drawn,) = axes.plot(line["bits"], line["quality"], marker=marker, markersize=4, label=label)
        low, high = line["quality_low"], line["quality_high"].clip(upper=1)
        axes.fill_between(line["bits"], low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(curves.baseline, color="black", linestyle=":", linewidth=1, label="not narrowed")
    # Quality has no floor, and a design that is worse than a constant needs no room.
    least = max(min(table["quality"].min(), curves.baseline - 0.01), -0.05)
    most = max(table["quality"].max(), curves.baseline, least + 0.01)
    axes.set_ylim(least - 0.08 * (most - least), most + 0.08 * (most - least))
    narrowed = "" if "signal" in varied else f" of {table['signal'][0].replace('all', 'every signal')}"
    axes.set(xlabel=literal(f"bits{narrowed}, in {curves.stage}"), ylabel=curves.measure)
    whole_ticks(axes.xaxis)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize="small")
    return figure


def plot_ranges(profile: Profile) -> Figure:
    """For each signal, the bit positions that its format has, and how far up its values reach."""
    table = profile.table.dropna(subset=["high", "most"])
    if table.empty:
        raise InputError("no signal has a format, so there are no ranges to draw; print the profile instead")
    figure = new_figure(6.5, 1.3 + 0.32 * len(table))
    axes, rows = figure.subplots(), np.arange(len(table))
    lowest = -table["format"].str.partition("/")[2].astype(int)
    highest = np.ceil(np.log2(np.maximum(table["high"] + 2.0**lowest, -table["low"])))
    peak = np.max([table["most"], -table["least"], 2.0**lowest], axis=0)
    axes.barh(rows, highest - lowest, 0.75, lowest, color="0.85", label="the format")
    axes.barh(rows, np.log2(peak) - lowest, 0.4, lowest, label="values seen")
    if (overflowed := table["saturations"] + table["wraps"] > 0).any():
        axes.plot(highest[overflowed], rows[overflowed], ">", color="C3", label="some overflowed")
    axes.set_yticks(rows, [literal(f"{name}  {format}") for name, format in table["format"].items()])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(lowest.min() - 0.5, highest.max() + 0.5), xlabel="magnitude")
    whole_ticks(axes.xaxis)
    axes.xaxis.set_major_formatter(lambda power, _: f"$2^{{{power:g}}}$")
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper right", ncols=3, fontsize="small", frameon=False)
    return figure

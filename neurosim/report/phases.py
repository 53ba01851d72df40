"""The phase diagram of a sweep over two parameters."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosim.errors import InputError, unknown
from neurosim.files.reading import PathLike
from neurosim.lab.sweeps.summary import summarize
from neurosim.report.figure import literal, new_figure, save_figure

_MOST_TICKS = 7
_MARKERS = "osD^v<>"


def plot_phases(
    table: pd.DataFrame,
    x: str,
    y: str,
    value: str,
    path: PathLike | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    cuts: Any = None,
) -> Figure:
    """A map of the mean of `value` over `x` and `y`, beside cuts through it with 95% error bars.

    `table` is what `sweep` returned, and `value` a column of its summary. `cuts` lists values of `y`, by
    default up to five. `labels` gives columns longer names.
    """
    summary = summarize(table)
    results = [name for name in summary.columns if f"{name}_low" in summary]
    keys = list(summary.columns[: list(summary.columns).index("trials")])
    for name, known in ((x, keys), (y, keys), (value, results)):
        if name not in known:
            raise unknown("parameter" if known is keys else "result", name, known)
    points = summary.assign(**{name: summary[name].map(_plain) for name in (x, y)})
    if x == y or points.duplicated([x, y]).any():
        raise InputError("the table must vary in x and y alone; select the rows for one value of the rest")
    means, lows, highs = (_grid(points, x, y, value + end) for end in ("", "_low", "_high"))
    names = {name: (labels or {}).get(name, literal(name)) for name in (x, y, value)}

    figure = new_figure(8, 3.3)
    plane, section = figure.subplots(1, 2, gridspec_kw={"wspace": 0.06})
    _draw_map(plane, means)
    spread = np.unique(np.linspace(0, len(means) - 1, 5).round().astype(int))
    cuts = list(means.index[spread] if cuts is None else map(_plain, cuts))
    if absent := [cut for cut in cuts if cut not in means.index]:
        raise unknown(f"value of {y}", absent[0], map(str, means.index))
    _draw_cuts(section, means.loc[cuts], lows.loc[cuts], highs.loc[cuts])
    section.legend(title=names[y], frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0.4)
    for axes, title, vertical in ((plane, f"(a) {names[value]}", y), (section, "(b) cuts, with 95% intervals", value)):
        axes.set(xlabel=names[x], ylabel=names[vertical])
        axes.set_title(title, loc="left", fontsize="medium")
    if failed := int(summary["failed"].sum()):
        figure.suptitle(f"{failed:,} failed trials are left out", fontsize="medium")
    return save_figure(figure, path)


def _draw_map(axes: Axes, means: pd.DataFrame) -> None:
    colours = colormaps["viridis"].with_extremes(bad="0.85")  # grey where no trial had a value
    image = axes.imshow(means, colours, origin="lower", aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, pad=0.02)
    for axis, ticks in ((axes.xaxis, means.columns), (axes.yaxis, means.index)):
        step = _tick_step(ticks)
        axis.set_ticks(range(0, len(ticks), step), [_text(tick) for tick in ticks[::step]])


def _draw_cuts(axes: Axes, means: pd.DataFrame, lows: pd.DataFrame, highs: pd.DataFrame) -> None:
    """Each cut is nudged sideways, so that equal means do not hide each other's bars."""
    places = means.columns.to_numpy()
    if places.dtype.kind not in "iuf":
        axes.set_xticks(places := np.arange(len(places)), list(map(_text, means.columns)))
    nudge = min(np.ptp(places) / 150, np.diff(places).min(initial=np.ptp(places)) / len(means) / 2) or 0.01
    errors = np.abs([means - lows, highs - means])
    for number, (cut, mean) in enumerate(means.iterrows()):
        shifted, marker = places + nudge * (number - (len(means) - 1) / 2), _MARKERS[number % len(_MARKERS)]
        axes.errorbar(shifted, mean, errors[:, number], marker=marker, ms=3, lw=1, elinewidth=0.6, label=_text(cut))
    axes.spines[["top", "right"]].set_visible(False)


def _grid(points: pd.DataFrame, x: str, y: str, column: str) -> pd.DataFrame:
    """Numbers are put in order, and other values stay in that of the sweep."""
    axes = [pd.Index(points[name].unique()) for name in (y, x)]
    rows, columns = (axis.sort_values() if axis.dtype.kind in "iuf" else axis for axis in axes)
    return points.pivot(index=y, columns=x, values=column).reindex(index=rows, columns=columns).astype(float)


def _tick_step(values: "pd.Index[Any]") -> int:
    """Every name has a tick. Numbers are thinned, if possible so that both ends keep theirs."""
    least = -(-len(values) // _MOST_TICKS) if values.dtype.kind in "iuf" else 1
    return next((step for step in range(least, 2 * least) if (len(values) - 1) % step == 0), least)


def _plain(value: Any) -> Any:
    return value if isinstance(value, Real) else str(value)


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return literal(value)
    top, bottom = value.as_integer_ratio() if np.isfinite(value) else (0, 0)
    return f"1/{bottom}" if top == 1 and 32 <= bottom <= 1024 else f"{value:.4g}"

"""The precision report: one HTML file that needs no other, and runs no script."""

import base64
import io
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from neurosim.files.atomic_write import replacing
from neurosim.files.reading import PathLike
from neurosim.lab.precision.bits import memory_bits, weight_bits
from neurosim.lab.precision.curves import Curves, precision_curves
from neurosim.lab.precision.findings import RESOURCES, compared_designs, interval_text, search_of
from neurosim.lab.precision.profile import profile
from neurosim.lab.precision.quality import checked_data
from neurosim.lab.precision.scorecard import Interval
from neurosim.lab.sweeps.provenance import versions
from neurosim.models.base import Model
from neurosim.report.precision_plots import plot_curves, plot_ranges, signals_with_ranges

_ROUNDING_MODES = ("half-even", "floor", "zero", "stochastic")  # the others differ from the first only in their ties
_MOST_NAMES = 40


class BuildFigures(Protocol):
    """What `build` returns. Its class is in the hardware package, which this one may not import."""

    def as_dict(self) -> dict[str, Any]: ...


def write_report(
    model: Model,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    path: PathLike,
    original: Model | None = None,
    curves: Iterable[Curves] | None = None,
    hardware: BuildFigures | Mapping[str, object] | None = None,
    title: str | None = None,
) -> None:
    """Write an HTML page on a fixed-point model: its formats, ranges, counters, memory, curves and any search.

    The page loads nothing and runs no script.

    Parameters
    ----------
    model : Model
        A fitted model in fixed point, such as one from `precision` or `narrow`.
    X : array-like of shape (samples, features)
        Typical samples.
    y : array-like, optional
        The targets. Without them, the model's own answers count as right.
    path : path
        The file to write.
    original : Model, optional
        The model that this one was narrowed from: the baseline of the profile, and the subject of the curves.
    curves : iterable of Curves, optional
        The curves to show. By default there is one by signal, and one of the weights by rounding mode.
    hardware : build report or mapping, optional
        What `build` returned for this model, to show its LUTs, RAMs and Fmax.
    title : str, optional
        By default, the name of the model's class.
    """
    data = checked_data(model, X, y)
    samples = data[0]
    model_profile = profile(model, samples, baseline=original)
    ranges = None
    if len(signals_with_ranges(model_profile)):
        ranges = _data_uri(plot_ranges(model_profile))
    if curves is None:
        unnarrowed = model if original is None else original
        curves = [precision_curves(unnarrowed, *data), rounding_curves(unnarrowed, *data)]
    if hardware is not None and not isinstance(hardware, Mapping):
        hardware = hardware.as_dict()
    bits = memory_bits(model)
    search = search_of(model)
    page = _render(
        title=title or type(model).__name__,
        kind=type(model).__name__,
        sizes=_layer_sizes(model),
        nodes=getattr(model, "nodes_", []),
        samples=len(samples),
        search=search,
        designs=compared_designs(search) if search else {},
        resources=RESOURCES,
        signals=model_profile.table.reset_index().to_dict("records"),
        formats=model.formats_,
        verdict=model_profile.verdict,
        ranges=ranges,
        bits=bits,
        weight_bits=weight_bits(bits),
        curves=[(each, _data_uri(plot_curves(each)), _curve_table(each)) for each in curves],
        hardware=hardware,
        names={"Features": _feature_names(model), "Classes": list(getattr(model, "classes_", []))},
        most_names=_MOST_NAMES,
        versions=versions(),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def rounding_curves(model: Model, X: ArrayLike, y: ArrayLike | None = None, **options: Any) -> Curves:
    """Curves of the weights under each rounding mode. `options` are those of `precision_curves`."""
    return precision_curves(model, X, y, signals="weights", rounding=_ROUNDING_MODES, **options)


def _render(**values: object) -> str:
    templates = Environment(
        loader=PackageLoader("neurosim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = _format_number
    templates.filters["interval"] = _format_interval
    return templates.get_template("precision.html.jinja").render(values)


def _format_number(value: float, style: str = ".4g") -> str:
    return "" if pd.isna(value) else format(value, style)


def _format_interval(interval: Interval | None, style: str = ".4f") -> str:
    """A search that release 0.1.0 saved has no intervals."""
    return "" if interval is None else interval_text(interval, style)


def _layer_sizes(model: Model) -> tuple[int, ...]:
    layers = getattr(model, "chain_", None) or getattr(model, "graph_", None)
    return (model.n_features_in_,) if layers is None else tuple(layers.sizes)


def _feature_names(model: Model) -> list[str]:
    layout = getattr(model, "layout_", {})
    return list(layout.get("names", getattr(model, "feature_names_in_", [])))


def _curve_table(curves: Curves) -> dict[str, Any]:
    lines = curves.table.groupby(["signal", "rounding"], sort=False)
    return {
        "bits": curves.table["bits"].unique().tolist(),
        "seeds": curves.trials["seed"].nunique(),
        "lines": [(names, line.to_dict("records")) for names, line in lines],
    }


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()

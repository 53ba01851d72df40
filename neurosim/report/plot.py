"""`plot`: one picture for each kind of result."""

from inspect import signature
from pkgutil import resolve_name
from typing import Any

from matplotlib.figure import Figure

from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.network.plain import require_keys
from neurosim.report.figure import save_figure

# By the name of the class, so that drawing one kind of thing does not import all the others.
_PICTURES = {
    "Run": "raster:plot_run",
    "Landscape": "landscapes:plot_landscape",
    "SampledLandscape": "landscapes:plot_shares",
    "Curve": "traces:plot_curve",
    "Hopfield": "memories:plot_memory",
    "BAM": "memories:plot_memory",
    "ART1": "memories:plot_templates",
    "HammingNetwork": "memories:plot_templates",
    "LinearAssociator": "memories:plot_associator",
    "Recall": "memories:plot_recall",
    "Descent": "memories:plot_descent",
    "Search": "memories:plot_search",
    "FeedForward": "learners:plot_feed_forward",
    "Competitive": "learners:plot_map",
    "Annealing": "annealing:plot_annealing",
    "Minimum": "annealing:plot_minimum",
    "Tour": "annealing:plot_tour",
    "Boltzmann": "annealing:plot_boltzmann",
    "Curves": "precision_plots:plot_curves",
    "Profile": "precision_plots:plot_ranges",
}


def plot(thing: Any, path: PathLike | None = None, **options: Any) -> Figure:
    """Draw a run, a fitted model or a result, and save it if there is a `path`."""
    for kind in type(thing).__mro__:
        if kind.__module__.startswith("neurosim") and kind.__name__ in _PICTURES:
            draw = resolve_name(f"neurosim.report.{_PICTURES[kind.__name__]}")
            require_keys(options, (), list(signature(draw).parameters)[1:])
            if hasattr(thing, "fit"):
                from sklearn.utils.validation import check_is_fitted

                check_is_fitted(thing)
            return save_figure(draw(thing, **options), path)
    raise InputError(f"there is no picture of a {type(thing).__name__}; give a run, a fitted model or a result")

"""Figures that need no display, and that show themselves in a notebook."""

import io
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from neurosim.errors import at, unknown
from neurosim.files.reading import PathLike
from neurosim.files.whole import replacing

_DPI = 150
_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "eps", "tif", "tiff", "webp")
# Journals refuse Type 3 fonts. With no date and no random names, a figure has the same bytes each time.
_FOR_PAPERS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "neurosim"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(width: float = 7, height: float = 4, **options: Any) -> Figure:
    """A figure of this size in inches. It does not touch pyplot's global state."""
    figure = _Figure(figsize=(width, height), **{"layout": "constrained", **options})
    FigureCanvasAgg(figure)
    return figure


def picture_format(path: PathLike) -> str:
    """The format that a file's suffix asks for."""
    format = Path(path).suffix.lower().removeprefix(".") or "png"
    if format not in _FORMATS:
        with at(path):
            raise unknown("picture format", format, _FORMATS)
    return format


def save_figure(figure: Figure, path: PathLike) -> None:
    format = picture_format(path)
    with replacing(path) as draft, rc_context(_FOR_PAPERS):
        figure.savefig(draft, format=format, dpi=_DPI, metadata=_UNDATED.get(format))


def literal(text: object) -> str:
    """A user's text for a label, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")

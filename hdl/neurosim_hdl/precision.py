"""The public `precision`. The search is in `neurosim.lab.precision`, which knows no boards; this joins the two."""

import warnings

from numpy.typing import ArrayLike

from neurosim.arrays import number
from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.lab.precision.findings import describe_miss
from neurosim.lab.precision.search import DEFAULT_MAX_DROP, FormatSearch, PrecisionWarning
from neurosim.models.base import Model


def precision(
    model: Model,
    X: ArrayLike,
    y: ArrayLike | None = None,
    max_drop: float | None = None,
    *,
    board: PathLike | None = None,
    tune: bool = True,
    rounding: str = "half-even",
    holdout: float = 0.3,
    seed: int = 0,
) -> Model:
    """Search for the formats with the fewest memory bits that keep a model's quality, or the best that fit a board.

    Memory bits are those of the weights, biases and tables, and of a register for each input and activation. The
    search is local. It starts from the best uniform width, and proves no optimum.

    Parameters
    ----------
    model : Model
        A fitted or imported model. It is left as it is.
    X : array-like of shape (samples, features)
        At least 20 typical samples. More samples buy fewer bits. A spiking model takes samples × steps × inputs.
    y : array-like, optional
        The targets. Without them, the model's own answers count as right.
    max_drop : float, optional
        The quality that may be lost, with about 95% confidence. The default is 0.005, half a point of accuracy.
        With a `board` there is no default, and a `max_drop` only checks the result.
    board : str or path, optional
        A board's name or its TOML file, as for `export`. The result is then the most accurate design that fits it,
        and the smallest of those whose scores the samples cannot tell apart.
    tune : bool, default True
        Whether to fine-tune a feed-forward model's weights in each design that is tried.
    rounding : str, default "half-even"
        The rounding mode of every signal. In a spiking model it is that of the weights and biases.
    holdout : float, default 0.3
        The share of the samples that the search never sees, on which the result is scored.
    seed : int, default 0
        Seeds the choice of those samples, a memory's noisy probes, and stochastic rounding.

    Returns
    -------
    Model
        A narrowed copy. Its dictionary ``precision_`` has the ``formats``; the ``measure`` of quality, with the
        ``original_score``, the ``score`` and the ``drop``, and their 95% intervals ``original_interval``, ``interval``
        and ``drop_interval``; whether ``max_drop`` was ``met``; the ``weight_bits`` and ``memory_bits``; the same
        figures for the ``best_uniform`` width and for ``uniform_16``; and what ``one_bit_fewer`` would save and
        lose, by signal. With a ``board``, it also has the ``options`` that `export` will give the core, its
        estimated ``usage`` of the chip, and the chip's ``capacity``.

    Raises
    ------
    InputError
        If the model has no core for the `board`, or if no formats make it fit.

    Warns
    -----
    PrecisionWarning
        If the loss on the held-out samples is past `max_drop`.

    Examples
    --------
    >>> import neurosim as ns
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> chosen = ns.precision(ns.Perceptron().fit(X, y), X, y, max_drop=0.03)
    >>> chosen.precision_["met"]
    True
    >>> chosen.precision_["weight_bits"] < chosen.precision_["uniform_16"]["weight_bits"] / 2
    True
    """
    if max_drop is not None and not 0 <= number(max_drop, "max_drop") < 0.5:
        raise InputError(f"max_drop is {max_drop}; give a share below 0.5, such as 0.005 for half a point")
    search = FormatSearch(model, X, y, tune, rounding, holdout, seed)
    if board is None:
        max_drop = DEFAULT_MAX_DROP if max_drop is None else max_drop
        chosen = search.smallest(max_drop)
        chosen.precision_["board"] = None
    else:
        from neurosim_hdl.fpga.budget import BoardBudget  # Amaranth is slow to import

        budget = BoardBudget(board)
        chosen = search.most_accurate_on(budget)
        chosen.precision_ |= budget.figures(chosen)
    found = chosen.precision_
    found["max_drop"] = max_drop
    found["met"] = max_drop is None or bool(found["drop"] <= max_drop + 1e-12)
    if not found["met"]:
        warnings.warn(describe_miss(found), PrecisionWarning, stacklevel=2)
    return chosen

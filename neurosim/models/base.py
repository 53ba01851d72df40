"""What every estimator shares: its engine, its seed, its summary, and the checks on its data."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from numbers import Integral
from operator import add
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosim.arrays import Array, first_place
from neurosim.engines.engine import is_simpy
from neurosim.errors import InputError, NeurosimError, at
from neurosim.fixed.counters import Counts, describe
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed

_PRINTED_ARRAY = re.compile(r":?\n(array=)?\[.*\]\.?\n", re.DOTALL)


@dataclass(eq=False, repr=False, kw_only=True)
class Model(BaseEstimator, ABC):
    """The base of the estimators. Each is a dataclass, whose fields are its parameters.

    Parameters
    ----------
    engine : {"compiled", "simpy"}, default="compiled"
        What computes the model. Both give the same bits.
    random_state : int, RandomState, Generator or None, default=0
        The seed of every draw. None takes a fresh one.

    Attributes
    ----------
    formats_ : dict of Fixed
        The format of each signal; empty in a float baseline.
    counters_ : dict of Counts
        Each signal's saturations, wraps, and updates that rounded to zero.
    seed_ : int
        The seed that was used.
    n_features_in_ : int
        The number of features.
    """

    engine: str = "compiled"
    random_state: int | np.random.RandomState | np.random.Generator | None = 0

    formats_: dict[str, Fixed] = field(init=False)
    counters_: dict[str, Counts] = field(init=False)
    seed_: int = field(init=False)
    n_features_in_: int = field(init=False)

    def summary(self) -> str:
        """Describe the fitted model in a few lines: what was learned, each signal's format, and what was lost to it."""
        check_is_fitted(self)
        return "\n".join([self._heading(), *describe(self.formats_, self.counters_)])

    @abstractmethod
    def _heading(self) -> str:
        """What the summary starts with."""

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _on_simpy(self) -> bool:
        return is_simpy(self.engine)

    def _new_seed(self) -> int:
        """The seed that `random_state` stands for. Call it once a fit, and keep the result as `seed_`."""
        if self.random_state is None:
            return secrets.randbits(63)
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            return int.from_bytes(self.random_state.bytes(8), "little") >> 1
        with at("random_state"):
            seed_key(self.random_state)
        return int(self.random_state)

    def _count_losses(self, signal: str, overflows: int, lost: int = 0) -> None:
        """Add to a signal's counters."""
        if (overflows or lost) and signal in self.formats_:
            more = Counts.of(self.formats_[signal], overflows, lost)
            total = Counts(*map(add, self.counters_[signal], more))
            self.counters_ = self.counters_ | {signal: total}

    def _forget(self, *attributes: str) -> None:
        for attribute in attributes:
            self.__dict__.pop(attribute, None)

    @contextmanager
    def _all_or_nothing(self, failure: type[BaseException] = BaseException) -> Iterator[None]:
        """Restore the model's attributes after such a `failure`. Changes inside an attribute are not undone."""
        before = dict(vars(self))
        try:
            yield
        except failure:
            self.__dict__ = before
            raise

    def _samples(self, X: Any, *, reset: bool = False, **checks: Any) -> Array:
        """`X` as a finite matrix. `reset` is for a new fit; without it the model must be fitted."""
        self._check_ready(reset)
        with one_line_errors():
            matrix = validate_data(self, X, reset=reset, ensure_all_finite=False, **checks)
        return finite(matrix, "X")

    def _examples(self, X: Any, y: Any, *, reset: bool = False, **checks: Any) -> tuple[Array, Array]:
        """The same for `X` with its targets `y`."""
        self._check_ready(reset)
        checks["skip_check_array"] = _are_plain_examples(X, y)  # those checks are a tenth of a perceptron's fit
        with one_line_errors():
            matrix, targets = validate_data(self, X, y, reset=reset, ensure_all_finite=False, **checks)
        return finite(matrix, "X"), targets

    def _check_ready(self, new_fit: bool) -> None:
        if not new_fit:
            check_is_fitted(self)
            return
        switches = [each.name for each in fields(self) if each.init and isinstance(each.default, bool)]
        for name in switches:
            value = getattr(self, name)
            if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):  # any text would count as true
                raise InputError(f"{name} is {value!r}; give true or false")


def _are_plain_examples(X: Any, y: Any) -> bool:
    """True for a filled NumPy matrix of numbers, with an integer label for each row."""
    if type(X) is not np.ndarray or type(y) is not np.ndarray:
        return False
    has_shapes = X.ndim == 2 and X.size > 0 and y.shape == X.shape[:1]
    return has_shapes and X.dtype.kind in "iuf" and y.dtype.kind in "iu"


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn the complaints of scikit-learn's validation into `InputError`s of one line."""
    try:
        yield
    except (NeurosimError, NotFittedError):
        raise
    except ValueError as error:
        text = _PRINTED_ARRAY.sub(". ", str(error))
        if "inhomogeneous shape" in text:
            text = "the rows have different lengths; make them all the same"
        raise InputError(" ".join(text.split())) from None


def finite(values: Any, what: str) -> Array:
    """`values` as a dense array of numbers, refused if one of them is NaN or infinite."""
    array: Array = values.toarray() if hasattr(values, "toarray") else values
    if array.dtype.kind == "O":
        with at(what), one_line_errors():
            array = array.astype(np.float64)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        place = first_place(~np.isfinite(array))
        found = "NaN" if np.isnan(array[place]) else array[place]
        raise InputError(f"{what}{list(place)} is {found}; give a finite number")
    return array

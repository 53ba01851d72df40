"""The bidirectional associative memory (Kosko, 1987 and 1988)."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted

from neurosim import limits
from neurosim.arrays import Array, number
from neurosim.errors import InputError, at
from neurosim.fixed.counters import describe
from neurosim.fixed.rounding import Mode
from neurosim.models.base import finite, one_line_errors
from neurosim.models.binary import AUTO, Bits, one_row, read_bits, signs
from neurosim.models.labels import checked_labels
from neurosim.models.memories.bam_forms import Layer, adapted, competing_layers, joined, prototypes
from neurosim.models.memories.label_codes import code_words, encode
from neurosim.models.memories.memory import Memory
from neurosim.models.memories.recall import Descent, Recall
from neurosim.models.memories.settle import fields_of, settle_in_layers
from neurosim.models.memories.storage import correlations
from neurosim.models.memories.weight_formats import Stored, net_format, store
from neurosim.network.network import Network
from neurosim.network.neurons import Threshold


class Form(Mode):
    DISCRETE = "discrete"
    CONTINUOUS = "continuous"
    ADAPTIVE = "adaptive"
    COMPETITIVE = "competitive"


@dataclass(eq=False, repr=False)
class BAM(Memory):
    """A hetero-associative memory: `fit` stores pairs, and either half of a pair recalls the other.

    `y` is a row of bits for each row of `X`, or one label for each, which is given a code word.

    form: "discrete"; "continuous", with `gain` and `tau`; "adaptive", whose weights learn at `rate` and
        forget old pairs; or "competitive", whose y PEs inhibit each other until one is left.
    format: of the weights, which are scaled to fit it.
    """

    form: str = "discrete"
    _: KW_ONLY
    format: Any = None
    max_sweeps: int = 1000
    gain: float = 8.0
    tau: float = 2.0
    rate: float = 0.03125
    binarize: Any = "auto"
    engine: str = "compiled"
    random_state: Any = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Store the pairs. `stable_` says which of them are fixed points."""
        with self._all_or_nothing():
            patterns = self._bits(X, reset=True).high.copy()
            self.seed_, self.history_ = self._new_seed(), {"patterns": [], "stable": []}
            return self._store(patterns, self._targets(y, len(patterns)))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store more pairs. Without `y`, the adaptive form learns each row with what that row recalls."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        patterns = self.bits(X).high
        targets = self._targets(self.recall(patterns) if y is None and self._adapts else y, len(patterns))
        self._y_signs(targets, known=False)
        if targets.ndim == 2:
            targets = self._y_coding().like(targets > 0)
        with self._all_or_nothing():
            return self._store(np.vstack([self.patterns_, patterns]), np.concatenate([self.targets_, targets]))

    def settle(self, X: Any = None, y: Any = None) -> tuple[Recall, Recall]:
        """The layers x and y, after recall from one of them. The other starts low, and fires first."""
        probes, backward = self._probes(X, y)
        size = probes.high.shape[1]
        if self._on_simpy() or self.competitive_ or Form(self.form) is Form.CONTINUOUS:
            levels, outcomes = self._settle_networks(self._builder(backward), "xy"[backward], probes.signs)
        else:
            levels, outcomes = self._run_kernel(probes.signs, backward)
        coding = Bits(self.patterns_, self.low_, np.dtype(np.int64)) if backward else self._y_coding()
        given = Recall(probes, levels[:, :size], outcomes, probes)
        other = Recall(probes, levels[:, size:], outcomes, coding)
        return (other, given) if backward else (given, other)

    def recall(self, X: Any) -> Array:
        """The y of each row of `X`: bits or a label, as it was stored."""
        (recall := self.settle(X)[1]).warn_if_unsettled()
        return self.answers(recall.high)

    def recall_backward(self, y: Any) -> Array:
        """The x of each row or label of `y`."""
        (recall := self.settle(y=y)[0]).warn_if_unsettled()
        return recall.outputs

    def predict(self, X: Any) -> Array:
        return self.recall(X)

    def answers(self, high: Array) -> Array:
        """Booleans of the y layer, as `recall` writes them. A label is that of the nearest code word."""
        if self.targets_.ndim == 2:
            return self._y_coding().like(high)
        classes = np.unique(self.targets_)
        words = code_words(len(classes), self.competitive_)
        return np.asarray(classes[correlations(signs(high).T, words.T).argmax(axis=1)])

    def score(self, X: Any, y: Any) -> float:
        """The part of the rows whose y is recalled exactly."""
        recalled = self.recall(X)
        self._y_signs(targets := self._targets(y, len(recalled)), known=False)
        right = recalled == targets if targets.ndim == 1 else ((recalled > 0) == (targets > 0)).all(axis=1)
        return float(right.mean())

    def energy(self, X: Any, y: Any) -> Array:
        """`-x @ W @ y` for each pair, taken as -1/+1."""
        left = self.bits(X).signs
        return self._energy(left, self._y_signs(self._targets(y, len(left))))

    def network(self, x: Any = None, y: Any = None) -> Network:
        """The populations `x` and `y`, starting from one row of either, or from one label."""
        if y is not None:
            y = np.ravel(y) if np.size(y) == 1 and self.targets_.ndim == 1 else one_row(y, "y")
        probes, backward = self._probes(None if x is None else one_row(x, "x"), y)
        return self._builder(backward)(probes.signs[0])

    def trace(self, x: Any = None, y: Any = None) -> Descent:
        """One recall, with its energy along the way."""
        return self._descent(self.network(x, y))

    def summary(self) -> str:
        check_is_fitted(self)
        heading = (
            f"BAM of {self.n_features_in_:,} and {self.raw_weights_.shape[1]:,} PEs, {Form(self.form)}: "
            f"{self.stable_.sum():,} of {len(self.stable_):,} pairs are stable"
        )
        return "\n".join([heading, *describe(self.formats_, self.counters_)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _adapts(self) -> bool:
        return Form(self.form) is Form.ADAPTIVE

    def _targets(self, y: Any, rows: int | None) -> Array:
        """Labels, or bits as the user wrote them."""
        if y is None:
            raise InputError("BAM requires y to be passed, but the target y is None; give bits or labels")
        with at("y"), one_line_errors():
            targets = check_array(y, accept_sparse=True, dtype=None, ensure_2d=False, ensure_all_finite=False)
        if rows not in (None, targets.shape[0]):
            raise InputError(f"X has {rows:,} rows and y has {targets.shape[0]:,}; give one y for each")
        if targets.ndim == 1:
            return np.array(checked_labels(finite(targets, "y") if targets.dtype.kind == "f" else targets))
        threshold = None if self.binarize in (None, AUTO) else number(self.binarize, "binarize")
        bits = read_bits(
            finite(targets if targets.dtype.kind in "biuf" else targets.astype(object), "y"), threshold, "y"
        )
        return bits.like(bits.high)

    def _y_coding(self) -> Bits:
        return read_bits(self.targets_ if self.targets_.ndim == 2 else self._y_signs(self.targets_), None, "y")

    def _y_signs(self, targets: Array, known: bool = True) -> Array:
        """`targets` as the y layer's -1/+1. Unless they must be `known`, only their shape is checked."""
        if targets.shape[1:] != self.targets_.shape[1:]:
            wanted = "labels" if self.targets_.ndim == 1 else f"rows of {self.targets_.shape[1]} bits"
            raise InputError(f"y has shape {targets.shape}; give {wanted}, as when it was fitted")
        if targets.ndim == 2:
            return signs(np.greater(targets, 0, order="C"))
        return encode(targets, np.unique(self.targets_ if known else targets), self.competitive_)

    def _probes(self, X: Any, y: Any) -> tuple[Bits, bool]:
        check_is_fitted(self)
        if (X is None) == (y is None):
            raise InputError("recall starts from one layer; give either x or y")
        if y is None:
            return self.bits(X), False
        states = self._y_signs(targets := self._targets(y, None))
        return read_bits(targets if targets.ndim == 2 else states, None, "y"), True

    def _store(self, patterns: Array, targets: Array) -> Self:
        self.patterns_, self.targets_ = patterns, targets
        self.competitive_ = Form(self.form) is Form.COMPETITIVE  # it decides the code words, so the weights
        left, right = signs(patterns), self._y_signs(targets)
        limits.SYNAPSES.check(2 * left.shape[1] * right.shape[1])
        stored = self._weights(left, right)
        self.raw_weights_, self.scale_, self.counters_ = stored.raw, stored.scale, {"weights": stored.counts}
        self.formats_ = {"weights": stored.format, "net": net_format(stored, 0, 1)}
        weights = stored.raw.astype(np.float64)
        if self.competitive_:
            self.stable_ = np.equal((left @ weights).argmax(axis=1), right.argmax(axis=1))
        else:
            margins = np.hstack([left @ weights * right, right @ weights.T * left])
            self.stable_ = margins.min(axis=1) >= 0
        self._record_history()
        self._on_simpy(), self._sweeps(), self._analogue(1.0)  # refused now, not at recall
        if Form(self.form) in (Form.DISCRETE, Form.CONTINUOUS) and not self.stable_.all():
            warnings.warn(
                f"only {self.stable_.sum():,} of {len(left):,} pairs are stable; store fewer, or use "
                "ns.HammingNetwork, which holds any number",
                stacklevel=3,
            )
        return self

    def _weights(self, left: Array, right: Array) -> Stored:
        if self._adapts:
            return adapted(left, right, self.rate, self.format, self.seed_, self.engine)
        exact = prototypes(left, right) if self.competitive_ else correlations(left, right)
        return store(exact, self.format, self.seed_, symmetric=False)

    def _run_kernel(self, given: Array, backward: bool) -> tuple[Array, Array]:
        matrices = [self.raw_weights_, np.ascontiguousarray(self.raw_weights_.T)][:: -1 if backward else 1]
        states = np.pad(given, ((0, 0), (0, len(matrices[1]))), constant_values=-1)
        stored, sweeps = self._y_signs(self.targets_) > 0 if backward else self.patterns_, self._sweeps()

        def settle(batch: Array, outcomes: Array) -> None:
            forward, back = (fields_of(matrix, self.formats_["net"]) for matrix in matrices)
            settle_in_layers(forward, back, sweeps, batch, outcomes)

        return states, self._settle_in_kernel(states, stored, settle)

    def _builder(self, backward: bool) -> Callable[[Array], Network]:
        weights, format = self.weights_, self.formats_["weights"]
        layers = [Layer(Threshold(0, (-1, 1), "hold"))] * 2
        if self.competitive_:
            layers = competing_layers(self.tau, self.formats_["net"].max or 1, weights.shape[1])
        elif Form(self.form) is Form.CONTINUOUS:
            depth = -self._energy(signs(self.patterns_), self._y_signs(self.targets_)).min()
            signals = [max(depth / size, float(format.step)) for size in weights.shape]
            layers = [Layer(self._analogue(signal), (-signal, signal)) for signal in signals]
        return lambda probe: joined(layers, weights, format, probe, backward)

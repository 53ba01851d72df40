"""The Boltzmann machine."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from neurosim import limits
from neurosim.arrays import Array, number, numbers, per_pe, whole_number
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed
from neurosim.models.annealing.completion import Completion
from neurosim.models.annealing.energy import BINARY, SPIN, Energy, symmetric_weights
from neurosim.models.annealing.machine import IsingMachine
from neurosim.models.annealing.replicas import Annealing, anneal, checked_sweeps, last_states, random_states
from neurosim.models.annealing.schedules import barriers_of, cooling, temperatures_for
from neurosim.models.annealing.two_phase import ParameterLayout, TwoPhaseLearner
from neurosim.models.binary import BinaryModel, Bits
from neurosim.network.connections import stored, with_values
from neurosim.network.network import Network

_LEARNING_FORMAT = Fixed("s24/16")
_DEFAULT_UPDATES = 500
_FEWEST_EPOCHS = 10
_LARGEST_DEFAULT_RATE = 0.05
_SAMPLING_SWEEPS = 200
_ANNEALING_SWEEPS = 1000


@dataclass(eq=False, repr=False)
class Boltzmann(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BinaryModel):
    """Stochastic PEs with symmetric weights, which learn a distribution, sample it and complete its patterns.

    Parameters
    ----------
    hidden : int, default 16
        The number of hidden PEs. They come after the visible ones in `weights_` and `bias_`.
    connections : {"full", "restricted"} or array_like of bool, default "full"
        "restricted" joins only visible PEs to hidden ones. A matrix is true where PEs are joined.
    rate : float, optional
        The learning rate. By default 1 / PEs, and at most 0.05.
    noise : float, default 0
        The chance that learning sees a bit flipped. It keeps weights finite when the patterns are few.
    epochs : int, optional
        The passes that `fit` makes. By default enough for 500 updates, and at least 10.
    batch_size : int, default 32
        The rows in each update.
    sweeps : int, default 20
        The sweeps of each phase of learning.
    recall_sweeps : int, default 100
        The sweeps of `recall` and `transform`.
    format : Fixed or str, optional
        The format of the weights and biases; "float" leaves them unrounded. By default `fit` uses s24/16.
    binarize : float, "auto" or None, default "auto"
        The threshold above which data that is not binary counts as high. "auto" lets `fit` choose and announce
        one, and None refuses such data.
    engine : {"compiled", "simpy"}, default "compiled"
        With "simpy" both phases run on PEs, with the same bits; their agreements are counted outside them.
    random_state : int, Generator, RandomState or None, default 0
        The seed; None draws a fresh one.
    n_jobs : int, optional
        Threads for sampling and recall; -1 is every core. Results do not depend on it.

    Attributes
    ----------
    weights_ : ndarray or sparse array of shape (PEs, PEs)
        The weights. Learned ones are for levels of ±1, however the data is written.
    bias_ : ndarray of shape (PEs,)
        The biases.
    levels_ : tuple of int
        The two outputs of a PE.
    n_iter_, updates_ : int
        The passes and the updates made so far.
    history_ : dict
        Under "difference", the mean difference between the two phases in each pass.
    formats_, counters_ : dict
        The format of the weights, and what was lost to it.
    seed_ : int
        The seed that was used.

    Examples
    --------
    >>> import neurosim as ns
    >>> model = ns.Boltzmann(hidden=2, noise=0.05, epochs=100).fit([[1, 1, 0, 0], [0, 0, 1, 1]])
    >>> model.recall([[1, 0, 0, 0]], known=[0]).tolist()
    [[1, 1, 0, 0]]
    """

    hidden: int = 16
    _: KW_ONLY
    connections: str | ArrayLike = "full"
    rate: float | None = None
    noise: float = 0.0
    epochs: int | None = None
    batch_size: int = 32
    sweeps: int = 20
    recall_sweeps: int = 100
    format: str | Fixed | None = None

    @classmethod
    def from_weights(
        cls,
        weights: ArrayLike | sparse.sparray,
        bias: ArrayLike = 0,
        levels: tuple[int, int] = (0, 1),
        *,
        hidden: int = 0,
        **parameters: Any,
    ) -> Self:
        """Make a machine with the energy `-o·weights·o / 2 - bias·o`.

        Parameters
        ----------
        weights : array_like or sparse array of shape (PEs, PEs)
            A symmetric matrix with a zero diagonal.
        bias : float or array_like, default 0
            One value, or one for each PE.
        levels : {(0, 1), (-1, 1)}, default (0, 1)
            The two outputs of a PE.
        hidden : int, default 0
            How many of the last PEs are hidden.
        **parameters : dict
            Other parameters of the class. Without a `format` the weights are kept as they are.

        Returns
        -------
        Boltzmann
            A machine that is ready for use.
        """
        model = cls(hidden, **parameters)
        matrix = symmetric_weights(weights)
        size = matrix.shape[0]
        given_levels = numbers(levels, "levels").tolist()
        if given_levels not in ([BINARY, 1], [SPIN, 1]):
            raise InputError(f"levels is {given_levels}; give (0, 1) or (-1, 1)")
        low = int(given_levels[0])
        format = model._weight_format(default=None)
        visible = size - whole_number(hidden, "hidden", 0)
        if visible < 1:
            raise InputError(f"hidden is {hidden}, of {size} PEs; leave at least one visible")
        biases = per_pe(numbers(bias, "bias"), size, "bias").astype(float)
        if format is not None:
            matrix = _quantize_symmetric(matrix, format)
            format.require(biases, "bias")
            biases = format.quantize(biases)
        model.n_features_in_ = visible
        model.threshold_ = None
        model.low_ = low
        model._reset(matrix, biases, low, format)
        return model

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the distribution of the rows, starting from zero weights.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.
        y : None, optional
            Ignored.

        Returns
        -------
        Boltzmann
            This model.
        """
        with self._all_or_nothing():
            high = self._start_fit(X)
            if self.epochs is None:
                epochs = max(math.ceil(_DEFAULT_UPDATES / self._batch_count(high)), _FEWEST_EPOCHS)
            else:
                epochs = whole_number(self.epochs, "epochs", 1)
            self._learn(high, epochs)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Make one more pass of learning.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.
        y : None, optional
            Ignored.

        Returns
        -------
        Boltzmann
            This model.
        """
        with self._all_or_nothing():
            high = self.bits(X).high if hasattr(self, "weights_") else self._start_fit(X)
            self._learn(high, epochs=1)
        return self

    def sample(
        self, n_samples: int = 1, temperature: float = 1, *, sweeps: int | None = None, seed: int | None = None
    ) -> Array:
        """Draw independent samples. Each is a replica that cools to a temperature, and stays there.

        Parameters
        ----------
        n_samples : int, default 1
            The number of rows.
        temperature : float, default 1
            The temperature of the distribution.
        sweeps : int, default 200
            The sweeps of each replica, half of them cooling. Large weights need more to mix.
        seed : int, optional
            By default `seed_`.

        Returns
        -------
        ndarray of shape (n_samples, visible)
            The visible PEs, with the levels that the data had.
        """
        machine = self._machine()
        seed = self.seed_ if seed is None else seed
        count = _SAMPLING_SWEEPS if sweeps is None else checked_sweeps(sweeps)
        schedule = np.zeros(count)
        schedule[: count // 2] = cooling(barriers_of(machine), count // 2)
        schedule = np.maximum(schedule, number(temperature, "temperature", 0))
        starts = random_states(machine.energy.size, whole_number(n_samples, "n_samples", 1), seed)
        outputs = last_states(machine, schedule, starts, seed, engine=self.engine, n_jobs=self.n_jobs)
        high = outputs[:, : self.n_features_in_] > 0
        return Bits(high, self.low_, np.dtype(np.int64)).like(high)

    def anneal(
        self,
        sweeps: int | None = None,
        replicas: int = 32,
        *,
        temperature: ArrayLike | None = None,
        every: int | None = None,
        seed: int | None = None,
    ) -> Annealing:
        """Cool replicas from random states, and record their energies.

        Parameters
        ----------
        sweeps : int, default 1000
            How often each PE fires.
        replicas : int, default 32
            The number of independent runs.
        temperature : float or array_like, optional
            One temperature, or one for each sweep. By default a falling schedule that suits the weights.
        every : int, optional
            Keep all states at this interval of sweeps.
        seed : int, optional
            By default `seed_`.

        Returns
        -------
        Annealing
            The record of the run.
        """
        machine = self._machine()
        seed = self.seed_ if seed is None else seed
        schedule = temperatures_for(machine, sweeps, temperature, _ANNEALING_SWEEPS)
        starts = random_states(machine.energy.size, replicas, seed)
        return anneal(machine, schedule, starts, seed, every, self.engine, self.n_jobs)

    def recall(self, X: ArrayLike, known: ArrayLike | None = None) -> Array:
        """Let each row fall to the nearest minimum, or fill in its unknown columns.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.
        known : array_like of int or bool, optional
            Column numbers, or a mask. These columns are clamped, and the others are filled in by annealing.

        Returns
        -------
        ndarray of shape (samples, visible)
            The rows, written as `X` is.
        """
        probes = self.bits(X)
        outputs = self._completion().outputs(probes.high, known)
        return probes.like(outputs[:, : self.n_features_in_] > 0)

    def transform(self, X: ArrayLike) -> Array:
        """Anneal the hidden PEs, with the visible ones clamped to each row.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.

        Returns
        -------
        ndarray of shape (samples, hidden)
            The hidden PEs, as 0 and 1.
        """
        outputs = self._completion().outputs(self.bits(X).high, known=True)
        return np.asarray(outputs[:, self.n_features_in_ :] > 0, np.int64)

    def energy(self, X: ArrayLike) -> Array:
        """Compute the energy of each row, with the hidden PEs that `transform` gives it.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.

        Returns
        -------
        ndarray of shape (samples,)
            The energies.
        """
        completion = self._completion()
        return completion.machine.energy(completion.outputs(self.bits(X).high, known=True))

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Fill in the odd columns from the even ones, and the even from the odd.

        Parameters
        ----------
        X : array_like of shape (samples, visible)
            Rows of bits.
        y : None, optional
            Ignored.

        Returns
        -------
        float
            The part of the bits that are filled in rightly.
        """
        high = self.bits(X).high
        return float(np.mean(self._completion().filled_in(high) == high))

    def network(self, x: ArrayLike, known: ArrayLike | None = None) -> Network:
        """Build the recall of one probe as PEs.

        Parameters
        ----------
        x : array_like of shape (visible,)
            The probe.
        known : array_like of int or bool, optional
            As for `recall`.

        Returns
        -------
        Network
            Its population "units" is the visible PEs that are not known, and then the hidden ones. Run for
            `recall_sweeps` sweeps with the seed `seed_`, it gives the bits of `recall`.
        """
        return self._completion().network(self._one_row(x).high, known)

    def _heading(self) -> str:
        connections = self._machine().weights.nnz // 2
        return (
            f"Boltzmann machine of {self.n_features_in_:,} visible and {self._n_features_out:,} hidden PEs, "
            f"with {connections:,} connections, after {self.n_iter_:,} passes"
        )

    @property
    def _n_features_out(self) -> int:
        return int(len(self.bias_) - self.n_features_in_)

    def _start_fit(self, X: ArrayLike) -> Array:
        """Reset the model to suit `X`, and return its bits."""
        high = self._bits(X, reset=True).high
        size = high.shape[1] + whole_number(self.hidden, "hidden", 0)
        limits.SYNAPSES.check(size**2)
        self._reset(np.zeros((size, size)), np.zeros(size), SPIN, self._weight_format(_LEARNING_FORMAT))
        return high

    def _reset(self, weights: Any, bias: Array, low: int, format: Fixed | None) -> None:
        self.weights_ = weights
        self.bias_ = bias
        self.levels_ = (low, 1)
        self.seed_ = self._new_seed()
        self.n_iter_ = 0
        self.updates_ = 0
        self.formats_ = {} if format is None else {"weights": format}
        self.counters_ = dict.fromkeys(self.formats_, Counts())
        self.history_: dict[str, list[float]] = {"difference": []}

    def _learn(self, high: Array, epochs: int) -> None:
        limits.SYNAPSES.check(len(self.bias_) ** 2)
        batches = self._batch_count(high)
        weights = self.weights_.toarray() if sparse.issparse(self.weights_) else self.weights_.copy()
        learner = self._learner(weights)
        differences = learner.learn(high, epochs, batches, seed_key(self.seed_), self.updates_)
        self.bias_ = learner.layout.write(learner.parameters, weights)
        self.weights_ = weights
        self.updates_ += epochs * batches
        self.n_iter_ += epochs
        self.history_["difference"] += differences
        self._count_losses("weights", learner.overflows, learner.lost)

    def _learner(self, weights: Array) -> TwoPhaseLearner:
        size = len(self.bias_)
        noise = number(self.noise, "noise", 0)
        if noise >= 0.5:
            raise InputError(f"noise is {noise}, which leaves nothing of the data; give less than 0.5")
        layout = ParameterLayout(self.connections, self.n_features_in_, size)
        return TwoPhaseLearner(
            layout=layout,
            parameters=layout.read(weights, self.bias_),
            low=min(self.levels_),
            format=self.formats_.get("weights"),
            rate=min(1 / size, _LARGEST_DEFAULT_RATE) if self.rate is None else number(self.rate, "rate", 0),
            noise=noise,
            sweeps=checked_sweeps(self.sweeps),
            engine=self.engine,
        )

    def _completion(self) -> Completion:
        machine = self._machine()
        sweeps = checked_sweeps(self.recall_sweeps, "recall_sweeps")
        return Completion(machine, sweeps, self.seed_, self.engine, self.n_jobs)

    def _machine(self) -> IsingMachine:
        check_is_fitted(self)
        energy = Energy(sparse.csr_array(self.weights_), self.bias_, low=min(self.levels_))
        return IsingMachine.of(energy, self.formats_.get("weights"))

    def _weight_format(self, default: Fixed | None) -> Fixed | None:
        """The format that the parameter names; None for floats."""
        if self.format is None:
            return default
        if self.format == "float":
            return None
        format = Fixed(self.format)
        if not format.signed:
            raise InputError(f"format {format} is unsigned, and weights have both signs; give a signed one")
        return format

    def _batch_count(self, high: Array) -> int:
        return math.ceil(len(high) / whole_number(self.batch_size, "batch_size", 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _quantize_symmetric(weights: Any, format: Fixed) -> Any:
    """Round one triangle and mirror it, so that stochastic rounding keeps the symmetry."""
    format.require(stored(weights), "weights")
    upper = sparse.triu(weights, format="csr") if sparse.issparse(weights) else np.triu(weights)
    upper = with_values(upper, format.quantize(stored(upper)))
    return upper + upper.T

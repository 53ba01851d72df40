"""Connections as bundles: the synapses that one event reaches at one tick, stored side by side."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, magnitude
from neurosim.engines.compiled.layout import ABSENT, BUNDLE, SPREAD, Pool
from neurosim.jit import kernel
from neurosim.lowering.plan import Link

_DENSE_ENOUGH = 0.1  # above this share of non-zero weights, whole rows add faster than scattered entries


class _Rows(NamedTuple):
    """Synapses in order of source, as in a CSR matrix."""

    starts: Array
    targets: Array
    weights: Array
    delay: Any  # one number, or an array beside `weights`

    @classmethod
    def of(cls, link: Link) -> "_Rows":
        matrix, delay = link.connection.weights, link.connection.delay
        if sparse.issparse(matrix):
            return cls(matrix.indptr, matrix.indices, link.weights, delay)
        present = link.weights != 0
        starts, delay = np.r_[0, present.sum(axis=1).cumsum()], delay[present] if np.ndim(delay) else delay
        return cls(starts, np.nonzero(present)[1], link.weights[present], delay)


class Bundler:
    def __init__(self) -> None:
        self.targets, self.weights, self.largest_target = Pool(), Pool(), 0
        self._sources, self._bundles = Pool(), Pool()

    def fixed(self, link: Link, base: int) -> None:
        """Add a connection that does not learn. Its targets' sums start at `base`."""
        delay, weights = link.connection.delay, link.weights
        if weights.ndim == 2 and np.ndim(delay) == 0 and np.count_nonzero(weights) > _DENSE_ENOUGH * weights.size:
            rows, width = np.flatnonzero(weights.any(axis=1)), weights.shape[1]
            places = self.weights.add(weights.reshape(-1)).start + rows * width
            self._add(link, rows, delay=delay, count=width, targets=ABSENT, weights=places, base=base, gain=link.scale)
        else:
            self._scattered(link, base, _Rows.of(link), link.target.size)

    def spread(self, link: Link, width: int) -> None:
        """Add a connection with many delays, each of which picks a row of the `Future`."""
        rows = _Rows.of(link)
        targets = (np.asarray(rows.delay, np.int32) - 1) * np.int32(width) + rows.targets
        self._scattered(link, link.target.first, rows._replace(targets=targets, delay=SPREAD), magnitude(targets))

    def latches(self, link: Link, sources: Array, delays: Array, places: Array, gains: Any = 1) -> None:
        """Make `sums[place]` follow `gain` times each source's output, after its delay."""
        self._add(link, sources, delay=delays, count=1, targets=ABSENT, weights=ABSENT, base=places, gain=gains)

    def finish(self, pes: int) -> tuple[Array, Array]:
        """`Wiring.first_bundle` and `Wiring.bundles`."""
        sources, bundles = self._sources.array(), self._bundles.array(BUNDLE)
        if len(self._bundles.pieces) > 1:
            bundles = bundles[np.argsort(sources << 16 | bundles["delay"], kind="stable")]
        return np.r_[0, np.bincount(sources, minlength=pes).cumsum()].astype(np.int32), bundles

    def largest_weight(self) -> int:
        return int(max(map(magnitude, self.weights.pieces), default=0))

    def _scattered(self, link: Link, base: int, synapses: _Rows, largest_target: int) -> None:
        row_starts, targets, weights, delay = synapses
        self.largest_target = max(self.largest_target, largest_target)
        if len(weights) == 0:
            return
        rows = np.flatnonzero(np.diff(row_starts))
        starts = row_starts[rows].astype(np.int64)
        if np.ndim(delay):
            keys = np.repeat(np.arange(link.source.size) << 16, np.diff(row_starts)) | delay
            order = np.argsort(keys, kind="stable")
            keys, targets, weights = keys[order], targets[order], weights[order]
            starts = np.flatnonzero(np.diff(keys, prepend=-1))
            rows, delay = keys[starts] >> 16, keys[starts] & 0xFFFF
        places, gain = ABSENT, link.scale * weights[starts].astype(np.int64)
        count = np.diff(starts, append=len(weights))
        _find_uniform(weights, starts, count, uniform := np.empty(len(starts), bool))
        if not uniform.all():
            places = np.where(uniform, ABSENT, self.weights.add(weights).start + starts)  # type: ignore[assignment]
            gain = np.where(uniform, gain, link.scale)
        first_targets = self.targets.add(targets.view(f"u{targets.itemsize}")).start + starts
        self._add(link, rows, delay=delay, count=count, targets=first_targets, weights=places, base=base, gain=gain)

    def _add(self, link: Link, sources: Array, **fields: Any) -> None:
        bundles = np.empty(len(sources), BUNDLE)
        for name, values in fields.items():
            bundles[name] = values
        self._sources.add(sources + link.source.first)
        self._bundles.add(bundles)


@kernel
def _find_uniform(weights: Array, starts: Array, counts: Array, uniform: Array) -> None:
    """Whether all the weights of each bundle are equal."""
    for bundle in range(len(starts)):
        own, differing_bits = weights[starts[bundle] : starts[bundle] + counts[bundle]], 0
        for synapse in range(len(own)):
            differing_bits |= own[synapse] ^ own[0]
        uniform[bundle] = differing_bits == 0

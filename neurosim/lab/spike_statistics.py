"""Rates and intervals of spike trains."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, whole_number
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.lab.observables import checked_run
from neurosim.network.populations import Group

_FEWEST_INTERVALS = 3  # for a PE's CV to count


class SpikeTrains(NamedTuple):
    """The spikes of one group in a window of ticks, in order of PE and then of tick."""

    ticks: Array
    indices: Array
    size: int
    start: int  # the window is the ticks after `start`, up to and including `stop`
    stop: int

    @classmethod
    def of(cls, run: Run, group: str | Group, start: int | None = None, stop: int | None = None) -> "SpikeTrains":
        """The window defaults to the whole run."""
        checked_run(run)
        start = run.start if start is None else whole_number(start, "start")
        stop = run.stop if stop is None else whole_number(stop, "stop")
        if not run.start <= start < stop <= run.stop:
            raise InputError(f"ticks {start} to {stop} are not within the run, of ticks {run.start} to {run.stop}")
        spikes = run.spikes(group)
        inside = spikes[(spikes["tick"] > start) & (spikes["tick"] <= stop)].sort_values("index", kind="stable")
        return cls(inside["tick"].to_numpy(), inside["index"].to_numpy(), run.network[group].size, start, stop)

    def rates(self) -> Array:
        """Each PE's spikes a tick."""
        return np.bincount(self.indices, minlength=self.size) / (self.stop - self.start)

    def intervals(self) -> tuple[Array, Array]:
        """The ticks between each two successive spikes of one PE, and the index of that PE."""
        same_pe = np.diff(self.indices) == 0
        return np.diff(self.ticks)[same_pe], self.indices[1:][same_pe]

    def cvs(self) -> Array:
        """The standard deviation of a PE's intervals over their mean, for each PE that has enough of them."""
        intervals, owners = self.intervals()
        counts = np.bincount(owners, minlength=self.size)
        means = np.bincount(owners, intervals, self.size) / np.maximum(counts, 1)
        squares = np.bincount(owners, (intervals - means[owners]) ** 2, self.size)
        enough = (counts >= _FEWEST_INTERVALS) & (means > 0)
        return np.asarray(np.sqrt(squares[enough] / counts[enough]) / means[enough])


def spike_statistics(
    run: Run, group: str | Group, start: int | None = None, stop: int | None = None
) -> dict[str, float]:
    """Measure how often, and how regularly, a group spiked.

    Parameters
    ----------
    run : Run
        A run that recorded the group.
    group : str or group
        Spiking neurons, spike times or a Poisson source.
    start : int, optional
        Only spikes after this tick count. Use it to leave out a transient.
    stop : int, optional
        Only spikes up to this tick count.

    Returns
    -------
    dict
        A value is NaN if there are too few spikes to compute it.

        - "spikes": their number.
        - "rate": spikes a tick, as a mean over the PEs; "rate_sd" is its standard deviation among them.
        - "silent": the share of PEs that never spiked.
        - "interval": the mean ticks between two spikes of one PE.
        - "cv": the standard deviation of a PE's intervals over their mean, averaged over the PEs that spiked at least
          four times. It is 0 for a regular train and 1 for a Poisson one.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> _ = net.population("cell", 1, ns.IntegrateAndFire(tau=2, theta=1.6, refractory=1), bias=2)
    >>> statistics = ns.spike_statistics(ns.simulate(net, 100), "cell")
    >>> statistics["rate"], statistics["cv"]
    (0.25, 0.0)
    """
    trains = SpikeTrains.of(run, group, start, stop)
    rates = trains.rates()
    intervals, _ = trains.intervals()
    return {
        "spikes": len(trains.ticks),
        "rate": float(rates.mean()),
        "rate_sd": float(rates.std()),
        "silent": float(np.mean(rates == 0)),
        "interval": _mean(intervals),
        "cv": _mean(trains.cvs()),
    }


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan

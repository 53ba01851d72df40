"""Running the replicas of a machine, on either engine, and the record that they leave."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.engines.engine import is_simpy
from neurosim.engines.simulator import simulate
from neurosim.fixed.draws import INITIAL, seed_key
from neurosim.jit.lanes import LANES, padded
from neurosim.models.annealing.energy import Energy
from neurosim.models.annealing.kernel import ReplicaBlocks, SweepBuffers, SweepPlan, advance, advance_alone, draw_blocks
from neurosim.models.annealing.machine import UNITS, IsingMachine
from neurosim.models.annealing.stochastic import inverse_temperatures, logistic_table
from neurosim.models.batches import in_slices, rows_per_slice, spans
from neurosim.progress import progress

SWEEPS = limits.Limit(10**7, "sweeps", "use fewer sweeps, and more replicas")
STATES = limits.Limit(5 * 10**8, "PEs in all replicas together", "use fewer replicas")
_DEFAULT_ROWS = 200  # of a record
_DEFAULT_ENERGIES = 10**6  # in a record, at most
_STEPS_PER_FIRING = 16  # the work of firing a PE, where a synapse costs 1
# For each size of drive, in bytes: up to so many replicas are quicker one by one than in lanes.
_MOST_ALONE = {2: 3, 4: 4, 8: 6}
_ABOVE_ANY_ENERGY = np.iinfo(np.int64).max
_ROWS_PER_STRETCH = 8  # a stretch of sweeps is sized for up to this many rows of work


@dataclass(frozen=True, eq=False, repr=False)
class Annealing:
    """The record of a run of replicas. A state is a row of outputs, one for each PE.

    Attributes
    ----------
    energy_of : callable
        Gives the energy of each row of a matrix of states, from the weights as they were given.
    temperatures : ndarray of shape (sweeps,)
        The temperature of each sweep.
    final : ndarray of shape (replicas, PEs)
        Each replica's last state.
    best : ndarray of shape (replicas, PEs)
        Each replica's lowest state at the end of any sweep.
    every : int
        The rows of `energies` and `states` are for sweep 0, `every`, twice `every`, and so on.
    energies : ndarray of shape (rows, replicas)
        The energies, as the stored weights give them.
    states : ndarray of shape (rows, replicas, PEs)
        The states. It has rows only if `every` was asked for.
    """

    energy_of: Energy
    temperatures: Array
    final: Array
    best: Array
    every: int
    energies: Array
    states: Array

    @cached_property
    def best_energies(self) -> Array:
        """The energy of each row of `best`."""
        return self.energy_of(self.best)

    @property
    def state(self) -> Array:
        """The lowest state that any replica found."""
        return np.asarray(self.best[self.best_energies.argmin()])

    @property
    def energy(self) -> float:
        """The energy of `state`, from the weights as they were given."""
        lowest: float = self.best_energies.min().item()
        return lowest

    def __repr__(self) -> str:
        return f"<Annealing: {len(self.final):,} replicas, {len(self.temperatures):,} sweeps, energy {self.energy}>"


def checked_sweeps(sweeps: Any, what: str = "sweeps", least: int = 1) -> int:
    count = whole_number(sweeps, what, least)
    SWEEPS.check(count)
    return count


def record_interval(sweeps: int, replicas: int) -> int:
    """The sweeps between recorded energies, when the user has not asked for any."""
    rows = min(max(_DEFAULT_ENERGIES // replicas, 1), _DEFAULT_ROWS)
    return max(math.ceil(sweeps / rows), 1)


def random_states(size: int, replicas: Any, seed: int) -> Array:
    """A row of fair coins for each replica. A replica's row does not depend on how many there are."""
    count = whole_number(replicas, "replicas", 1)
    STATES.check(size * count)
    draws = np.empty((padded(count) // LANES, size * LANES), np.uint16)
    draw_blocks(seed_key(seed), INITIAL, draws.view(np.uint32))
    return _by_replica((draws & 1).astype(np.int8), count)


def anneal(
    machine: IsingMachine,
    temperatures: Array,
    high: Array,
    seed: int,
    every: int | None = None,
    engine: str = "compiled",
    n_jobs: int | None = None,
) -> Annealing:
    """Run a replica from each row of `high`, a sweep at each temperature. With `every`, states are kept too."""
    energy = machine.energy
    count = len(high)
    sweeps = len(temperatures)
    interval = record_interval(sweeps, count) if every is None else whole_number(every, "every", 1)
    rows = sweeps // interval + 1
    replicas = _in_blocks(high, energy_rows=rows, state_rows=0 if every is None else rows)
    plan = _sweep_plan(machine, temperatures, seed, every=interval)
    if is_simpy(engine):
        _run_on_simpy(machine, plan, replicas, count, temperatures, seed)
    else:
        _run_compiled(machine, plan, replicas, count, n_jobs)
    doubled_energies = _by_replica(replicas.energies, count)[..., 0].T
    return Annealing(
        energy_of=energy,
        temperatures=temperatures,
        final=energy.outputs(_by_replica(replicas.states, count)),
        best=energy.outputs(_by_replica(replicas.best, count)),
        every=interval,
        energies=energy.offset + machine.format.real(doubled_energies) / 2,
        states=energy.outputs(_by_replica(replicas.recorded_states, count)).swapaxes(0, 1),
    )


def last_states(
    machine: IsingMachine,
    temperatures: Array,
    high: Array,
    seed: int,
    *,
    order: Array | None = None,
    shared_draws: bool = False,
    engine: str = "compiled",
    n_jobs: int | None = None,
) -> Array:
    """The `final` of `anneal`, without the cost of a record.

    Only the PEs in `order` fire, if it is given. With `shared_draws` every row takes the draws of replica 0, so that
    its result does not depend on its place.
    """
    replicas = _in_blocks(high)
    plan = _sweep_plan(machine, temperatures, seed, order=order, shared_draws=shared_draws)
    if is_simpy(engine) and len(plan.order):
        _run_on_simpy(machine, plan, replicas, len(high), temperatures, seed)
    else:
        _run_compiled(machine, plan, replicas, len(high), n_jobs)
    return machine.energy.outputs(_by_replica(replicas.states, len(high)))


def quenched_drives(machine: IsingMachine, sweeps: int) -> Array:
    """The stored drives, by PE and lane, after a few sweeps at T = 0 from random states."""
    size = machine.energy.size
    plan = _sweep_plan(machine, np.zeros(sweeps), seed=0)
    replicas = _in_blocks(random_states(size, LANES, seed=0))
    buffers = SweepBuffers.of(machine.couplings)
    advance(machine.couplings, plan, replicas, (0, 1), (0, sweeps + 1), buffers)
    return buffers.drives.reshape(size, LANES)


def in_stretches(
    sweeps: int, rows: int, steps: int, work: Callable[[tuple[int, int], slice], None], n_jobs: int | None
) -> None:
    """Call `work` with ranges of sweeps, in order, and slices of independent rows.

    One sweep of one row costs `steps`. The pieces are short enough for a progress bar and for Ctrl-C.
    """
    sweeps_per_stretch = rows_per_slice(steps * min(rows, _ROWS_PER_STRETCH))
    with progress("Annealing", sweeps) as report:
        for start, stop in spans(sweeps, sweeps_per_stretch):
            rows_at_once = rows_per_slice(steps * (stop - start))
            in_slices("Replicas", rows, rows_at_once, partial(work, (start, stop)), n_jobs)
            report(stop)


def sweep_steps(machine: IsingMachine) -> int:
    """The work of one sweep of a block of replicas, roughly."""
    return int(_STEPS_PER_FIRING * (machine.energy.size + _STEPS_PER_FIRING) + machine.weights.nnz)


def _sweep_plan(
    machine: IsingMachine,
    temperatures: Array,
    seed: int,
    every: int = 0,
    order: Array | None = None,
    shared_draws: bool = False,
) -> SweepPlan:
    if order is None:
        order = np.arange(machine.energy.size)
    limits.TICKS.check(len(temperatures) * len(order))
    warm_sweeps = np.flatnonzero(temperatures) + 1
    return SweepPlan(
        order=order,
        inverse_temperatures=inverse_temperatures(temperatures, machine.energy.low, machine.format),
        logistic=logistic_table(),
        key=seed_key(seed),
        shared_draws=shared_draws,
        every=every,
        last_warm_sweep=int(warm_sweeps.max(initial=0)),
    )


def _run_compiled(
    machine: IsingMachine, plan: SweepPlan, replicas: ReplicaBlocks, count: int, n_jobs: int | None
) -> None:
    couplings = machine.couplings
    sweeps = len(plan.inverse_temperatures)
    in_lanes = plan.every or count > _MOST_ALONE[couplings.steps.itemsize]
    first_sweep = 0
    if not plan.every and len(plan.order) < machine.energy.size and not machine.has_links_among(plan.order):
        first_sweep = sweeps  # PEs that hear only clamped ones forget every sweep but the last

    def work(stretch: tuple[int, int], blocks: slice) -> None:
        start, stop = stretch
        stretch = (first_sweep + start, first_sweep + stop)
        buffers = SweepBuffers.of(couplings)
        if in_lanes:
            advance(couplings, plan, replicas, (blocks.start, blocks.stop), stretch, buffers)
        else:
            for replica in range(count):
                advance_alone(couplings, plan, replicas.states[0, replica::LANES], replica, stretch, buffers)

    in_stretches(sweeps + 1 - first_sweep, len(replicas.states), sweep_steps(machine), work, n_jobs)


def _run_on_simpy(
    machine: IsingMachine, plan: SweepPlan, replicas: ReplicaBlocks, count: int, temperatures: Array, seed: int
) -> None:
    """Run each replica as PEs, and leave the record that the kernel would."""
    sweeps = len(temperatures)
    ticks_per_sweep = len(plan.order)
    starts = machine.energy.outputs(_by_replica(replicas.states, count))
    for replica, start in enumerate(starts):
        network = machine.network(temperatures, start, plan.order, 0 if plan.shared_draws else replica)
        run = simulate(network, sweeps * ticks_per_sweep, seed, engine="simpy", every=ticks_per_sweep)
        outputs = np.tile(start, (sweeps + 1, 1))
        outputs[:, plan.order] = run.trace(UNITS)
        high = outputs > 0
        block, lane = divmod(replica, LANES)
        replicas.states[block, lane::LANES] = high[-1]
        if plan.every:
            energies = machine.doubled_energies(outputs)
            replicas.best[block, lane::LANES] = high[energies.argmin()]
            replicas.energies[block, :, lane] = energies[:: plan.every]
        if replicas.recorded_states.shape[1]:
            replicas.recorded_states[block, :, lane::LANES] = high[:: plan.every]


def _in_blocks(high: Array, energy_rows: int = 0, state_rows: int = 0) -> ReplicaBlocks:
    """The kernel's layout of a row of starting states for each replica, with room for a record."""
    count, size = high.shape
    blocks = padded(count) // LANES
    limits.SAMPLES.check(state_rows * size * blocks * LANES)
    padded_high = np.zeros((blocks * LANES, size), np.int8)
    padded_high[:count] = high
    by_pe = padded_high.reshape(blocks, LANES, size).swapaxes(1, 2).copy()
    states = by_pe.reshape(blocks, size * LANES)
    return ReplicaBlocks(
        states=states,
        best=states.copy(),
        best_energies=np.full((blocks, LANES), _ABOVE_ANY_ENERGY),
        energies=np.zeros((blocks, energy_rows, LANES), np.int64),
        recorded_states=np.zeros((blocks, state_rows, size * LANES), np.int8),
    )


def _by_replica(blocked: Array, count: int) -> Array:
    """From the kernel's layout to one whose first axis is the replica, and whose last is the PE."""
    blocks, *rows, width = blocked.shape
    size = width // LANES
    by_lane = np.moveaxis(blocked.reshape(blocks, *rows, size, LANES), -1, 1)
    return by_lane.reshape(blocks * LANES, *rows, size)[:count]

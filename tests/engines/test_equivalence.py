"""The two engines agree in every bit, and with a brute-force oracle wherever nothing is random."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neurosim as ns
from tests.engines.oracle import Oracle
from tests.engines.random_networks import Maker, build

TICKS = 40


def batches(quick, full):
    return [*range(quick), *(pytest.param(batch, marks=pytest.mark.full) for batch in range(quick, full))]


def seeds(batch):
    return range(25 * batch, 25 * batch + 25)


def rows(events):
    return list(events.itertuples(index=False, name=None))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def make(seed, exact):
    """Every third network has only threshold PEs that do not learn: those have kernels of their own."""
    return Maker(
        seed, exact, **({"neurons": ["threshold"], "learning": 0} if seed % 3 == 0 else {})
    ).network()


@pytest.mark.parametrize("batch", batches(10, 80))
def test_engines_agree_however_a_run_is_cut_copied_and_saved(batch, tmp_path):
    for seed in seeds(batch):
        rng, network = random.Random(seed), build(make(seed, exact=False))
        whole, other = (ns.simulate(network, TICKS, seed, engine=engine) for engine in ("simpy", "compiled"))
        simulator, pieces = ns.Simulator(network, seed, "compiled"), []
        for stop in [*sorted(rng.choices(range(TICKS), k=4)), TICKS]:
            pieces.append(simulator.run(stop - simulator.tick))
            if rng.random() < 0.4:
                simulator = simulator.copy(rng.choice(["simpy", "compiled"]))
            if rng.random() < 0.1:
                ns.save(simulator, tmp_path / "snapshot")
                simulator = ns.load(tmp_path / "snapshot")
        assert rows(other.events) == rows(whole.events), seed
        assert rows(pd.concat([piece.events for piece in pieces])) == rows(whole.events), seed
        for run in other, pieces[-1]:
            assert run.after.same_memory(whole.after), seed
            assert (run.counters, run.outcome) == (whole.counters, whole.outcome), seed
            np.testing.assert_equal(run.final, whole.final)


@pytest.mark.parametrize("batch", batches(8, 60))
def test_engines_equal_the_oracle(batch):
    for seed in seeds(batch):
        oracle = Oracle(data := make(seed, exact=True))
        for _ in range(TICKS):
            oracle.step()
        for engine in ("simpy", "compiled"):
            run = ns.simulate(build(data), TICKS, engine=engine)
            assert rows(run.events) == oracle.events(), seed
            np.testing.assert_equal(list(map(dense, run.weights)), oracle.learned(), str(seed))
            overflows = {signal: counts.saturations + counts.wraps for signal, counts in run.counters.items()}
            of_weights = sum(overflows.pop(link.connection.name) for link in run.plan.learners)
            assert of_weights == oracle.overflows["weights"], seed
            assert overflows == {signal: oracle.overflows[signal] for signal in overflows}, seed


@pytest.mark.parametrize("batch", batches(3, 20))
def test_every_verdict_is_borne_out_by_the_oracle(batch):
    verdicts = set()
    for seed in seeds(batch):
        data = Maker(seed, exact=True, neurons=["threshold"], learning=0).network()
        run, oracle = ns.simulate(build(data), 150), Oracle(data)
        for _ in range(450):
            oracle.step()
        outputs = oracle.history
        periods = [p for p in range(1, 151) if outputs[150:-p] == outputs[150 + p :]]
        verdicts.add(run.verdict)
        if run.verdict == "unsettled":
            assert (
                not periods
                or outputs[60 : -periods[0]] != outputs[60 + periods[0] :]
                or run.plan.rhythm * periods[0] > 80
            )
            continue
        assert run.period == periods[0], seed
        assert (run.verdict == "fixed-point") == (run.period == 1), seed
        first = min(t for t in range(151) if outputs[t : -run.period] == outputs[t + run.period :])
        assert first <= run.settled_at <= max(first, run.plan.steady_from), seed
        early = ns.simulate(build(data), until="settled")
        assert (early.verdict, early.period, early.settled_at) == (run.verdict, run.period, run.settled_at), (
            seed
        )
        assert ns.simulate(build(data), early.stop).verdict == run.verdict, seed
        unrecorded = ns.simulate(build(data), until="settled", record=False)
        assert (unrecorded.stop, unrecorded.outcome) == (early.stop, early.outcome), seed
        assert unrecorded.after.recurs(early.after, early.plan), seed
    assert {"fixed-point", "limit-cycle"} <= verdicts


@pytest.mark.parametrize("largest", [1, 1000, 10**9], ids=["16-bit sums", "32-bit sums", "64-bit sums"])
@pytest.mark.parametrize("longest", [1, 400])
def test_large_synchronous_networks_equal_numpy(largest, longest):
    """Enough events to wrap the kernel's ring, and with long delays to make it grow."""
    rng, size, ticks = np.random.default_rng(largest), 150, 900
    weights = rng.integers(-largest, largest + 1, (2, size, size))
    weights[1] *= rng.random((size, size)) < 0.05
    history = [rng.choice([-1, 1], size)]
    net = ns.Network()
    net.population("o", size, ns.Threshold(levels=[-1, 1]), initial=history[0])
    net.connect("o", "o", weights[0])
    net.connect("o", "o", sparse.csr_array(weights[1]), delay=longest)
    for tick in range(1, ticks + 1):
        history.append(
            np.where(history[-1] @ weights[0] + history[max(tick - longest, 0)] @ weights[1] > 0, 1, -1)
        )
    run = ns.simulate(net, ticks)
    assert len(run.events) > 40_000
    np.testing.assert_array_equal(run.trace("o"), history)

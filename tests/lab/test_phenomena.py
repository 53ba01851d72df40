"""Published theorems and phenomena, on the engines."""

import numpy as np
import pytest

import neurosim as ns
from tests.lab.small_networks import hebbian, mirrored, recurrent


def test_goles_olivos_symmetric_and_synchronous_gives_period_1_or_2():
    periods = set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        weights = mirrored(rng, 12) + np.diag(rng.integers(-5, 6, 12))
        net = recurrent(weights, theta=rng.integers(-6, 7, 12), initial=rng.choice([-1, 1], 12))
        periods |= {*ns.landscape(net).sizes, ns.simulate(net, until="settled").period}
    assert periods == {1, 2}


@pytest.mark.parametrize("clock", ["sequential", "shuffled", "random"])
def test_hopfield_one_at_a_time_the_energy_falls_to_a_fixed_point(clock):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        weights = mirrored(rng, 12) + np.diag(rng.integers(0, 3, 12))
        net = recurrent(weights / 12, clock, bias=rng.integers(-2, 3, 12), initial=rng.choice([-1, 1], 12))
        run = ns.simulate(net, until="settled", seed=seed)
        assert run.verdict == "fixed-point"
        assert np.diff(ns.energy(run)).max(initial=0) < 1e-12
        assert set(ns.landscape(net).sizes) == {1}


def test_bruck_antisymmetric_with_no_zero_sums_gives_period_4():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        upper = np.triu(rng.choice([-3, -1, 1, 3], (12, 12)), 1)  # eleven odd terms never add to zero
        net = recurrent(upper - upper.T, initial=rng.choice([-1, 1], 12))
        assert {*ns.landscape(net).sizes, ns.simulate(net, until="settled").period} == {4}


@pytest.mark.parametrize(("delay", "grows"), [(1.19, False), (1.23, True)])
def test_marcus_westervelt_a_neuron_oscillates_past_a_delay_of_1_209(delay, grows):
    """u' = -u - tanh(2u(t - d)), in Euler steps of 1/200. Near the onset, the frequency is √3."""
    net, tau = ns.Network(), 200
    net.population("u", 1, ns.Leaky(tau, lambda u: np.tanh(2 * u)), initial_state=0.05)
    net.connect("u", "u", [[-1]], delay=round(delay * tau))
    u = ns.simulate(net, 100 * tau).trace("u")[:, 0]
    early, late = np.ptp(u[10 * tau : 20 * tau]), np.ptp(u[-10 * tau :])
    assert late > 1.2 * early if grows else late < early / 1.2
    rises = np.flatnonzero((u[:-1] < 0) & (u[1:] >= 0))
    assert np.diff(rises).mean() / tau == pytest.approx(2 * np.pi / np.sqrt(3), rel=0.025)


def balanced_rates(drive, size=3000, inputs=400):
    """The couplings of van Vreeswijk and Sompolinsky, times √K."""
    net, root = ns.Network(), np.sqrt(inputs)
    net.population("e", size, ns.Threshold(root), ns.Poisson(200), bias=inputs * drive)
    net.population("i", size, ns.Threshold(0.7 * root), ns.Poisson(100), bias=0.8 * inputs * drive)
    for seed, (source, target, weight) in enumerate([("e", "e", 1), ("e", "i", 1), ("i", "e", -2), ("i", "i", -1.8)]):
        net.connect(source, target, ns.random_sparse(size, size, weight, probability=inputs / size, seed=seed))
    run = ns.simulate(net, sweeps=30, every=100)
    return [ns.activity(run, name)[30:].mean() for name in "ei"]


def test_van_vreeswijk_sompolinsky_balanced_rates_are_linear_in_the_drive():
    """As K grows, both rates tend to the drive itself. Finite K leaves an offset of order 1/√K."""
    drives = [0.1, 0.15, 0.2, 0.25]
    for rates in np.transpose([balanced_rates(drive) for drive in drives]):
        slope, offset = np.polyfit(drives, rates, 1)
        assert np.corrcoef(drives, rates)[0, 1] > 0.995
        assert slope == pytest.approx(1, abs=0.25)
        assert abs(offset) < 2 / np.sqrt(400)


def test_weights_are_long_term_memory_and_outputs_short_term():
    """New outputs displace a pattern, and a cue brings it back. Erasing the weights loses it for good."""
    patterns = ns.random_patterns(3, 100)
    net, cue = recurrent(hebbian(patterns), "sequential"), np.r_[patterns[0, :70], -patterns[0, 70:]]

    def recalled(start, *faults):
        run = ns.inject(ns.Simulator(ns.with_initial(net, start)), *faults).run(until="settled")
        return ns.overlap(run, patterns[0])[-1]

    assert recalled(patterns[0]) == 1
    assert abs(recalled(patterns[1])) < 0.3
    assert recalled(cue) == 1
    assert abs(recalled(cue, ns.Cut("o->o", fraction=1))) < 0.3


def test_damage_to_a_distributed_store_degrades_recall_gradually():
    patterns = ns.random_patterns(10, 200)
    curve = ns.recall_against_damage(ns.Hopfield().fit(patterns), patterns, fractions=[0, 0.3, 0.6, 0.75, 1])
    assert curve.mean[0] == 1
    assert curve.mean[1] > 0.98
    assert 0.6 < curve.mean[3] < curve.mean[2] < 1


@pytest.mark.filterwarnings("ignore:only .* patterns are stable")
def test_new_learning_destroys_old_in_hopfield_and_not_in_art1():
    patterns = ns.random_patterns(60, 100) > 0
    old, new = patterns[:5], patterns[5:]
    memory, art = ns.Hopfield().fit(old), ns.ART1(vigilance=0.9).fit(old)
    categories = art.predict(old)
    assert (memory.recall(old) == old).all()
    assert len(set(categories)) == 5
    assert (memory.partial_fit(new).recall(old) != old).any(axis=1).all()
    assert (art.partial_fit(new).predict(old) == categories).all()

import subprocess
import sys

import numpy as np
import pytest

import neurosim as ns
from tests.lab.small_networks import next_states, recurrent


def test_the_derrida_curve_of_random_weights_follows_the_arcsine_law():
    net = recurrent(np.rint(100 * np.random.default_rng(0).normal(size=(200, 200))))
    curve = ns.derrida(net, [0, 0.02, 0.1, 0.25, 0.5, 1], trials=60)
    assert curve.mean == pytest.approx(2 / np.pi * np.arcsin(np.sqrt(curve.x)), abs=0.015)
    assert (curve.table.low <= curve.mean).all()


def test_intervals_cover_the_mean_over_all_states_and_stay_within_what_is_possible():
    weights = np.random.default_rng(0).integers(-9, 10, (8, 8))
    following, net = next_states(weights, 0, (-1, 1), "low"), recurrent(weights)
    twins = [(state, (*state[:pe], -state[pe], *state[pe + 1 :])) for state in following for pe in range(8)]
    truth = np.mean([np.not_equal(following[state], following[twin]) for state, twin in twins])
    rows = [ns.derrida(net, [1 / 8], seed=seed).table.iloc[0] for seed in range(200)]
    assert np.mean([row.low <= truth <= row.high for row in rows]) == pytest.approx(0.95, abs=0.035)
    table = ns.derrida(net, trials=2).table
    assert (table.low.min(), table.high.max()) == (0, 1)


def test_a_ring_carries_damage_round_unchanged():
    assert (ns.damage_spreading(recurrent(ns.ring(10)), 12, flips=3, warm_up=2, trials=3).values == 0.3).all()


def test_free_coins_heal_under_shared_noise_and_part_under_independent():
    net = ns.Network()
    net.population("o", 200, ns.Stochastic(), ns.Poisson(10))
    shared = ns.damage_spreading(net, 3, flips=200, warm_up=5, trials=20)
    assert shared.mean == pytest.approx(0.9 ** (10 * shared.x), abs=0.02)  # the share that has not yet fired
    apart = ns.damage_spreading(net, 3, flips=0, noise="independent", warm_up=5, trials=20)
    assert apart.mean == pytest.approx((1 - 0.81 ** (10 * apart.x)) / 2, abs=0.02)


def test_seeded_results_are_pinned():
    assert ns.random_patterns(2, 6, seed=1).tolist() == [[1, -1, -1, 1, 1, -1], [1, 1, 1, 1, 1, -1]]
    net = recurrent(ns.random_patterns(20, 20), "random")
    assert (20 * ns.damage_spreading(net, 4, flips=2, trials=2).values).tolist() == [[2, 2, 4, 9, 5], [2, 7, 6, 5, 8]]


def test_bad_arguments_are_refused():
    with pytest.raises(ns.InputError, match="only 3 PEs"):
        ns.damage_spreading(recurrent(ns.ring(3)), flips=4)
    with pytest.raises(ns.InputError, match="from 0 to 1"):
        ns.derrida(recurrent(ns.ring(3)), [1, 2])


_ENDLESS = """
import signal
import neurosim as ns
from tests.lab.small_networks import recurrent

signal.signal(signal.SIGALRM, signal.default_int_handler)
for weights in ns.random_patterns(2000, 2000), ns.ring(2000):
    net = recurrent(weights)
    ns.derrida(net)  # it compiles
    for tool, length in [
        (ns.damage_spreading, {"sweeps": 10**7}),  # many more would pass the limit on samples
        (ns.damage_spreading, {"warm_up": 10**12}),  # a ring repeats itself, so a shorter run ends at once
        (ns.derrida, {"sweeps": 10**12}),
    ]:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            tool(net, trials=8, **length)
        except KeyboardInterrupt:
            print("stopped")
"""


@pytest.mark.full
def test_a_run_of_hours_can_be_interrupted(pytestconfig):
    command = [sys.executable, "-c", _ENDLESS]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True, timeout=120) == "stopped\n" * 6


@pytest.mark.parametrize("clock", ["synchronous", "sequential", "shuffled"])
def test_damage_after_a_long_warm_up_spreads_as_on_the_engine(clock):
    weights = ns.random_patterns(25, 25)

    def network(rows):
        """An input that repeats its row changes nothing, except that only a general engine can run it."""
        net = recurrent(weights, clock)
        net.connect(net.input("x", [[0]] * rows), "o", np.ones((1, 25)))
        return net

    quick, slow = (ns.damage_spreading(network(rows), 4, flips=3, warm_up=2500.4, trials=3) for rows in (1, 2))
    assert quick.values.tolist() == slow.values.tolist()


@pytest.mark.parametrize("clock", ["synchronous", ns.Poisson(3)], ids=str)
def test_no_time_leaves_the_damage_as_it_was(clock):
    net = recurrent(ns.ring(10), clock)
    assert ns.damage_spreading(net, 0, flips=2, trials=2).values.tolist() == [[0.2]] * 2
    assert ns.derrida(net, [0.3], sweeps=0, trials=2).values.tolist() == [[0.3]] * 2

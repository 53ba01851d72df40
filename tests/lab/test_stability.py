import numpy as np
import pytest

import neurosim as ns
from tests.lab.small_networks import hebbian, mirrored, recurrent

RIVALS = [[0, -1], [-1, 0]]
CLOCKS = [
    "synchronous",
    "sequential",
    ns.Periodic(3, phase=1),
    ns.Periodic([2, 2, 4, 4], [0, 1, 0, 3]),
    ns.Periodic(8, [0, 2, 4, 6]),
    ns.Blocks([[0, 1], [2, 3]]),
    "random",
    "shuffled",
    ns.Poisson(3),
    ns.Periodic(4, jitter=2),
]


@pytest.mark.parametrize(
    ("net", "theorem", "periods"),
    [
        (recurrent(RIVALS), "Goles-Olivos", (1, 2)),
        (recurrent(RIVALS, delay=5), "Goles-Olivos", (1, 10)),
        (recurrent(RIVALS, ns.Periodic(4), delay=5), "Goles-Olivos", (1, 16)),
        (recurrent(RIVALS, "random"), "Hopfield", (1,)),
        (recurrent(RIVALS, ns.Periodic(6, [0, 3]), delay=3), "Hopfield", (1,)),
        (recurrent(RIVALS, ns.Periodic(6, [0, 3]), delay=4), None, None),
        (recurrent(RIVALS, ns.Poisson(2)), "Hopfield, on Poisson clocks", (1,)),
        (recurrent([[-2, 1], [1, 0]], "sequential"), None, None),
        (recurrent([[0, 1], [-1, 0]]), "Bruck", (4,)),
        (recurrent([[0, 2], [-2, 0]], levels=(0, 1), theta=[-1, 1]), "Bruck", (4,)),
        (recurrent([[0, 1], [-1, 0]], levels=(0, 1)), "exhaustive search", (1,)),
        (recurrent(ns.ring(30) - ns.ring(30).T), None, None),
        (recurrent(np.triu(np.ones((30, 30)), 1), ns.Poisson(2), delay=7), "Robert", (1,)),
        (recurrent(ns.ring(3)), "exhaustive search", (1, 3)),
        (recurrent(RIVALS, rule=ns.Hebb(rate=0.5)), None, None),
    ],
)
def test_the_theorem_that_applies(net, theorem, periods):
    found = ns.stability(net)
    assert (found.theorem, found.periods) == (theorem, periods)
    assert found.promise in repr(found)


@pytest.mark.parametrize("seed", range(120))
def test_no_run_breaks_a_promise_and_every_start_said_to_oscillate_does(seed):
    rng = np.random.default_rng(seed)
    weights = [mirrored(rng, 4), mirrored(rng, 4), mirrored(rng, 4, -1), rng.integers(-3, 4, (4, 4))][seed % 4]
    weights += np.diag(rng.integers(-2, 3, 4)) * (rng.random() < 0.3)
    clock, delay = CLOCKS[rng.integers(10) * (seed % 3 > 0)], rng.choice([1, 1, 2, 3])
    net = recurrent(weights, clock, delay=delay, tie=str(rng.choice(["low", "high", "hold"])))
    if rng.random() < 0.4:
        net.input("x", np.r_[rng.integers(-4, 5, (5, 4)), np.zeros((1, 4))])
        net.connect("x", "o", np.eye(4))
    found = ns.stability(net, tries=4)
    if found.periods is not None:
        sampled = ns.sample_landscape(net, 12)
        assert sampled.unsettled == 0
        assert set(sampled.table.period) <= set(found.periods)
    if found.oscillating is not None:
        assert found.settles is False
        assert ns.simulate(ns.with_initial(net, found.oscillating), sweeps=200, record=False).period != 1
    elif found.periods is None:
        assert found.settles is None


def test_a_large_memory_has_a_start_that_oscillates_though_random_ones_settle():
    net = recurrent(hebbian(ns.random_patterns(5, 100)), initial=1, tie="hold")
    assert set(ns.sample_landscape(net, 16).table.period) == {1}
    start = ns.stability(net).oscillating
    assert ns.simulate(ns.with_initial(net, start), until="settled").period == 2


def test_symmetry_is_of_real_weights_across_populations_with_their_own_units():
    def two_layers(back):
        net = ns.Network()
        net.population("a", 2, ns.Threshold(levels=(-1, 1)), ns.Periodic(2, 0), bias=0.001)
        net.population("b", 1, ns.Threshold(levels=(0, 0.5)), ns.Periodic(2, 1))
        net.connect("a", "b", [[0.1], [-2]])
        net.connect("a", "b", [[0.2], [0]])
        net.connect("b", "a", [[back, -2]])
        return net

    assert ns.stability(two_layers(0.3)).theorem == "Hopfield"
    assert ns.stability(two_layers(0.31)).conditions["weights"] == "asymmetric"
    assert ns.stability(recurrent([[0, 2**53], [2**53 + 1, 0]])).conditions["weights"] == "asymmetric"

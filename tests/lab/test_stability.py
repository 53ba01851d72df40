import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from tests.lab.small_networks import hebbian, recurrent
from tests.lab.tangles import Tangle

RIVALS = [[0, -1], [-1, 0]]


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
        (recurrent(RIVALS, ns.Poisson(1 + 1e-12)), None, None),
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


@pytest.mark.parametrize("seed", range(350))
def test_no_run_breaks_a_promise_and_every_start_said_to_oscillate_does(seed):
    tangle = Tangle(seed, 2 + seed % 4, timed=True)
    net = tangle.net
    found = ns.stability(net, tries=4)
    if found.periods is not None:
        sampled = ns.sample_landscape(net, 12)
        assert sampled.unsettled == 0
        assert set(sampled.table.period) <= set(found.periods)
    if "the energy never rises" in found.promise:
        run = ns.simulate(ns.with_initial(net, [levels[seed // 4 % 2] for levels in tangle.levels]), 60)
        assert np.diff(ns.energy(run))[12 if found.promise.startswith("once the inputs") else 0 :].max() < 1e-12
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


@pytest.mark.parametrize("density", [1, 0.03])
@pytest.mark.parametrize(("sign", "kind"), [(1, "symmetric"), (-1, "antisymmetric")])
def test_one_weight_out_of_place_anywhere_breaks_a_symmetry(sign, kind, density):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.integers(1, 4, (70, 70)) * (rng.random((70, 70)) < density), 1)
    weights = upper + sign * upper.T

    def found(matrix):
        given = matrix if density == 1 else sparse.csr_array(matrix)
        return ns.stability(recurrent(given, "sequential"), tries=0).conditions["weights"]

    assert found(weights) == kind
    present, absent = (rng.permutation(np.argwhere(mask))[:15] for mask in (weights != 0, weights == 0))
    for place in [(0, 69), (69, 0), (69, 68), (69, 69), *present, *absent]:
        for value in (0, 5):
            changed = weights.copy()
            changed[tuple(place)] = value
            assert found(changed) == (kind if np.array_equal(changed, sign * changed.T) else "asymmetric")

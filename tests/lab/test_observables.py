import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from tests.lab.small_networks import recurrent


@pytest.mark.parametrize(("every", "form", "rule"), [(1, np.array, None), (3, sparse.csr_array, None),
                                                     (2, np.array, ns.Hebb(rate=1 / 16))])  # fmt: skip
def test_each_equals_its_formula_on_a_piece_of_a_run(every, form, rule):
    rng, net = np.random.default_rng(every), ns.Network()
    drive, lateral, bias, theta = (rng.integers(-8, 9, shape) / 8 for shape in ((2, 6), (6, 6), 6, 6))
    net.input("x", rng.integers(-4, 5, (9, 2)) / 4, hold=5)
    net.population("o", 6, ns.Stochastic(2, theta, levels=(-0.5, 1)), ns.Poisson(2), bias=bias)
    net.connect("x", "o", drive)
    net.connect("o", "o", form(lateral), delay=2, rule=rule)
    (simulator := ns.Simulator(net)).run(7)
    run = simulator.run(40, every=every, record=["x", "o", "o->o"] if rule else True)
    x, o = run.trace("x"), run.trace("o")
    weights = run.trace("o->o") if rule else np.broadcast_to(lateral, (len(o), 6, 6))
    expected = -np.einsum("ti,tij,tj->t", o, weights, o) / 2 - ((x @ drive + bias - theta) * o).sum(axis=1)
    patterns = ns.random_patterns(2, 6)
    assert ns.energy(run) == pytest.approx(expected)
    assert ns.activity(run) == pytest.approx((o == 1).mean(axis=1))
    assert ns.overlap(run, patterns) == pytest.approx(np.sign(o) @ patterns.T / 6)
    assert ns.overlap(run, patterns[0] > 0) == pytest.approx(np.sign(o) @ patterns[0] / 6)


def test_populations_count_by_their_own_levels_and_a_dead_pe_as_neither():
    net = ns.Network()
    net.population("a", 2, ns.Threshold(levels=(1, 3)), bias=1)
    net.input("x", [[0], [4], [1]])
    net.population("b", 1, ns.Leaky(tau=2))
    net.connect("x", "b", [[1]])
    run = ns.inject(ns.Simulator(net), ns.Dead("a", [0])).run(3)
    assert ns.overlap(run, [1, 1], "a").tolist() == [-0.5, 0.5, 0.5, 0.5]
    assert ns.activity(run, "b").tolist() == [0, 0, 2, 1.5]
    assert (3 * ns.activity(run)).tolist() == [0, 1, 3, 2.5]


def test_times_come_in_ticks_and_in_sweeps():
    chain = recurrent(np.eye(4, k=-1), "sequential", initial=[1, 1, 1, -1])  # the low moves back a PE a sweep
    assert ns.settling(ns.simulate(chain, until="settled")) == {
        "verdict": "fixed-point",
        **{"settling_ticks": 9, "transient_ticks": 9, "period_ticks": 1},
        **{"settling_sweeps": 2.25, "transient_sweeps": 2.25, "period_sweeps": 0.25},
    }
    cycle = ns.settling(ns.simulate(recurrent([[-1]], ns.Periodic(5)), until="settled"))
    assert (cycle["settling_ticks"], cycle["period_ticks"], cycle["period_sweeps"]) == (None, 10, 2)
    assert set(ns.settling(ns.simulate(recurrent([[-1]], ns.Poisson(2)), 9)).values()) == {"unsettled", None}


def test_what_cannot_be_measured_is_refused():
    net = recurrent([[0, 1], [1, 0]])
    for measure in (ns.energy, ns.activity, ns.settling, ns.animate, ns.plot_energy):
        with pytest.raises(ns.InputError, match="expected a run, not Network"):
            measure(net)
    with pytest.raises(ns.InputError, match="'o' was not recorded"):
        ns.activity(ns.simulate(net, 3, record=False))
    with pytest.raises(ns.InputError, match="give 2 values"):
        ns.overlap(ns.simulate(net, 3), [1, 1, 1])
    with pytest.raises(ns.InputError, match="0/1 or -1/\\+1"):
        ns.overlap(ns.simulate(net, 3), [0.2, 0.9])
    with pytest.raises(ns.InputError, match="learns; record its weights"):
        ns.energy(ns.simulate(recurrent([[0, 1], [1, 0]], rule=ns.Hebb(rate=0.5)), 3))


@pytest.mark.parametrize("count", [3, 16, 17, 40])
@pytest.mark.parametrize("neuron", [ns.Threshold(levels=(-1, 1)), ns.McCullochPitts("tanh")])
def test_overlaps_with_many_patterns_are_products_with_the_trace(neuron, count):
    net, patterns = ns.Network(), ns.random_patterns(count, 30)
    net.population("o", 30, neuron, initial=patterns[0])
    net.connect("o", "o", np.random.default_rng(0).normal(size=(30, 30)))
    run = ns.simulate(net, 20)
    assert ns.overlap(run, patterns) == pytest.approx(run.trace("o") @ patterns.T / 30, abs=1e-12)


def test_the_overlap_of_a_long_run_takes_little_more_memory_than_its_result():
    run = ns.simulate(recurrent(np.eye(4)), 10**5)
    ns.overlap(run, [1, 1, 1, 1])  # it compiles
    tracemalloc.start()
    overlaps = ns.overlap(run, [1, 1, 1, 1])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * overlaps.nbytes


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("step", [1, np.pi])
def test_the_energy_of_rare_events_in_several_populations_equals_its_formula(form, step):
    rng, net = np.random.default_rng(0), ns.Network()
    net.input("x", rng.integers(-4, 5, (6, 2)), hold=30)
    net.population("a", 30, ns.Stochastic(20, levels=(-1, 1)), "random", bias=0.3)
    net.population("b", 20, ns.Stochastic(20), "random")
    sizes = {"x": 2, "a": 30, "b": 20}
    links = {ends: step * rng.integers(-127, 128, [sizes[end] for end in ends]) for ends in ("xa", "aa", "ab", "ba")}
    for ends, weights in links.items():
        net.connect(*ends, form(weights))
    run = ns.simulate(net, 200, every=3, engine="simpy")
    terms = [
        (run.trace(ends[0]) @ w * run.trace(ends[1])).sum(axis=1) / (1 + (ends != "xa")) for ends, w in links.items()
    ]
    assert ns.energy(run) == pytest.approx(-sum(terms) - 0.3 * run.trace("a").sum(axis=1))


@pytest.mark.parametrize("measure", [ns.spike_statistics, ns.plot_spikes])
def test_spikes_are_measured_only_on_a_run(measure):
    with pytest.raises(ns.InputError, match="expected a run, not Network"):
        measure(ns.Network(), "cells")

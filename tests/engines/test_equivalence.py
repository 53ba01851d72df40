"""The two engines agree in every bit, and with a brute-force oracle wherever nothing is random."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neurosim as ns
from neurosim.engines.compiled import spmv_layout
from neurosim.engines.compiled.execution import CompiledExecution
from neurosim.engines.compiled.network import CompiledNetwork
from neurosim.engines.simpy.execution import SimpyExecution
from neurosim.fixed.draws import seed_key
from neurosim.lowering.clocks import NEVER, TIMED
from tests.engines.oracle import Oracle
from tests.engines.random_networks import Maker, SpikingMaker, build, frozen, is_refused_for_exploding, without_overflow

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
    """Every third network has only threshold PEs that do not learn, and every fourth of the rest is a spiking one."""
    if seed % 3 and seed % 4 == 0:
        return SpikingMaker(seed, exact).network()
    return Maker(seed, exact, **({"neurons": ["threshold"], "learning": 0} if seed % 3 == 0 else {})).network()


def with_sources_as_tables(data):
    """The oracle draws nothing, so it is told what each Poisson source drew."""
    inputs = dict(data["inputs"])
    for name in [name for name, given in inputs.items() if "rate" in given]:
        inputs[name] = {"values": ns.simulate(build(data), TICKS, record=[name]).trace(name), "hold": 1}
    return data | {"inputs": inputs}


@pytest.mark.parametrize("seed", [770, 1595])
def test_a_network_that_explodes_in_floats_too_is_refused_for_that(seed):
    network = build(make(seed, exact=False))
    with pytest.raises(ns.LimitError, match="overflowed float64"):
        ns.simulate(network, 100, seed, engine="float")
    with pytest.raises(ns.LimitError, match=r"grows from .* to .*e\+\d+ in a float trial"):
        ns.Simulator(network)


@pytest.mark.parametrize("batch", batches(3, 80))
def test_engines_agree_however_a_run_is_cut_copied_and_saved(batch, tmp_path):
    for seed in seeds(batch):
        rng, network = random.Random(seed), build(make(seed, exact=False))
        if is_refused_for_exploding(network):
            continue
        network = without_overflow(network, TICKS, seed)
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


@pytest.mark.parametrize("batch", batches(5, 60))
def test_engines_equal_the_oracle(batch):
    for seed in seeds(batch):
        data = make(seed, exact=True)
        oracle = Oracle(with_sources_as_tables(data))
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


@pytest.mark.parametrize("batch", batches(1, 20))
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
        for ticks in 3, 6, 12, 150:  # recorded events spare the judge some work, and must not change its mind
            recorded, blind = (ns.simulate(build(data), ticks, record=record) for record in (True, False))
            assert recorded.outcome == blind.outcome, seed
        if run.verdict == "unsettled":
            assert (
                not periods
                or outputs[60 : -periods[0]] != outputs[60 + periods[0] :]
                or run.plan.hyperperiod * periods[0] > 80
            )
            continue
        assert run.period == periods[0], seed
        assert (run.verdict == "fixed-point") == (run.period == 1), seed
        first = min(t for t in range(151) if outputs[t : -run.period] == outputs[t + run.period :])
        assert first <= run.settled_at <= max(first, run.plan.steady_from), seed
        early = ns.simulate(build(data), until="settled")
        assert (early.verdict, early.period, early.settled_at) == (run.verdict, run.period, run.settled_at), seed
        timed = ns.simulate(build(data), early.stop)
        assert (timed.verdict, rows(timed.events)) == (run.verdict, rows(early.events)), seed
        unrecorded = ns.simulate(build(data), until="settled", record=False)
        assert (unrecorded.stop, unrecorded.outcome) == (early.stop, early.outcome), seed
        assert unrecorded.after.recurs(early.after, early.plan), seed
    assert {"fixed-point", "limit-cycle"} <= verdicts


@pytest.mark.parametrize("largest", [1, 1000, 10**9, 10**12], ids=["int8", "int16", "int32", "int64"])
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
        history.append(np.where(history[-1] @ weights[0] + history[max(tick - longest, 0)] @ weights[1] > 0, 1, -1))
    run = ns.simulate(net, ticks)
    assert len(run.events) > 40_000
    np.testing.assert_array_equal(run.trace("o"), history)


def busy_network(rng, neuron, slow_link):
    """Uneven fans, a hub, a dense read-out, a teach port, an arbiter, and a drive that starts, stops and starts."""
    net, size = ns.Network(), 90
    net.input("x", np.repeat([[0], [1], [0]], 30, axis=0))
    for name in "ab":
        net.population(name, size, neuron, bias=rng.integers(-1, 2, size) / 4)
        net.connect("x", name, np.full(size, -40))
        net.population(f"after {name}", 2, clock=ns.Periodic(2))
    for source, target in "aa", "ab", "ba":
        weights = rng.integers(-6, 7, (size, size)) * (rng.random((size, size)) < 0.06) / 2
        weights[:, 7] = 0.25
        net.connect(source, target, sparse.csr_array(weights))
    net.connect("a", "after a", rng.integers(-3, 4, (size, 2)), delay=3 if slow_link else 1)
    if not isinstance(neuron, ns.Threshold):
        net.connect("b", "after a", np.zeros((size, 2)), format="s8/4", rule=ns.WidrowHoff(1 / 16))
        net.connect("a", "after a", np.eye(size, 2), port="teach")
        net.connect("b", net.population("winner", 1, ns.WinnerTakeAll()), np.ones(size))
    return net


@pytest.mark.parametrize("slow_link", [False, True])
@pytest.mark.parametrize(
    "neuron", [ns.Threshold(levels=[-1, 1]), ns.Leaky(2, "tanh"), ns.Stochastic()], ids=lambda n: type(n).__name__
)
def test_delivering_in_bulk_equals_the_definition(neuron, slow_link):
    net, ends, events = busy_network(np.random.default_rng(3), neuron, slow_link), [], []
    for engine in "simpy", "compiled":
        simulator = ns.Simulator(net, engine=engine)
        start = replace(simulator.state, stuck=np.isin(range(net.size), [5, 100]))
        for _ in range(4 * (engine == "compiled")):  # until the network has proven busy
            simulator.restart(start)
            simulator.run(25, record=False)
        simulator.restart(start)
        runs = [
            simulator.run(ticks, record=record) for ticks, record in [(11, False), (9, True), (57, False), (5, True)]
        ]
        ends.append([run.after for run in runs])
        events.append([rows(run.events) for run in runs])
    laid_out = simulator._execution._network.bulk
    assert laid_out.weights.size
    assert np.count_nonzero(laid_out.break_even < NEVER) == 2 - slow_link
    assert events[0] == events[1]
    for definition, ours in zip(*ends, strict=True):
        assert ours.recurs(definition, simulator.plan)
        np.testing.assert_array_equal(ours.aged(ours.recent), definition.aged(definition.recent))
        assert (ours.changed_at, ours.loss_counts.tolist()) == (definition.changed_at, definition.loss_counts.tolist())


def in_bulk(plan):
    """A compiled network whose bulk delivery is laid out from the start, and not only once it has proven busy."""
    network = CompiledNetwork(plan)
    network.bulk = spmv_layout.lay_out_bulk(network.wiring, network.delay_ring, network.bulk.weights.dtype)
    return network


@pytest.mark.parametrize("batch", batches(1, 16))
def test_networks_wider_than_a_set_of_lanes_equal_the_definition(batch):
    """They are wide enough to have several strides, tiles and groups in lockstep, and to be delivered in bulk."""
    seen = Counter()
    for seed in seeds(batch):
        rng, data = (
            np.random.default_rng(seed),
            (SpikingMaker if seed % 4 == 2 else Maker)(seed, largest=(50, 80)).network(),
        )
        for connection in data["connections"][: None if seed % 2 else -1]:
            connection["delay"] = 1
        for population in data["populations"].values():
            if rng.random() < 0.4 and seed % 4 != 2:
                population["clock"] = {"type": "synchronous"}
        if seed % 4 == 0:  # groups whose members are not neighbours
            clock = {"type": "periodic", "period": 2, "phase": rng.integers(2, size=80)}
            data["populations"]["scattered"] = {"size": 80, "neuron": "stochastic", "clock": clock}
            data["connections"].append(
                {"from": "scattered", "to": "scattered", "weights": rng.integers(-2, 3, (80, 80))}
            )
        if seed % 4 == 1:  # one delay, or several, that bulk delivery must put in the delay ring
            size = 40
            data["populations"]["late"] = {"size": size, "neuron": {"type": "stochastic"}}
            delay = rng.integers(1, 4, (size, size)) if seed % 8 == 1 else 3
            late = sparse.csr_array(rng.integers(-2, 3, (size, size)) / 4)
            data["connections"].append({"from": "late", "to": "late", "weights": late, "delay": delay})
        if seed % 4 == 3:  # timers that strike often enough for bulk delivery
            data["populations"]["timed"] = {
                "size": 40,
                "neuron": "stochastic",
                "clock": {"type": "poisson", "mean": 1.2},
            }
            data["connections"].append({"from": "timed", "to": "timed", "weights": rng.integers(-2, 3, (40, 40)) / 4})
        if is_refused_for_exploding(build(data)):
            continue
        definition = ns.Simulator(build(data), seed, "simpy")
        state, plan = definition.state, definition.plan
        # A flipped bit can leave a weight outside its clip, where it stays until its PE next learns.
        weights = np.where(rng.random(state.weights.size) < 0.1, ~state.weights * 3, state.weights)
        for link in plan.learners:
            weights[link.learned] = weights[link.learned].clip(link.word.format.low, link.word.format.high)
        state = replace(state, weights=weights, stuck=rng.random(plan.size) < 0.05 * (seed % 4 == 0))
        network = in_bulk(plan)
        for ticks in 3, 7:  # the second starts from a state with events on their way
            executions = CompiledExecution(network, seed_key(seed), state), SimpyExecution(plan, seed_key(seed), state)
            for execution in executions:
                execution.advance(execution.tick + ticks)
            ours, state = (execution.state() for execution in executions)
            assert ours.recurs(state, plan), seed
            assert (ours.changed_at, ours.loss_counts.tolist()) == (state.changed_at, state.loss_counts.tolist()), seed
        groups = network.groups
        seen.update(
            scattered=any(group.members >= 0 for group in groups),
            merged=any(group.populations.stop > group.populations.start + 1 for group in groups),
            strides=any(record.stride < record.size for record in network.layout.populations),
            dense=network.bulk.dense.any(),
            gathered=not network.bulk.dense.all(),
            delayed=(network.bulk.targets >= network.delay_ring.start).any(),
            timed=any(
                g.clock in TIMED and least < NEVER for g, least in zip(groups, network.bulk.break_even, strict=True)
            ),
            out_of_line=not network.bulk.in_line.all(),
        )
    assert min(seen.values()) > 0, seen


@pytest.mark.parametrize("clock", ["chessboard", "poisson"])
@pytest.mark.parametrize("kind", ["leaky", "spiking", "lfsr"])
def test_scattered_pes_with_their_own_parameters_equal_the_definition(kind, clock):
    """More than a stride of them strike at once, so they are gathered into lanes, with some left over."""
    rng = np.random.default_rng(0)
    size = 600
    taus = rng.integers(2, 6, size)
    thetas = rng.integers(1, 5, size) / 4
    neurons = {
        "leaky": ns.Leaky(taus, "tanh", theta=thetas),
        "spiking": ns.IntegrateAndFire(taus, thetas, refractory=rng.integers(3, size=size)),
        "lfsr": ns.Stochastic(theta=thetas, generator="lfsr"),
    }
    clocks = {"chessboard": ns.Periodic(2, np.arange(size) % 2), "poisson": ns.Poisson(2)}
    net = ns.Network()
    net.input("x", rng.integers(-4, 9, (12, size)) / 4)
    net.population("o", size, neurons[kind], clocks[clock])
    net.connect("x", "o", ns.one_to_one(size), tau=None if kind == "lfsr" else 2)
    ours, definition = (ns.Simulator(net, engine=engine) for engine in ("compiled", "simpy"))
    events = ours.run(12).events
    assert (events["population"] == "o").sum() > size / 2
    assert rows(events) == rows(definition.run(12).events)
    assert np.array_equal(ours.state.variables, definition.state.variables)


@pytest.mark.parametrize(("longest", "period", "spread"), [(9, 1, True), (9, 25, True), (3000, 1, False)])
def test_many_delays_equal_numpy(longest, period, spread):
    """Short ones go through the ring of future sums, which slow clocks leave idle; long ones go bundle by bundle."""
    rng, size, ticks = np.random.default_rng(longest), 60, 300
    weights, delays = rng.integers(-9, 10, (size, size)), rng.integers(1, 10, (size, size))
    delays[0] = longest
    history = np.tile(rng.choice([-1, 1], size), (ticks + 1, 1))
    net = ns.Network()
    net.population("o", size, ns.Threshold(levels=[-1, 1]), ns.Periodic(period), initial=history[0])
    net.connect("o", "o", weights, delay=delays)
    for tick in range(period, ticks + 1, period):
        latched = history[np.maximum(tick - delays, 0), np.arange(size)[:, None]]
        history[tick:] = np.where((latched * weights).sum(0) > 0, 1, -1)
    simulator = ns.Simulator(net)
    assert (CompiledNetwork(simulator.plan).delay_ring.depth > 0) == spread
    np.testing.assert_array_equal(simulator.run(103).trace("o"), history[:104])
    np.testing.assert_array_equal(simulator.copy().run(ticks - 103).trace("o"), history[103:])


def test_populations_that_the_kernel_merges_equal_numpy():
    rng, net, levels = np.random.default_rng(0), ns.Network(), [(-1, 1)] * 3 + [(0, 1)] * 2
    weights, outputs = rng.integers(-9, 10, (5, 6, 6)), [rng.choice(pair, 6) for pair in levels]
    for number, pair in enumerate(levels):
        net.population(str(number), 6, ns.Threshold(number, pair), initial=outputs[number])
    for number in range(5):
        net.connect(str((number - 1) % 5), str(number), weights[number])
    simulator = ns.Simulator(net)
    assert len(CompiledNetwork(simulator.plan).groups) == 2
    for _ in range(20):
        outputs = [np.where(outputs[k - 1] @ weights[k] > k, high, low) for k, (low, high) in enumerate(levels)]
        np.testing.assert_array_equal(list(simulator.step().final.values()), outputs)


@pytest.mark.parametrize(
    "neuron",
    [
        ns.McCullochPitts("relu", format="u6/4"),
        ns.McCullochPitts("tanh", argument_format="s8/6"),
        ns.Leaky(7, "sigmoid", state_format=ns.Fixed("s6/4", "half-away", "wrap")),
        ns.IntegrateAndFire(3, 0.5, refractory=2, state_format="s5/3"),
        ns.Stochastic([2, 1, 0.3], hold=4),
    ],
    ids=lambda neuron: type(neuron).__name__,
)
@pytest.mark.parametrize("stuck", [[], [10, 50]])
def test_firing_in_whole_vectors_equals_firing_one_by_one(neuron, stuck):
    rng, net, size, runs = np.random.default_rng(2), ns.Network(), 75, []
    net.input("x", rng.integers(-8, 9, (12, 3)) / 4)
    net.connect("x", net.population("o", size, neuron), rng.normal(size=(3, size)))
    net.connect("o", "o", rng.normal(size=(size, size)) / 9)
    for engine in "compiled", "simpy":
        simulator = ns.Simulator(net, engine=engine)
        simulator.restart(replace(simulator.state, stuck=np.isin(range(net.size), stuck)))
        runs.append(simulator.run(15))
    assert rows(runs[0].events) == rows(runs[1].events)
    assert runs[0].after.same_memory(runs[1].after)
    assert runs[0].counters == runs[1].counters
    assert isinstance(neuron, ns.Stochastic) or any(map(any, runs[0].counters.values()))


@pytest.mark.parametrize("rounding", ["half-even", "stochastic"])
@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_learning_in_whole_vectors_equals_learning_one_by_one(rounding, overflow):
    """The random networks are too narrow to fill a vector register."""
    rng, net, size = np.random.default_rng(1), ns.Network(), 75
    format = ns.Fixed("s9/7", rounding, overflow)
    net.input("x", rng.integers(-8, 9, (12, size)) / 8)
    net.population("o", size, ns.McCullochPitts("tanh", format="s8/6"))
    rules = ns.Oja(0.3), ns.Hebb(1 / 7, decay=0.01), ns.GeneralDelta("(x - w) * w * w / 3")
    for source, rule in zip("xox", rules, strict=True):
        net.connect(source, "o", rng.uniform(-1.9, 1.9, (size, size)) * (1 - np.eye(size)), format=format, rule=rule)
    ours, definition = (ns.simulate(net, 6, engine=engine) for engine in ("compiled", "simpy"))
    assert ours.after.same_memory(definition.after)
    assert ours.counters == definition.counters
    assert ours.counters["o->o"].lost > 0 < sum(ours.counters["o->o"][:2])


def test_engines_go_on_alike_from_a_verdict_with_many_delays_and_slow_clocks():
    """The search for a cycle may stop on an idle tick, with sums still waiting in the ring of the future."""
    for seed in range(40):
        rng, net, futures = np.random.default_rng(seed), ns.Network(), []
        net.population("o", 2, ns.Threshold(levels=[-1, 1]), ns.Periodic(12, seed % 12), initial=[-1, 1])
        net.connect("o", "o", [[0, 1], [1, 0]], delay=rng.integers(1, 4, (2, 2)))
        for engine in "simpy", "compiled":
            simulator = ns.Simulator(net, engine=engine)
            futures.append((simulator.run(until="settled").outcome, rows(simulator.run(24).events)))
        assert futures[0] == futures[1], seed
        assert len(futures[0][1]) == 4, seed


def balanced_spiking(seed):
    """Two populations that lowering gives 32-bit formats, with a read-out of plain threshold PEs."""
    rng, net = np.random.default_rng(seed), ns.Network()
    sizes = {"a": int(rng.integers(17, 90)), "b": 300 if seed == 1 else int(rng.integers(1, 40))}
    net.poisson("drive", 40, [0.02, 0.6][seed % 2])
    for name, size in sizes.items():
        each = size if rng.random() < 0.5 else None
        subtract = bool(rng.random() < 0.4)
        neuron = ns.IntegrateAndFire(
            tau=rng.uniform(1, 9, each),
            theta=rng.uniform(0.5, 1.5, each),
            reset=rng.uniform(-1, 0, each),
            refractory=rng.integers(0, 3, each),
            subtract=subtract,
            reset_delay=not subtract and bool(rng.random() < 0.5),
        )
        net.population(name, size, neuron, bias=rng.uniform(0, 3, size), initial_state=rng.random(size))
    for target, size in sizes.items():
        net.connect("drive", target, ns.random_sparse(40, size, 0.3, in_degree=2, seed=seed), port="state")
        for source, options in ("a", {"tau": rng.uniform(1, 5, size)}), ("b", {"tau": 3}), ("a", {}):
            weights = rng.normal(size=(sizes[source], size)) / sizes[source]
            net.connect(source, target, weights, delay=int(rng.integers(1, 4)), **options)
    net.connect("a", net.population("busy", 2, ns.Threshold([3, 9])), np.ones((sizes["a"], 2)))
    return net


@pytest.mark.parametrize("seed", batches(6, 40))
def test_spiking_pes_in_32_bit_lanes_equal_the_definition(seed):
    net = balanced_spiking(seed)
    ours, definition = (ns.Simulator(net, seed, engine) for engine in ("compiled", "simpy"))
    assert CompiledNetwork(ours.plan).narrow
    for ticks in 30, 10:
        runs = ours.run(ticks), definition.run(ticks)
        assert len(runs[0].spikes("a")) > 10
        assert rows(runs[0].events) == rows(runs[1].events)
        assert runs[0].after.same_memory(runs[1].after)
        assert not any(map(any, runs[1].counters.values()))
        for simulator in ours, definition:
            ns.inject(simulator, ns.Dead("a", [3]))
    assert rows(ns.simulate(frozen(net), 30, seed, engine="simpy").events) == rows(ns.simulate(net, 30, seed).events)


def test_a_spiking_network_in_32_bits_comes_to_rest_on_both_engines():
    net = ns.Network()
    net.population("o", 40, ns.IntegrateAndFire(5), bias=np.linspace(0, 0.9, 40))
    net.connect(net.spikes("x", [[3]]), "o", np.full(40, 2.0), tau=4)
    ours, definition = (ns.simulate(net, until="settled", engine=engine) for engine in ("compiled", "simpy"))
    assert CompiledNetwork(ours.plan).narrow
    assert (ours.outcome, rows(ours.events)) == (definition.outcome, rows(definition.events))
    assert ours.verdict == "fixed-point"
    np.testing.assert_allclose(ours.states["o"], np.linspace(0, 0.9, 40), atol=1e-6)

"""A description that names no format gets the answer of its real-valued model, or an error."""

import numpy as np
import pytest
from scipy.signal import lfilter

import neurosim as ns
from neurosim.lowering.formats.trial import run_trial
from neurosim.lowering.lower import incoming_weights
from tests.engines.random_networks import frozen
from tests.lowering.stable_networks import Stack, softplus

FULL = pytest.mark.full


def assert_follows(found, expected):
    assert np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max()


def assert_follows_the_twin(network, ticks):
    signals = [*network.populations, *(connection for connection in network.connections if connection.rule)]
    run, twin = (ns.simulate(network, ticks, engine=engine, record=signals) for engine in (None, "float"))
    for signal in signals:
        assert_follows(run.trace(signal), twin.trace(signal))


def loop(gain, drive=(1,), neuron=None, depth=1, hold=1, **population):
    net = ns.Network()
    source = net.input("x", np.reshape(drive, (-1, 1)), hold)
    for number in range(depth):
        target = net.population("o" * (number + 1), 1, neuron or ns.McCullochPitts("linear"), **population)
        net.connect(source, target, [[1]])
        net.connect(target, target, [[gain]])
        source = target
    return net


UNTABULATED = 183  # a softplus whose outputs are below 1, and whose arguments reach -160,000
MORE_SEEDS = [pytest.param(seed, marks=FULL) for seed in range(116, 200) if seed != UNTABULATED]


def test_an_activation_that_no_table_can_follow_is_refused():
    with pytest.raises(ns.LimitError, match="'h3': activation: no table can follow"):
        ns.Simulator(Stack(UNTABULATED).network())


@pytest.mark.parametrize("tau", [1e30, 1e300])
def test_a_vast_time_constant_is_refused_by_name(tau):
    net = loop(0.5, [1, -0.35, 1], ns.Leaky(tau))
    with pytest.raises(ns.LimitError, match="with so long a tau"):
        ns.Simulator(net)


@pytest.mark.parametrize("seed", [*range(100, 116), *MORE_SEEDS])
def test_random_stable_networks_follow_a_float64_reference(seed):
    stack = Stack(seed)
    run = ns.simulate(stack.network(), 250)
    for name, expected in stack.reference(250).items():
        assert_follows(run.trace(name), expected)


@pytest.mark.parametrize("seed", range(3))
def test_deep_stacks_follow_it_too(seed):
    stack = Stack(seed, depth=16, activations=("relu", "linear", "leaky relu"), largest_gain=0.5)
    run = ns.simulate(stack.network(), 300)
    for name, expected in stack.reference(300).items():
        assert_follows(run.trace(name), expected)


@pytest.mark.parametrize("activation", [softplus, np.exp, np.sin, np.arctan, np.square, np.cosh, np.abs])
@pytest.mark.parametrize("scale", [1e-6, 1, 7.9, 60])
def test_any_function_follows_its_formula(activation, scale):
    drives = scale * np.linspace(-1, 1, 41) ** 3
    net = ns.Network()
    net.connect(net.input("x", drives), net.population("o", 41, ns.McCullochPitts(activation)), np.eye(41))
    assert_follows(ns.simulate(net, 1).final["o"], activation(drives))


@pytest.mark.parametrize(
    ("activation", "drives"),
    [(np.log, [2, 50]), (np.exp, [-100, -95]), (ns.Sigmoid(), [-40, -37]), (ns.Tanh(1e6), [1e-7, -2e-6, 1])],
)
def test_a_table_goes_where_its_arguments_are(activation, drives):
    net = ns.Network()
    net.population("o", len(drives), ns.McCullochPitts(activation), bias=drives)
    assert_follows(ns.simulate(net, 1).final["o"], activation(np.array(drives, float)))


def test_a_function_with_a_jump_keeps_its_levels():
    net = ns.Network()
    net.population("o", 4, ns.McCullochPitts(np.sign), bias=[-2, -0.001, 0, 0.001])
    assert ns.simulate(net, 1).final["o"].tolist() == [-1, -1, 0, 1]


def test_an_interpolated_table_is_small_and_fine():
    drives = np.linspace(-20, 20, 1001) * np.pi / 3
    net = ns.Network()
    net.population("o", 1001, ns.McCullochPitts("tanh"), bias=drives)
    run = ns.simulate(net, 1)
    assert np.abs(run.final["o"] - np.tanh(drives)).max() < 1e-5
    assert len(run.plan.groups["o"].table) <= 4097
    assert not any(map(any, run.counters.values()))  # its flat ends are no overflow
    np.testing.assert_array_equal(frozen(net)["o"].neuron.activation(drives), run.final["o"])


@pytest.mark.parametrize("weight", [1e5, 1e8, 1e-8])
def test_outputs_past_63_bits_do_not_wrap(weight):
    net = ns.Network()
    layer = net.input("x", [1.5])
    for number in range(4):
        layer = net.connect(layer, net.population(f"h{number}", 1, ns.McCullochPitts("relu")), [[weight]]).target
    run = ns.simulate(net, 5)
    assert run.final[layer] == pytest.approx(1.5 * weight**4, rel=1e-6, abs=0)
    assert run.trace(layer)[-1] == run.events.value.iloc[-1] == run.final[layer]


@pytest.mark.parametrize("gain", [0.99, 0.999, -0.999, 1 - np.pi / 3000, 0.9999])
@pytest.mark.parametrize("drive", [1e-6, 1, 1e6])
def test_a_slow_loop_reaches_its_limit(gain, drive):
    run = ns.simulate(loop(gain, [drive]), until="settled", record=False)
    assert run.verdict.is_rest
    assert run.final["o"] == pytest.approx(drive / (1 - gain), abs=1e-3 * drive / (1 - max(gain, 0)))


@pytest.mark.parametrize(
    ("neuron", "depth", "gain", "limit"),
    [
        (ns.McCullochPitts("relu"), 3, 0.99, 1e6),
        (ns.Leaky(10, "relu"), 1, 0.999, 1e3),
        (ns.Leaky(1000), 4, 0.5, 16),
        (ns.Leaky(300), 1, -200, 1 / 201),  # with a shorter time constant it would explode
        pytest.param(ns.McCullochPitts("linear"), 3, 0.999, 1e9, marks=FULL),
    ],
)
def test_slow_loops_stack(neuron, depth, gain, limit):
    run = ns.simulate(loop(gain, neuron=neuron, depth=depth), until="settled", record=False)
    assert run.verdict.is_rest
    assert run.final["o" * depth] == pytest.approx(limit, rel=1e-3)


def test_a_network_that_is_stable_only_because_its_pes_take_turns():
    weights = -0.9 * (1 - np.eye(8))
    net = ns.Network()
    net.population("o", 8, ns.McCullochPitts("linear"), "sequential", bias=np.arange(8) / 1000)
    net.connect("o", "o", weights)
    expected = np.linalg.solve(np.eye(8) - weights, np.arange(8) / 1000)
    assert_follows(ns.simulate(net, until="settled", record=False).final["o"], expected)


def tables():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=20_000)
    yield "noise", noise
    yield "an outlier", np.where(np.arange(20_000) == 13_579, 1e5, noise)
    yield "a late pulse", np.arange(20_000) == 17_000
    yield "a long step", np.arange(20_000) < 19_000
    yield "a ramp", np.arange(20_000) * 1e-6


@pytest.mark.parametrize(("name", "table"), list(tables()), ids=[name for name, _ in tables()])
@pytest.mark.parametrize(("gain", "tau"), [(0.5, 1), (0.999, 1), (0.5, 5000), (1, 1)])
def test_long_input_tables(name, table, gain, tau):
    run = ns.simulate(loop(gain, table * 1.0, ns.Leaky(tau)), 20_000)
    assert_follows(run.trace("o")[1:, 0], lfilter([1 / tau], [1, (1 - gain) / tau - 1], table * 1.0))


@pytest.mark.parametrize("rate", [0.05, 1e-3])
@pytest.mark.parametrize(("input_scale", "target_scale"), [(1, 1), (1e3, 1e-3), (1e-4, 1)])
def test_the_delta_rule_follows_the_twin(rate, input_scale, target_scale):
    inputs = np.random.default_rng(0).normal(size=(1500, 3))
    net = ns.Network()
    net.population("o", 1, ns.McCullochPitts("linear"))
    net.connect(net.input("x", inputs * input_scale), "o", [0, 0, 0], rule=ns.WidrowHoff(rate / input_scale**2))
    net.connect(net.input("y", inputs @ [[2], [-1], [0.3]] * target_scale), "o", [[1]], port="teach")
    assert_follows_the_twin(net, 1500)


@FULL
def test_the_delta_rule_follows_it_in_a_layer_too_large_for_a_long_trial():
    size = 1000
    rows = np.random.default_rng(0).normal(size=(60 + size, size)) / np.sqrt(size)
    inputs, targets, start = np.split(rows, [30, 60])
    net = ns.Network()
    net.population("o", size, ns.McCullochPitts("linear"))
    net.connect(net.input("x", inputs), "o", start, rule=ns.WidrowHoff(0.01))
    net.connect(net.input("y", targets), "o", ns.one_to_one(size), port="teach")
    run, twin = (ns.simulate(net, 30, engine=engine) for engine in (None, "float"))
    assert_follows(run.trace("o"), twin.trace("o"))
    assert_follows(run.weights[0], twin.weights[0])


def test_a_deep_chain_that_comes_to_rest_gets_a_short_trial():
    calls = []

    def counted_tanh(net):
        calls.append(np.size(net))
        return np.tanh(net)

    depth = 40
    net = loop(0, neuron=ns.McCullochPitts(counted_tanh), depth=1)
    for number in range(1, depth):
        net.connect(
            net.populations[-1], net.population(f"p{number}", 1, ns.McCullochPitts(counted_tanh), bias=3), [[0.01]]
        )
    calls.clear()
    run_trial(net, incoming_weights(net))
    assert depth < len(calls) < depth * depth / 2  # a change would take `depth` steps to cross it


@pytest.mark.parametrize("rule", [ns.Oja(0.01), ns.Oja(0.001), ns.Hebb(0.001, decay=0.01), ns.Grossberg(0.01)], ids=str)
def test_other_rules_follow_the_twin(rule):
    inputs = np.random.default_rng(0).normal(size=(2500, 3)) * [2, 1, 0.5]
    net = ns.Network()
    net.population("o", 2, ns.McCullochPitts("linear" if isinstance(rule, ns.Oja) else "tanh"))
    net.connect(net.input("x", inputs), "o", np.full((3, 2), [0.01, -0.03]), rule=rule)
    assert_follows_the_twin(net, 2500)


def test_a_faint_source_beside_a_strong_one():
    net = ns.Network()
    net.population("faint", 1, ns.McCullochPitts("linear"), bias=np.pi * 1e-25)
    net.population("o", 1, ns.McCullochPitts("linear"), bias=1)
    net.connect("faint", "o", [[1]])
    assert_follows_the_twin(net, 3)


@pytest.mark.parametrize("start", [1e-3, 1e-5, 1e-6])
def test_a_tiny_start_leaves_an_unstable_origin(start):
    rng = np.random.default_rng(0)
    net = ns.Network()
    net.population("o", 60, ns.Leaky(10, "tanh"), initial_state=start * rng.normal(size=60))
    net.connect("o", "o", 2 * rng.normal(size=(60, 60)) / 60**0.5)
    assert np.abs(ns.simulate(net, 1000, record=False).final["o"]).max() > 0.5


def test_what_63_bits_cannot_follow_is_refused():
    mixed = ns.Network()
    mixed.input("x", [np.pi * 1e6, np.pi * 1e-6])
    mixed.connect("x", mixed.population("o", 1, ns.McCullochPitts("linear")), [1e-6, 1e6])
    rippled = ns.Network()
    rippled.population("o", 2, ns.McCullochPitts(np.sin), bias=[1e8, -1e8])
    seed = loop(2, [0], ns.McCullochPitts("tanh"), initial=1e-14)
    for network in mixed, rippled, seed, loop(1 - 1e-7):
        with pytest.raises(ns.LimitError, match="can follow"):
            ns.Simulator(network)


def test_formats_depend_on_the_description_alone():
    network = Stack(3).network(ns.Poisson(3))
    formats = ns.simulate(network, 1).formats
    assert ns.simulate(network, 50, seed=9, engine="simpy", record=False).formats == formats


def test_damage_keeps_the_formats():
    simulator = ns.Simulator(loop(0.5, neuron=ns.Leaky(3, softplus)))
    formats = simulator.run(20).formats
    damaged = ns.inject(simulator, ns.Cut("o->o", [(0, 0)])).run(100)
    assert all(damaged.formats[signal] == formats[signal] for signal in ("o.output", "o.state", "o.argument"))
    assert damaged.final["o"] == pytest.approx(softplus(1), rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"until": "settled"}, {"record": ["o"], "every": 7}, {"stream": len}])
def test_an_overflow_stops_the_run_at_its_tick_and_leaves_no_trace(options, engine):
    simulator = ns.Simulator(loop(1.1), engine=engine)
    top = simulator.run(5).formats["o.output"].format.max
    tick = int(np.ceil(np.log(top / 10 + 1) / np.log(1.1)))
    with pytest.raises(ns.LimitError, match=rf"'o.output' overflowed at tick {tick}:.*name a wider format"):
        simulator.run(10_000, **options)
    assert simulator.tick == 5
    assert simulator.run(tick - 6).final["o"] == pytest.approx(10 * (1.1 ** (tick - 1) - 1), rel=1e-3)


def test_no_value_after_an_overflow_is_streamed():
    tables = []
    with pytest.raises(ns.LimitError):
        ns.simulate(loop(1.1), 10_000, stream=tables.append)
    for table in tables:
        np.testing.assert_allclose(table.value, 10 * (1.1**table.tick - 1), rtol=1e-3)


def test_weights_overflow_too_but_a_clip_does_not():
    def hebbian(clip):
        net = ns.Network()
        net.population("o", 1, ns.McCullochPitts("linear", format="s32/0"))
        net.connect(net.input("x", [1]), "o", [[1]], rule=ns.GeneralDelta("w", clip=clip))
        return net

    with pytest.raises(ns.LimitError, match=r"'x->o' overflowed at tick.*clip"):
        ns.simulate(hebbian(None), 100)
    assert ns.simulate(hebbian(5), 100).weights[0].item() == 5


def test_export_freezes_open_formats_as_saturating_ones(tmp_path):
    ns.export(loop(1.5), tmp_path)
    model = ns.load(tmp_path / "model.npz")
    run = ns.simulate(model, 200)
    assert model["o"].neuron.format == ns.simulate(loop(1.5), 1).formats["o.output"].format
    assert run.final["o"] == model["o"].neuron.format.max
    assert run.counters["o.output"].saturations > 0

"""Users' own PEs, rules and SimPy processes."""

import math

import numpy as np
import pytest

import neurosim as ns


class Copycat(ns.PE):
    def fire(self):
        return int(self.net > 0.5)


class Speller(ns.PE):
    def start(self):
        self.output = ""

    def fire(self):
        return self.output + "ab"[self.inputs["x"][0]]


class Shelf(ns.PE):
    def start(self):
        self.output = np.zeros(2)

    def fire(self):
        self.output[self.tick % 2] += 1
        return self.output


class Listener(ns.PE):
    def start(self):
        self.heard = []

    def fire(self):
        self.heard.append(self.inputs["shelf"][0].tolist())
        return 0


def test_a_python_pe_equals_the_neuron_that_it_imitates():
    def events(neuron):
        net, rng = ns.Network(), np.random.default_rng(0)
        net.population("o", 8, neuron, ns.Poisson(3), initial=[1, 0] * 4)
        net.connect("o", "o", rng.integers(-3, 4, (8, 8)), delay=rng.integers(1, 5, (8, 8)))
        net.connect("o", net.population("sum", 1, ns.McCullochPitts("linear")), np.ones(8))
        return ns.simulate(net, 100).events.to_numpy().tolist()

    assert len(expected := events(ns.Threshold(0.5))) > 30
    assert events(Copycat) == expected


def test_a_signal_may_be_of_any_type():
    net = ns.Network()
    net.connect(net.input("x", [[0], [1], [0]]), net.population("word", 1, Speller), [[1]])
    run = ns.simulate(net, 3)
    assert run.events["value"].tolist() == ["a", "ab", "aba"]
    assert run.trace("word")[:, 0].tolist() == ["", "a", "ab", "aba"]
    assert (run.engine, run.verdict, run.final["word"][0]) == ("simpy", "unsettled", "aba")


def test_an_output_changed_in_place_still_takes_its_delay():
    net = ns.Network()
    net.connect(net.population("shelf", 1, Shelf), net.population("ear", 1, Listener), [[1]], delay=2)
    assert ns.simulate(net, 4).pes["ear"][0].heard == [[0, 0], [0, 0], [0, 1], [1, 1]]


def test_what_cannot_work_with_python_pes_says_why(tmp_path):
    net = ns.Network()
    net.connect(net.input("x", [0]), net.population("word", 1, Speller), [[1]])
    with pytest.raises(ns.InputError, match=r"'word' is made of Python PEs.*simpy"):
        ns.Simulator(net, engine="compiled")
    for attempt in (
        lambda: ns.simulate(net, until="settled"),
        ns.Simulator(net).copy,
        lambda: ns.save(net, tmp_path / "n"),
    ):
        with pytest.raises(ns.InputError, match="Python"):
            attempt()
    net.connect("word", net.population("o", 1), [[1]])
    with pytest.raises(ns.InputError, match="'word' feeds built-in neurons"):
        ns.simulate(net, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tick", [2, 50])
def test_python_pes_that_stopped_halfway_do_not_go_on(tick):
    class Interrupted(ns.PE):
        def fire(self):
            if (self.tick, self.index) == (tick, 0):
                raise KeyboardInterrupt
            return self.tick

    net = ns.Network()
    net.population("p", 2, Interrupted)
    simulator = ns.Simulator(net)
    with pytest.raises(KeyboardInterrupt):
        simulator.run(100)
    with pytest.raises(ns.InputError, match="stopped halfway; make a new Simulator"):
        simulator.run(100)


def test_a_rule_with_any_function_runs_on_simpy():
    net = ns.Network()
    rule = ns.GeneralDelta(lambda x, y, o, w: math.tanh(x) - w / 2)
    net.connect(net.input("x", [1]), net.population("o", 1), [[0]], format="s16/8", rule=rule)
    assert ns.simulate(net, 1).weights[0].item() == round(256 * math.tanh(1)) / 256
    with pytest.raises(ns.InputError, match="rule of 'x->o' is not plain arithmetic"):
        ns.simulate(net, 1, engine="compiled")


def test_outside_processes_drive_and_probe_whole_ticks():
    net = ns.Network()
    net.connect(net.input("x", [0], format="u4/2"), net.population("o", 1, ns.Threshold(0.5)), [[1]], delay=2)
    simulator, seen = ns.Simulator(net, engine="simpy"), []

    def stimulus(env):
        simulator.drive("x", 0.75)
        yield env.timeout(50)
        simulator.drive("x", 0.5)

    def probe(env):
        while True:
            seen.append((env.now, simulator.outputs("o").item()))
            yield env.timeout(1)

    for process in probe, stimulus:
        simulator.env.process(process(simulator.env))
    run = simulator.run(60)
    assert run.events["tick"].tolist() == [2, 52]
    assert seen == [(tick, int(2 <= tick < 52)) for tick in range(61)]
    assert run.verdict == "unsettled"


def test_formats_leave_room_for_every_value_that_can_be_driven():
    net = ns.Network()
    net.connect(net.input("heater", [0]), net.population("room", 1, ns.Leaky(2, "linear")), [[30]])
    net.connect(net.input("sun", [np.e]), net.population("roof", 1, ns.Leaky(2, "linear")), [[30]])
    simulator = ns.Simulator(net, engine="simpy")
    for name, value in ("heater", 2), ("sun", 3.9):
        with pytest.raises(ns.InputError, match="give the input a format"):
            simulator.drive(name, value)
    simulator.drive("heater", 1)
    simulator.drive("sun", -np.e)
    final = simulator.run(60).final
    np.testing.assert_allclose([*final["room"], *final["roof"]], [30, -30 * np.e], rtol=1e-6)


def test_driving_is_checked():
    net = ns.Network()
    net.connect(net.input("x", [0]), net.population("o", 1), [[1]])
    with pytest.raises(ns.InputError, match="give the input a format"):
        ns.Simulator(net, engine="simpy").drive("x", 0.5)
    with pytest.raises(ns.InputError, match="only an input"):
        ns.Simulator(net, engine="simpy").drive("o", 1)
    with pytest.raises(ns.InputError, match="engine='simpy'"):
        ns.Simulator(net).env  # noqa: B018

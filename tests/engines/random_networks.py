"""Seeded random networks, as the plain data of a network file."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

import neurosim as ns
from neurosim.errors import FormatOverflowError
from neurosim.files.network_file import network_from
from neurosim.lowering.formats.naming import with_formats
from neurosim.lowering.lower import lower

ROUNDINGS = ["floor", "zero", "half-up", "half-away", "half-even"]
NEURONS = ["threshold"] * 3 + ["mcculloch-pitts", "leaky", "integrate-and-fire", "stochastic"]
CLOCKS = ["synchronous", "sequential", "periodic", "blocks", "jittered", "shuffled", "random", "poisson"]
RULES = ["hebb", "hebb", "oja", "widrow-hoff", "grossberg", "competitive", "reinforcement", "general-delta"]
EXPRESSIONS = ["0.1 * sign(y - o) * x", "x * o / 3 if w < 1 else -0.25 * abs(x)", "(x - w) * w * w / 16"]


def build(data):
    return network_from(data, Path())


def frozen(network):
    """A copy that names the formats that lowering chooses for it, so that they saturate."""
    return with_formats(network, lower(network).chosen)


def without_overflow(network, ticks, seed=0):
    """The network; or if an open format overflows within `ticks`, a copy that names its formats, and saturates."""
    try:
        ns.simulate(network, ticks, seed, record=False)
    except FormatOverflowError:
        return frozen(network)
    return network


def is_refused_for_exploding(network):
    """True if lowering refuses it. That is allowed only if its real equations grow past a million."""
    try:
        lower(network)
    except ns.LimitError:
        twin = ns.Simulator(network, engine="float")
        with suppress(FormatOverflowError):
            states = [twin.run(10, record=False).after for _ in range(100)]
            values = [np.concatenate([each.outputs, each.variables, each.weights], axis=None) for each in states]
            assert np.abs(values).max() > 1e6
        return True
    return False


class Maker:
    """With `exact`, nothing is random and every format that rounds is given, so that an oracle can follow."""

    def __init__(self, seed, exact=False, neurons=NEURONS, learning=0.3, largest=(3, 5)):
        self.rng, self.exact, self.learning = random.Random(seed), exact, learning
        self.largest_input, self.largest_population = largest
        self.neurons = [kind for kind in neurons if not (exact and kind == "stochastic")]

    def network(self):
        rng, data = self.rng, {"inputs": {}, "populations": {}, "connections": []}
        sizes = {}
        for name in ["x", "y"][: rng.randint(0, 2)]:
            sizes[name] = rng.randint(1, self.largest_input)
            values = [self.numbers(sizes[name]) for _ in range(rng.randint(1, 4))]
            data["inputs"][name] = {"values": values, "hold": rng.randint(1, 5)}
        for name in ["a", "b", "c"][: rng.randint(1, 3)]:
            sizes[name] = rng.randint(1, self.largest_population)
            data["populations"][name] = self.population(sizes[name])
        for target, population in list(data["populations"].items()):
            sources = [name for name in sizes if self.can_hear(data, population, name)]
            for source in rng.choices(sources, k=rng.randint(1, 3)) if sources else []:
                connection = self.connection(source, target, sizes)
                data["connections"].append(connection)
                if rng.random() < self.learning:
                    self.add_rule(data, connection, sizes, sources)
        return data

    def numbers(self, count):
        denominator = self.rng.choice([1, 1, 4, 10, 3])
        values = [self.rng.randint(-2 * denominator, 2 * denominator) / denominator for _ in range(count)]
        return values if self.exact or self.rng.random() < 0.85 else [value * 2**-0.5 for value in values]

    def format(self):
        rounding = self.rng.choice(ROUNDINGS + ([] if self.exact else ["stochastic"] * 3))
        fraction, overflow = self.rng.randint(0, 6), self.rng.choice(["saturate", "saturate", "wrap"])
        return {"text": f"s{fraction + self.rng.randint(3, 5)}/{fraction}", "rounding": rounding, "overflow": overflow}

    def formats(self, *keys):
        return {key: self.format() for key in keys if self.exact or self.rng.random() < 0.6}

    def population(self, size):
        rng, kind = self.rng, self.rng.choice(self.neurons)
        neuron = {"type": kind, "theta": self.numbers(size) if rng.random() < 0.5 else 0}
        population = {"size": size, "neuron": neuron, "clock": self.clock(size), "bias": self.numbers(size)}
        if kind in ("threshold", "integrate-and-fire", "stochastic"):
            neuron["levels"] = rng.choice([[0, 1], [-1, 1], [-0.5, 0.1]])
            population["initial"] = rng.choices(neuron["levels"], k=size)
        else:
            population["initial"] = rng.choices([-1, 0, 1], k=size)
            neuron |= {"activation": self.activation()} | self.formats("format")
            if neuron["activation"]["type"] in ("sigmoid", "tanh", "gaussian", "extended-square"):
                neuron |= self.formats("argument_format")
        if kind == "threshold":
            neuron["tie"] = rng.choice(["low", "high", "hold"])
        if kind in ("leaky", "integrate-and-fire"):
            neuron |= {"tau": rng.choice([1, 2, 2.5, 7])} | self.formats("state_format")
            population["initial_state"] = rng.choices([-1, 0, 1], k=size)
        if kind == "integrate-and-fire":
            neuron |= {"reset": rng.choice([0, -1]), "refractory": rng.randint(0, 2)}
        if kind == "stochastic":
            neuron |= {"temperature": rng.choice([1, 0.3, [2, 1, 0]]), "hold": rng.randint(1, 6)}
        return population | (self.formats("accumulator") if rng.random() < 0.15 else {})

    def activation(self):
        straight = [
            {"type": "linear", "slope": self.rng.choice([1, -0.3]), "offset": self.rng.choice([0, 0.1])},
            {"type": "ramp", "slope": 0.5, "limit": 1.2, "level": 0.6},
            {"type": "step", "low": -1, "high": 1},
        ]
        others = [{"type": name} for name in ("relu", "sigmoid", "tanh", "gaussian", "extended-square")]
        return self.rng.choice(straight + others)

    def clock(self, size):
        rng, kind = self.rng, self.rng.choice(CLOCKS[:4] if self.exact else CLOCKS)
        if kind in ("periodic", "jittered"):
            periods = [rng.randint(1, 4) for _ in range(size)]
            jitter = [rng.randrange(period) * (kind == "jittered") for period in periods]
            return {"type": "periodic", "period": periods, "phase": rng.randint(-2, 5), "jitter": jitter}
        if kind == "blocks":
            turns = [rng.randrange(3) for _ in range(size)]
            return {"type": kind, "groups": [[pe for pe in range(size) if turns[pe] == turn] for turn in range(3)]}
        if kind == "poisson":
            return {"type": kind, "mean": rng.choice([1, 2.5, [rng.randint(1, 6) for _ in range(size)]])}
        return {"type": kind}

    def can_hear(self, data, population, source):
        spiking = data["populations"].get(source, {}).get("neuron", {}).get("type") == "integrate-and-fire"
        return not spiking or population["clock"]["type"] == "synchronous"

    def connection(self, source, target, sizes):
        rng, shape = self.rng, (sizes[source], sizes[target])
        weights = np.reshape(self.numbers(shape[0] * shape[1]), shape)
        if rng.random() < 0.15:
            weights = weights[:, :1] * np.ones(shape)  # each source has one weight, which is stored once
        connection = {"from": source, "to": target, "weights": weights, "delay": rng.choice([1, 1, 2, 5])}
        if rng.random() < 0.35:
            connection["delay"] = np.reshape(rng.choices([1, 2, 3, 7], k=weights.size), shape)
        if rng.random() < 0.4:
            present = np.nonzero(np.reshape(rng.choices([0, 1], k=weights.size), shape))
            connection["weights"] = sparse.csr_array((weights[present], present), shape)
        if rng.random() < 0.3:
            connection["format"] = self.format()
        return connection

    def add_rule(self, data, connection, sizes, sources):
        rng, target = self.rng, connection["to"]
        two_level = "levels" in data["populations"][target]["neuron"]
        kind = rng.choice([kind for kind in RULES if two_level or kind != "reinforcement"])
        rule = {"type": kind, "rate": rng.choice([0.1, 1 / 16, -1 / 3]), "every": rng.choice([1, 1, 3])}
        if kind == "general-delta":
            rule = {"type": kind, "g": rng.choice(EXPRESSIONS)}
        rule |= {"hebb": {"decay": rng.choice([0, 0.05])}, "grossberg": {"taught": rng.random() < 0.5}}.get(kind, {})
        connection |= {"rule": rule | ({"clip": [-2, 2.3]} if rng.random() < 0.25 else {})} | self.formats("format")
        teachers = [c for c in data["connections"] if c["to"] == target and c.get("port") == "teach"]
        if kind == "competitive" and not teachers:
            connection["rule"] |= {"radius": rng.randint(0, 1), "columns": rng.choice([None, 2])}
            arbiter = f"winner of {target}"
            data["populations"][arbiter] = {
                "size": 1,
                "neuron": {"type": "winner-take-all"},
                "clock": {"type": "synchronous"},
            }
            data["connections"] += [
                {"from": target, "to": arbiter, "weights": np.ones((sizes[target], 1)), "delay": 1},
                {"from": arbiter, "to": target, "weights": np.ones((1, sizes[target])), "delay": 1, "port": "teach"},
            ]
        elif kind == "competitive":
            del connection["rule"]
        elif not teachers:
            data["connections"].append(self.connection(rng.choice(sources), target, sizes) | {"port": "teach"})


class SpikingMaker(Maker):
    """Networks with currents, the state port, per-PE constants, subtraction, Poisson sources and STDP."""

    def network(self):
        rng, data, sizes = self.rng, {"inputs": {}, "populations": {}, "connections": []}, {}
        self.period = rng.choice([1, 1, 1, 2])
        if self.period == 1:
            sizes["p"], sizes["x"] = (rng.randint(1, self.largest_input) for _ in range(2))
            rates = rng.choice([0.02, 0.3, 1.5, [rng.choice([0, 0.01, 0.8]) for _ in range(sizes["p"])]])
            data["inputs"]["p"] = {"size": sizes["p"], "rate": rates}
            data["inputs"]["x"] = {"values": [rng.choices([0, 1], k=sizes["x"]) for _ in range(12)], "hold": 2}
        for name in ["a", "b", "c"][: rng.randint(1, 3)]:
            sizes[name] = rng.randint(1, self.largest_population)
            data["populations"][name] = self.spiking_population(sizes[name], is_leaky=name == "c")
        for target in data["populations"]:
            currents = [
                {"tau": tau} | self.decay() | self.formats("current_format") for tau in self.two_taus(sizes[target])
            ]
            for source in rng.choices(list(sizes), k=rng.randint(1, 4)):
                connection = self.connection(source, target, sizes) | rng.choice([{}, {"port": "state"}, *currents])
                if rng.random() < self.learning and "c" not in (source, target):
                    rule = {"type": "stdp", "potentiation": 0.25, "depression": 0.3, "tau_pre": 4, "tau_post": 1.5}
                    connection |= {"rule": rule | rng.choice([{}, {"clip": [-2, 2.3]}])} | self.formats("format")
                elif rng.random() < self.learning / 3:
                    connection |= {"rule": {"type": "hebb", "rate": 0.1, "clip": [-2, 2]}} | self.formats("format")
                data["connections"].append(connection)
        return data

    def each_or_all(self, size, choices):
        return self.rng.choices(choices, k=size) if self.rng.random() < 0.4 else self.rng.choice(choices)

    def two_taus(self, size):
        return self.each_or_all(size, [1, 2, 2.5]), self.each_or_all(size, [3, 7, np.inf])

    def decay(self):
        return (
            {"decay_format": {"text": "s8/6", "rounding": "half-even", "overflow": "saturate"}}
            if self.rng.random() < 0.3
            else {}
        )

    def spiking_population(self, size, is_leaky):
        rng = self.rng
        neuron = {"tau": self.each_or_all(size, [1, 2, 2.5, 7, np.inf])} | self.formats("state_format") | self.decay()
        if is_leaky:
            neuron |= {
                "type": "leaky",
                "theta": 0,
                "activation": {"type": "ramp", "slope": 0.5, "limit": 1.2, "level": 0.6},
            }
            neuron |= self.formats("format")
        else:
            neuron |= {
                "type": "integrate-and-fire",
                "levels": [0, 1],
                "theta": self.each_or_all(size, [0, 1, 2, -1]),
                "reset": self.each_or_all(size, [0, -1]),
                "refractory": self.each_or_all(size, [0, 0, 1, 2]),
                "subtract": rng.random() < 0.5,
                "reset_delay": rng.random() < 0.4,
            }
        clock = {"type": "synchronous"}
        if self.period > 1:
            clock = {"type": "periodic", "period": [self.period] * size, "phase": rng.randint(0, 1)}
        population = {"size": size, "neuron": neuron, "clock": clock, "bias": self.numbers(size), "initial": 0}
        population["initial_state"] = rng.choices([-1, 0, 1], k=size)
        return population | (self.formats("accumulator") if rng.random() < 0.15 else {})

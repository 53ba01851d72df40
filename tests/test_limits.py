"""Each stated limit refuses by name, before the memory that it guards is spent."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.format import open_memmap

import neurosim as ns


def network(size=2, **connection):
    net = ns.Network()
    net.population("o", size)
    if connection:
        net.connect("o", "o", **connection)
    return net


def huge_network_file(folder):
    with (folder / "net.toml").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    ns.load(folder / "net.toml")


def huge_weights_file(folder):
    open_memmap(folder / "w.npy", "w+", np.int8, (15_000, 15_000))
    (folder / "net.toml").write_text(
        'populations.o.size = 15000\nconnections = [{from = "o", to = "o", weights = "w.npy"}]'
    )
    ns.load(folder / "net.toml")


REFUSALS = [
    ("10,000,000 PEs", lambda _: network(10**7 + 1)),
    ("10,000,000 PEs", lambda _: ns.grid(10**5, 10**5)),
    ("200,000,000 synapses", huge_weights_file),
    ("200,000,000 synapses", lambda _: ns.all_to_all(20_000)),
    ("200,000,000 synapses", lambda _: ns.random_sparse(10**5, probability=0.5)),
    ("200,000,000 synapses", lambda _: ns.random_sparse(10**5, in_degree=10**4)),
    ("200,000,000 synapses", lambda _: ns.Hopfield().fit(np.ones((1, 15_000)))),
    ("100,000 PEs on the SimPy engine", lambda _: ns.simulate(network(10**7), 1, engine="simpy")),
    (
        "10,000,000 synapses on the SimPy",
        lambda _: ns.Simulator(network(3200, weights=np.eye(3200, dtype=bool)), 0, "simpy"),
    ),
    ("65,535 ticks of delay", lambda _: network(weights=np.eye(2), delay=ns.Sweeps(70_000))),
    ("1,099,511,627,776 ticks", lambda _: ns.simulate(network(), 2**40 + 1, engine="simpy")),
    ("500,000,000 values in a trace", lambda _: ns.simulate(network(), 10**10, engine="simpy").trace("o")),
    ("32 bits in a word", lambda _: ns.Fixed("s33/0")),
    ("20 bits in a table", lambda _: ns.Table.of(abs, "s32/0", "s8/0")),
    ("28 PEs in an exact landscape.*sampl", lambda _: ns.landscape(network(29))),
    ("67,108,864 bytes in a network file", huge_network_file),
]


@pytest.mark.parametrize(("message", "attempt"), REFUSALS)
def test_refusal(message, attempt, tmp_path):
    with pytest.raises(ns.LimitError, match=message):
        attempt(tmp_path)
    tracemalloc.start()  # the second time, so that imports do not count
    try:
        with pytest.raises(ns.LimitError):
            attempt(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()

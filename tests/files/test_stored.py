"""Files that a release wrote must open, whole, in every later one.

`stored/N` holds a file of each kind at format version N, and `answers.json` holds what they gave when they were made.
Never write them again. For a new version, add a folder: `python -m tests.files.test_stored N`.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import neurosim as ns
from neurosim.engines.state import State
from neurosim.lowering.lower import lower
from neurosim.models.kinds import KINDS, new_model
from neurosim_hdl.bundle import Bundle
from tests.engines.random_networks import Maker, build
from tests.files import open_formats
from tests.hdl.checking import plain_bench

STORED = Path(__file__).parent / "stored"
X = np.tile([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]], (4, 1))
Y = np.tile([0, 1, 1], 4)
SEEDS = (3, 4, 6, 10, 12, 13)  # random networks that between them have every neuron and rule


def answer(thing):
    if isinstance(thing, ns.Network):
        thing = ns.Simulator(thing, seed=7)
    if isinstance(thing, ns.Simulator):
        thing = thing.run(12)
    if isinstance(thing, ns.Run):
        return [thing.events.to_numpy().tolist(), thing.after.weights.tolist(), thing.verdict]
    return (thing.recall if hasattr(thing, "recall") else thing.predict)(X[:3]).tolist()


def name_the_old_argument_format(simulator):
    """The changelog's upgrade step: give the format that the release chose."""
    network = simulator.network
    group = network.groups["c"]
    network.groups["c"] = replace(group, neuron=replace(group.neuron, argument_format="s10/3"))
    simulator.restart(simulator.state, lower(network))


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_gives_the_answers_that_it_gave(path):
    thing = ns.load(path)
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    simulator = ns.Simulator(thing, seed=7) if isinstance(thing, ns.Network) else thing
    if not (isinstance(simulator, ns.Simulator) and simulator.plan.chosen.sizes):
        assert answer(thing) == expected
        return
    # It runs on in other open formats than those that it had, so it gives the same real values to within rounding.
    events, weights, verdict = expected
    old_run = ns.load(path.with_stem(f"run-{path.stem.partition('-')[2]}"))
    if path.stem.endswith("-6"):  # its table's entries round at random, so a finer open argument gives other ones
        name_the_old_argument_format(simulator)
    run = simulator.run(12)
    for name in run.network.populations:
        trace = np.tile(run.trace(name)[0], (13, 1)).astype(float)
        for tick, population, index, value in events:
            if population == name.name:
                trace[tick - run.start :, index] = value
        np.testing.assert_allclose(run.trace(name), trace, atol=1e-3 * abs(trace).max())
    for matrix, link in zip(run.weights, old_run.plan.learners, strict=True):
        assert abs(matrix - link.matrix(np.array(weights)[link.learned])).max() <= 1e-3 * abs(matrix).max()
    assert run.verdict == verdict


OPEN = STORED / "1" / "open"
OPEN_ANSWERS = json.loads((OPEN / "answers.json").read_text())


@pytest.mark.parametrize("name", OPEN_ANSWERS)
def test_a_run_with_open_formats_keeps_its_record_and_can_be_saved_again(name, tmp_path):
    run = ns.load(OPEN / f"run-{name}.npz")
    ns.save(run, tmp_path / "again.npz")
    expected = {key: value for key, value in OPEN_ANSWERS[name].items() if key != "resumed"}
    assert open_formats.shown(run) == open_formats.shown(ns.load(tmp_path / "again.npz")) == expected
    assert "h.output" in run.summary()
    assert ns.settling(run)["verdict"] == expected["verdict"][0]


def test_a_run_is_replayed_only_if_its_formats_are_still_chosen():
    with pytest.raises(ns.InputError, match=r"other formats.*cannot be replayed"):
        ns.load(OPEN / "run-tanh.npz").explain("h", 0, 5)
    spiking = ns.load(OPEN / "run-spiking.npz")
    assert spiking.explain("h", 0, 5).states[1] == spiking.trace("h.state")[5, 0]


@pytest.mark.parametrize("name", OPEN_ANSWERS)
def test_a_simulator_with_open_formats_goes_on_from_its_state(name):
    simulator = ns.load(OPEN / f"snapshot-{name}.npz")
    expected = np.array(OPEN_ANSWERS[name]["resumed"])
    if name == "saturated":  # it had stuck at the top of its format
        expected = (expected[0] + 2) * 1.5 ** np.arange(11)[:, None] - 2
    if name == "tiny":  # it had been rounded to nothing, and now makes for the true values
        expected = ns.simulate(simulator.network, 200, engine="float").trace("h")[-11:]
        simulator.run(150)
    np.testing.assert_allclose(simulator.run(10).trace("h"), expected, atol=1e-3 * abs(expected).max())


@pytest.mark.parametrize("engine", ["compiled", "float"])
def test_a_saved_simulator_holds_its_formats_and_tolerance(engine, tmp_path):
    network = open_formats.networks()["tanh"]
    simulator = ns.Simulator(network, engine=engine, tolerance=1e-3)
    if engine == "compiled":  # formats that lowering would not choose for this network
        other = lower(open_formats.recurrent(ns.Leaky(3, "tanh"), delay=4, scale=1.7)).chosen
        other.formats["h.state"] = ns.Fixed("s30/20")
        simulator.restart(State.initial(plan := lower(network, other)), plan)
    first = simulator.run(7, record=["h", "h.state"])
    ns.save(simulator, tmp_path / "simulator.npz")
    ns.save(first, tmp_path / "run.npz")
    loaded = ns.load(tmp_path / "simulator.npz").run(until="settled")
    own = simulator.run(until="settled")
    assert loaded.events.equals(own.events)
    assert (loaded.outcome, loaded.formats) == (own.outcome, own.formats)
    assert ns.load(tmp_path / "run.npz").explain("h", 1, 6).heading == first.explain("h", 1, 6).heading


@pytest.mark.parametrize("version", sorted(STORED.glob("*")), ids=lambda path: path.name)
def test_a_stored_bundle_still_verifies(version):
    assert ns.verify(version / "bundle").checked > 0
    assert ns.verify(version / "pipelined-bundle").checked > 0


def test_a_bundle_of_the_first_folded_core_gives_its_model_and_runs_its_own_bench(tmp_path):
    bundle = Bundle.open(shutil.copytree(STORED / "1" / "folded-bundle", tmp_path / "old"))
    assert answer(bundle.model) == answer(ns.load(STORED / "1" / "perceptron.npz"))
    assert plain_bench(bundle.folder).returncode == 0
    with pytest.raises(ns.InputError, match=r"folded core of release 0\.1, which has been replaced; export again"):
        ns.verify(bundle)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_has_all_that_a_new_one_has(kind):
    """A fitted attribute that is added or renamed needs a migration."""
    fitted = {name for name in vars(fitted_model(kind)) if name.endswith("_")}
    missing = [fitted - vars(ns.load(path)).keys() for path in STORED.glob(f"*/{kind}.npz")]
    assert missing
    assert not any(missing)


def fitted_model(kind):
    options = {"hidden": (3,)} if kind.startswith(("backprop", "statistical")) else {}
    return new_model(kind, options).fit(X, Y)


def store(folder):
    things = {kind: fitted_model(kind) for kind in KINDS}
    for seed in SEEDS:
        simulator = ns.Simulator(build(Maker(seed).network()), seed)
        things |= {f"run-{seed}": simulator.run(9), f"snapshot-{seed}": simulator, f"network-{seed}": simulator.network}
    for name, thing in things.items():
        ns.save(thing, folder / f"{name}.npz")
    (folder / "answers.json").write_text(json.dumps({name: answer(thing) for name, thing in things.items()}) + "\n")
    ns.export(things["hopfield"], folder / "bundle")
    ns.export(things["perceptron"], folder / "pipelined-bundle")
    ns.export(things["perceptron"], folder / "folded-bundle", lanes=2)


if __name__ == "__main__":
    (STORED / sys.argv[1]).mkdir(parents=True)
    store(STORED / sys.argv[1])

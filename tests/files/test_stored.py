"""Files that a release wrote must open, whole, in every later one.

`stored/N` holds a file of each kind at format version N, and `answers.json` holds what they gave when they were made.
Never write them again. For a new version, add a folder: `python -m tests.files.test_stored N`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import neurosim as ns
from neurosim.models.kinds import KINDS, new_model
from tests.engines.random_networks import Maker, build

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


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_gives_the_answers_that_it_gave(path):
    assert answer(ns.load(path)) == json.loads((path.parent / "answers.json").read_text())[path.stem]


@pytest.mark.parametrize("version", sorted(STORED.glob("*")), ids=lambda path: path.name)
def test_a_stored_bundle_still_verifies(version):
    assert ns.verify(version / "bundle").checked > 0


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


if __name__ == "__main__":
    (STORED / sys.argv[1]).mkdir(parents=True)
    store(STORED / sys.argv[1])

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import neurosim as ns
from tests.models.memory_cases import bits, noisy, random_signs

PATTERNS = random_signs(0, 2, 24)


def images(figure):
    return [image.get_array().tolist() for axes in figure.axes for image in axes.images]


def tiles(rows, shape=(4, 6)):
    return (rows > 0).reshape(-1, *shape).tolist()


@pytest.mark.parametrize("kind", ["Hopfield", "BAM"])
def test_a_memory_shows_its_weights_and_patterns(kind, tmp_path):
    memory = getattr(ns, kind)().fit(PATTERNS, ["a", "b"])
    figure = ns.plot(memory, tmp_path / "memory.png", shape=(3, 8))
    assert images(figure) == [memory.weights_.tolist(), *tiles(PATTERNS, (3, 8))]


def test_templates_and_linear_weights_are_drawn(tmp_path):
    assert images(ns.plot(ns.ART1().fit(PATTERNS))) == tiles(PATTERNS)
    hamming = ns.HammingNetwork().fit(PATTERNS, [r"$\oops$", "b"])
    assert images(ns.plot(hamming, tmp_path / "rows.png")) == tiles(PATTERNS)
    assert images(ns.plot(ns.LinearAssociator().fit([[2]], [1]))) == [[[0.5]]]


def test_a_recall_shows_probes_above_answers_and_its_energy():
    memory, probes = ns.Hopfield().fit(PATTERNS), noisy(PATTERNS, 0.1)
    assert images(ns.plot(memory.settle(probes))) == tiles(np.vstack([probes, PATTERNS]))
    energies = ns.plot(memory.trace(probes[0])).axes[0].lines[0].get_ydata()
    assert (energies[0], energies[-1]) == (memory.energy(probes)[0], memory.energy(PATTERNS)[0])


def test_a_search_shows_each_overlap_against_the_vigilance():
    model = ns.ART1(0.7, epochs=1).fit(bits("11000000", "11101111"))
    (axes,) = ns.plot(model.trace([1, 1, 1, 1, 0, 0, 0, 0])).axes
    assert ([bar.get_height() for bar in axes.patches], axes.lines[0].get_ydata()[0]) == ([2, 3], 3)


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(ns.InputError, match="make 24 bits"):
        ns.plot(ns.ART1().fit(PATTERNS), shape=(5, 5))
    with pytest.raises(NotFittedError):
        ns.plot(ns.Hopfield())

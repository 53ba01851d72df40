import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurosim as ns
from neurosim.errors import InputError

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.where(X[:, 0] > 0, "right", "left")


def test_errors_and_weights():
    model = ns.Backprop((4,), epochs=5).fit(X, Y)
    curve, *layers = ns.plot(model).axes[:3]
    assert_array_equal(curve.lines[0].get_ydata(), model.history_["error"])
    for axes, weights in zip(layers, model.coefs_, strict=True):
        assert_array_equal(axes.images[0].get_array(), weights)
    with pytest.raises(InputError, match="two features"):
        ns.plot(model, X=X)


def test_regions_have_the_colours_of_their_points():
    axes = ns.plot(ns.Perceptron().fit(X[:, :2], Y), X=X[:, :2], y=Y).axes[1]
    assert axes.images[0].get_array()[100, [0, -1]].tolist() == [0, 1]
    assert_array_equal(axes.collections[0].get_array(), X[:, 0] > 0)


def test_a_map_in_the_plane_is_a_mesh():
    model = ns.Counterprop((2, 3), full=True, epochs=2).fit(X[:, :2], X[:, 2])
    assert_array_equal(ns.plot(model, X=X[:, :2]).axes[2].lines[0].get_xydata(), model.cluster_centers_[:3])


def test_any_other_map_shows_the_gaps_between_its_units():
    model = ns.Kohonen(3, epochs=2).fit(X)
    left, right = np.linalg.norm(np.diff(model.cluster_centers_, axis=0), axis=1)
    assert_allclose(ns.plot(model).axes[2].images[0].get_array(), [[left, (left + right) / 2, right]])

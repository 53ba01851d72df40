import numpy as np

import neurosim as ns

CORNERS = [[0, 0], [3, 4], [3, 0], [0, 4]]


def test_a_tour_is_drawn_closed_with_its_names(tmp_path):
    found = ns.TSP.from_coordinates(CORNERS, ["$a", "b", "$c^$", "d"]).solve(sweeps=5)
    map = ns.plot(found, tmp_path / "tour.png").axes[0]
    assert map.lines[0].get_xydata().tolist() == [[0, 0], [3, 0], [3, 4], [0, 4], [0, 0]]
    assert [text.get_text() for text in map.texts] == [r"\$a", r"\$c^\$", "b", "d"]


def test_a_tour_without_coordinates_goes_on_a_ring():
    found = ns.TSP(ns.TSP.from_coordinates(CORNERS).distances).solve(sweeps=5)
    np.testing.assert_allclose(np.hypot(*ns.plot(found).axes[0].lines[0].get_data()), 1)


def test_energies_are_drawn_above_temperatures():
    run = ns.Boltzmann.from_weights([[0, 1], [1, 0]]).anneal(replicas=2, temperature=[3, 2, 1])
    top, bottom = ns.plot(run).axes
    np.testing.assert_array_equal(top.lines[1].get_ydata(), run.energies[:, 1])
    assert bottom.lines[0].get_ydata().tolist() == [3, 2, 1]


def test_a_machine_shows_its_weights_and_its_learning():
    model = ns.Boltzmann(1, epochs=3).fit(np.eye(3))
    weights, learning, _ = ns.plot(model).axes
    np.testing.assert_array_equal(weights.images[0].get_array(), model.weights_)
    assert list(learning.lines[0].get_ydata()) == model.history_["difference"]

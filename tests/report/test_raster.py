import numpy as np
import pytest

import neurosim as ns


@pytest.mark.parametrize("ticks", [40, 2699])
def test_the_picture_shows_each_output_averaged_over_its_column(ticks, tmp_path):
    net = ns.Network()
    net.connect(
        net.input("$x", [[0], [0.5], [2]], hold=7),
        net.population(r"$\o", 20, ns.Stochastic(), ns.Poisson(4)),
        np.ones(20),
    )
    run = ns.simulate(net, ticks)
    figure = ns.plot(run, tmp_path / "run.png")
    expected = run.trace(r"$\o").reshape(min(ticks + 1, 900), -1, 20).mean(axis=1).T
    np.testing.assert_allclose(figure.axes[1].images[0].get_array(), expected, atol=1e-12)
    np.testing.assert_allclose(figure.axes[2].patches[0].get_data().values, expected.mean(axis=0), atol=1e-12)
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_figure_has_the_same_bytes_each_time(suffix, tmp_path):
    net = ns.Network()
    net.population("o", 3, ns.Stochastic())
    for name in "ab":
        ns.plot(ns.simulate(net, 9), tmp_path / f"{name}.{suffix}")
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first == second
    assert b"/Type3" not in first
    assert b"Date" not in first


def test_one_population_may_be_named_alone():
    net = ns.Network()
    first, _ = net.population("exc", 1), net.population("inh", 1)
    for given in ("exc", first, ["exc"]):
        assert [axes.get_ylabel() for axes in ns.plot(ns.simulate(net, 1), populations=given).axes] == ["exc"]
    with pytest.raises(ns.InputError, match="did you mean 'populations'"):
        ns.plot(ns.simulate(net, 1), population="exc")


def test_what_cannot_be_drawn_is_refused():
    net = ns.Network()
    net.population("o", 1)
    for thing in net, ns.simulate(net, 1, record=False):
        with pytest.raises(ns.InputError):
            ns.plot(thing)

"""Each fault gets one line that names the place and the fix."""

import numpy as np
import pytest
from scipy import sparse

import neurosim as ns

EYE = np.eye(2)
FAULTS = {
    r"'x->o'.*shape \(2, 3\); give \(2, 2\)": lambda net: net.connect("x", "o", np.ones((2, 3))),
    r"weights\[1, 0\] is nan": lambda net: net.connect("x", "o", [[1, 1], [np.nan, 1]]),
    r"weights\[1, 1\] is inf": lambda net: net.connect("x", "o", sparse.csr_array([[1, 0], [0, np.inf]])),
    "different lengths": lambda net: net.connect("x", "o", [[1, 1], [1]]),
    "delay is 0; give a whole number of at least 1": lambda net: net.connect("x", "o", EYE, delay=0),
    r"delay\[1, 1\] is 1.5": lambda net: net.connect("x", "o", EYE, delay=[[1, 0], [0, 1.5]]),
    "65,535 ticks of delay": lambda net: net.connect("x", "o", EYE, delay=65_536),
    r"weights\[0, 0\] is 8.0, outside s8/4.*quantize": lambda net: net.connect("x", "o", 8 * EYE, format="s8/4"),
    r"weights\[0, 0\] is -1.0, outside u2/0": lambda net: net.connect("x", "o", -sparse.eye_array(2), format="u2/0"),
    "unknown population 'oo'; did you mean 'o'": lambda net: net.connect("x", "oo", EYE),
    "'x' is an input": lambda net: net.connect("o", "x", EYE),
    "name is taken": lambda net: net.population("x", 1),
    "size is 0": lambda net: net.population("p", 0),
    "10,000,000 PEs": lambda net: net.population("p", 10**12),
    "200,000,000 synapses": lambda net: net.connect(
        net.population("p", 10**5), "p", np.broadcast_to(0, (10**5, 10**5))
    ),
    r"'p': theta has shape \(3,\)": lambda net: net.population("p", 2, ns.Threshold([1, 2, 3])),
    r"initial\[1\] is 2; use the levels": lambda net: net.population("p", 2, initial=[0, 2]),
    "unknown clock 'poison'; did you mean 'poisson'": lambda net: net.population("p", 1, clock="poison"),
    "the key 'mean' is missing": lambda net: net.population("p", 1, clock="poisson"),
    "mean is 0.5": lambda net: ns.Poisson(0.5),
    "keep it below the period": lambda net: net.population("p", 1, clock=ns.Periodic(3, jitter=3)),
    "PE 1 is in 0 groups": lambda net: net.population("p", 2, clock=ns.Blocks([[0]])),
    "tau is 0.5": lambda net: ns.Leaky(0.5),
    "unknown tie": lambda net: ns.Threshold(tie="keep"),
    "port='teach'": lambda net: (net.connect("x", "o", EYE, rule=ns.WidrowHoff(1)), ns.simulate(net, 1)),
    "outside the rule's clip": lambda net: (net.connect("x", "o", EYE, rule=ns.Hebb(1, clip=0.5)), ns.simulate(net, 1)),
    "ticks is -1": lambda net: ns.simulate(net, -1),
    "1,099,511,627,776 ticks": lambda net: ns.simulate(net, 2**40 + 1),
    "say how long": ns.simulate,
    "seed is -1": lambda net: ns.simulate(net, 1, seed=-1),
    "unknown engine": lambda net: ns.simulate(net, 1, engine="gpu"),
    "unknown signal to record": lambda net: ns.simulate(net, 1, record=["o.state"]),
    "100,000 PEs on the SimPy engine": lambda net: (net.population("p", 10**5), ns.simulate(net, 1, engine="simpy")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault(message):
    net = ns.Network()
    net.input("x", [0, 1])
    net.population("o", 2)
    with pytest.raises(ns.InputError, match=message) as error:
        FAULTS[message](net)
    assert "\n" not in str(error.value)

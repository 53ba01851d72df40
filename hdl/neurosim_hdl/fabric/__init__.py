"""A `Network` as one hardware PE per neuron. The circuits restate the steps of `neurosim.lowering`."""

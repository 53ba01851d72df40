"""A `Network` as one hardware PE per neuron. These circuits restate the scalar steps of `neurosim.lowering`."""

"""The circuits. Each is made by its design, in `neurosim_hdl.designs`."""

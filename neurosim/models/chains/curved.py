"""The former home of `Curved`."""

from neurosim.models.chains.layers import Curved

__all__ = ["Curved"]

"""Which core a model or a network gets."""

from typing import Any

from neurosim.errors import InputError
from neurosim.lowering.lower import lower
from neurosim.network.network import Network
from neurosim_hdl.fabric.source import FABRIC, FabricSource, check_size
from neurosim_hdl.sources.chains import ChainSource
from neurosim_hdl.sources.source import Source
from neurosim_hdl.sources.threshold_layers import ThresholdLayers, obstacle


def source_of(thing: Any, form: str | None = None) -> Source:
    """Anything that has no core is refused by name. `form` is the option of that name, if one was given."""
    if isinstance(thing, Network):
        return _network_source(thing, form)

    # scikit-learn is slow to import, and a network does not need it.
    from neurosim.models.art1 import ART1
    from neurosim.models.base import Model
    from neurosim.models.chained import Chained
    from neurosim.models.counterprop import Counterpropagation
    from neurosim.models.hopfield import Hopfield
    from neurosim_hdl.sources.memories import ART1Source, HopfieldSource

    name = type(thing).__name__
    if not isinstance(thing, Model):
        raise InputError(f"a {name} cannot be exported; give a Network or a fitted neurosim model")
    if not any(attribute.endswith("_") for attribute in vars(thing)):
        raise InputError(f"this {name} is not fitted; call fit first")
    for kind, source in {Hopfield: HopfieldSource, ART1: ART1Source}.items():
        if isinstance(thing, kind):
            return source(thing)
    if isinstance(thing, Counterpropagation) and thing.winners != 1:
        raise InputError("interpolating recall has no core; set winners=1")
    if isinstance(thing, Chained):
        return ChainSource(thing)
    raise InputError(f"{name} has no core; docs/hardware.md lists what exports")


def _network_source(network: Network, form: str | None) -> Source:
    if form == FABRIC:
        check_size(network)
    plan = lower(network)
    if form != FABRIC and (form or not obstacle(plan)):
        return ThresholdLayers(plan)
    return FabricSource(plan)

"""Where a connection ends in a PE, and which senders each port can hear without losing or doubling a spike."""

import numpy as np

from neurosim.errors import InputError, unknown
from neurosim.network.clocks import Periodic
from neurosim.network.connections import NET, STATE, TEACH
from neurosim.network.neurons import WinnerTakeAll
from neurosim.network.populations import Group, Input, PoissonSource, Population, Spikes
from neurosim.network.rules import STDP, Rule


def is_spiking(group: Group) -> bool:
    """True if the group's outputs are spikes, or counts of them."""
    if isinstance(group, Population):
        return group.integrates and hasattr(group.neuron, "levels")
    return isinstance(group, Spikes | PoissonSource)


def checked_port(port: str | None, sender: Group, receiver: Population, rule: Rule | None, is_current: bool) -> str:
    """The name of the port that a connection ends on. Refuses a connection that the port cannot take."""
    if (is_current or (port == STATE and not receiver.is_python)) and not receiver.integrates:
        what = "a current" if is_current else "the state port"
        raise InputError(f"{what} needs a neuron with a state; use Leaky or IntegrateAndFire")
    if receiver.is_python:
        if rule is not None:
            raise InputError("a Python PE changes its own `weights`; drop the rule")
        port = sender.name if port is None else str(port)
    else:
        port = NET if port is None else port
        _check_built_in_port(port, receiver, rule, is_current)
    if isinstance(rule, STDP):
        _check_stdp(sender, receiver)
    if is_spiking(sender):
        _check_spikes_are_heard(sender, receiver)
        if is_current or isinstance(rule, STDP) or (port == STATE and not receiver.is_python):
            _check_spikes_count_once(sender, receiver)
    return port


def _check_built_in_port(port: str, receiver: Population, rule: Rule | None, is_current: bool) -> None:
    if port not in (NET, STATE, TEACH):
        raise unknown("port", port, (NET, STATE, TEACH))
    if isinstance(receiver.neuron, WinnerTakeAll) and (rule is not None or port == TEACH):
        raise InputError("an arbiter does not learn; put the rule on the layer that it hears")
    if port == TEACH and rule is not None:
        raise InputError("a teaching connection does not learn; drop the rule")
    if port != NET and is_current:
        raise InputError(f"the {port} port takes no tau, since a current is part of the net input; drop one of them")


def _check_stdp(sender: Group, receiver: Population) -> None:
    if not is_spiking(receiver) or receiver.neuron.levels != (0, 1):
        raise InputError(f"STDP needs spikes from {receiver.name!r}; use IntegrateAndFire with levels (0, 1)")
    is_binary_table = isinstance(sender, Input) and np.isin(sender.values, (0, 1)).all()
    if not (is_spiking(sender) or is_binary_table):
        raise InputError(
            f"STDP needs spikes from {sender.name!r}; use spiking neurons, spike times or a Poisson source"
        )
    clock = receiver.clock
    strikes_together = clock.gaps(receiver.size).longest == 1
    if isinstance(clock, Periodic):
        period, phase, jitter = clock.timers(receiver.size).T
        strikes_together = np.ptp(period) == 0 and np.ptp(phase % period) == 0 and not jitter.any()
    if not strikes_together:
        raise InputError(f"STDP needs the PEs of {receiver.name!r} to strike together; give them one period and phase")


def _gaps(group: Group) -> tuple[float, float]:
    """The shortest and the longest time between two strikes of one PE. An input can change at every tick."""
    if isinstance(group, Population):
        gaps: tuple[float, float] = group.clock.gaps(group.size)
        return gaps
    return 1, 1


def _check_spikes_are_heard(sender: Group, receiver: Population) -> None:
    """Refuse a receiver that could miss a spike, which lasts only until its sender's next strike."""
    shortest_spike, _ = _gaps(sender)
    _, longest_sleep = _gaps(receiver)
    if longest_sleep > shortest_spike:
        raise InputError(
            f"{receiver.name!r} could sleep through a spike from {sender.name!r}; "
            f"give it a clock that strikes at least once in every {shortest_spike:g} ticks"
        )


def _check_spikes_count_once(sender: Group, receiver: Population) -> None:
    """Refuse a receiver that could add a spike twice. It adds the level that it has latched at each strike."""
    if isinstance(sender, Population) and sender.neuron.levels != (0, 1):
        raise InputError(f"{sender.name!r} would be heard between its spikes too; give it levels (0, 1)")
    if len({*_gaps(sender), *_gaps(receiver)}) > 1:
        raise InputError(
            f"{receiver.name!r} could count a spike from {sender.name!r} twice; give both one period, with no jitter"
        )

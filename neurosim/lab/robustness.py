"""How recall degrades as a memory is damaged."""

from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import whole_number
from neurosim.engines.simulator import Simulator
from neurosim.engines.verdicts import Verdict
from neurosim.errors import InputError
from neurosim.fixed.draws import seed_key
from neurosim.fixed.rounding import Mode
from neurosim.lab.curves import Curve, shares
from neurosim.lab.faults import Cut, Dead, Fault, FlippedBits, Stuck, inject
from neurosim.models.memories.hopfield import Hopfield
from neurosim.network.network import Network
from neurosim.progress import progress


class Damage(Mode):
    CUT = "cut"
    DEAD = "dead"
    STUCK = "stuck"
    FLIPPED_BITS = "flipped-bits"

    def fault(self, network: Network, fraction: float) -> Fault:
        population, connection = network.populations[0], network.connections[0]
        return {
            Damage.CUT: Cut(connection, fraction=fraction),
            Damage.DEAD: Dead(population, fraction=fraction),
            Damage.STUCK: Stuck(population, 1, fraction=fraction),
            Damage.FLIPPED_BITS: FlippedBits(connection, fraction=fraction),
        }[self]


def recall_against_damage(
    memory: Hopfield,
    patterns: Any,
    probes: Any = None,
    *,
    damage: str = "cut",
    fractions: Any = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    repeats: int = 1,
    seed: int = 0,
) -> Curve:
    """The overlap of each pattern with what its probe recalls, over the PEs that still work.

    `damage` is "cut" synapses, "dead" PEs, PEs "stuck" high, or "flipped-bits" of the weights. Each probe (by
    default the pattern itself) is tried `repeats` times, with new victims. Unsettled runs are counted apart.
    """
    if not isinstance(memory, Hopfield):
        raise InputError(f"expected a Hopfield memory, not {type(memory).__name__}; ns.inject damages any network")
    kind, amounts, key = Damage(damage), shares(fractions, "fractions"), seed_key(seed)
    wanted, cues = memory.bits(patterns).signs, np.atleast_2d(patterns if probes is None else probes)
    if len(cues) != len(wanted):
        raise InputError(f"there are {len(cues)} probes for {len(wanted)} patterns; give one for each")
    trials = len(cues) * whole_number(repeats, "repeats", 1)
    limits.SAMPLES.check(trials * len(amounts))
    overlaps = np.full((trials, len(amounts)), np.nan)
    with progress("recalling", trials) as report:
        for trial, row in enumerate(overlaps):
            network = memory.network(cues[trial % len(cues)])
            intact = Simulator(network, key ^ trial)
            for column, amount in enumerate(amounts.tolist()):
                simulator = inject(intact.copy(), kind.fault(network, amount))
                run = simulator.run(sweeps=memory.max_sweeps, until="settled", record=False)
                if run.verdict is not Verdict.UNSETTLED:
                    agreement = (np.sign(run.after.outputs) * wanted[trial % len(cues)])[~run.after.stuck]
                    row[column] = agreement.sum() / max(len(agreement), 1)
            report(trial + 1)
    return Curve("damage", "overlap", amounts, overlaps, least=-1)

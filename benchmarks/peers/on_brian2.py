"""Brian2's C++ standalone mode at its fastest: integer fields, synapses in source order, and only flips sent."""

import tempfile
from pathlib import Path

import brian2 as b
import numpy as np

from benchmarks.peers import workload as w

b.set_device("cpp_standalone", build_on_run=False)
b.seed(w.SEED)
wait = f"int(log(1 - rand()) / log({1 - 1 / w.MEAN}))"
strikes = "next_strike <= t_in_timesteps"
cells = b.NeuronGroup(
    w.SIZE,
    "\n".join(f"{name} : integer" for name in ("field", "high", "kick", "next_strike")),
    threshold=f"{strikes} and int(field > {w.THETA}) != high",
    reset="high = 1 - high; kick = -kick",
    events={"strike": strikes},
)
cells.run_on_event("strike", f"next_strike += 1 + {wait}")
cells.next_strike, cells.kick = wait, w.STRENGTHS
senders = w.sources().ravel()
order = np.argsort(senders, kind="stable")
synapses = b.Synapses(cells, cells, on_pre="field_post += kick_pre")
synapses.connect(i=senders[order], j=(order // w.IN_DEGREE).astype(np.int32))
flips = b.SpikeMonitor(cells)
b.device.insert_code("before_network_run", "auto began = std::clock();")
b.device.insert_code("after_network_run", 'std::ofstream("seconds") << (std::clock() - began) / 1.0 / CLOCKS_PER_SEC;')
b.run(w.TICKS * b.defaultclock.dt)

with tempfile.TemporaryDirectory() as folder:
    b.device.build(folder, with_output=False)
    order = np.argsort(flips.i[:], kind="stable")
    pes, ticks = flips.i[:][order], np.rint(flips.t_[:] / b.defaultclock.dt_).astype(int)[order]
    earlier = np.arange(len(pes)) - np.searchsorted(pes, pes)  # a PE's flips go up, down, up...
    w.finish(float(Path(folder, "seconds").read_text()), w.activity(ticks, 1 - 2 * (earlier % 2)))

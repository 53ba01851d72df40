"""NEST's McCulloch-Pitts neurons, with a millisecond for a tick."""

import time

import nest
import numpy as np

from benchmarks.peers import workload as w

nest.verbosity = nest.VerbosityLevel.ERROR
nest.set(resolution=1.0, local_num_threads=1, rng_seed=w.SEED + 1)
cells = nest.Create("mcculloch_pitts_neuron", w.SIZE, {"tau_m": float(w.MEAN), "theta": w.THETA})
pools = (
    (cells[: w.EXCITATORY], w.FROM_EXCITATORY, 1.0),
    (cells[w.EXCITATORY :], w.IN_DEGREE - w.FROM_EXCITATORY, float(w.INHIBITION)),
)
for pool, count, weight in pools:
    # A repeated connection would be mistaken for the double spike that means "up".
    rule = {"rule": "fixed_indegree", "indegree": count, "allow_autapses": False, "allow_multapses": False}
    nest.Connect(pool, cells, rule, {"weight": weight, "delay": 1.0})
recorder = nest.Create("spike_recorder")
nest.Connect(cells, recorder)
with nest.RunManager():
    started = time.process_time()
    nest.Run(float(w.TICKS))
    seconds = time.process_time() - started
spikes = np.rint(recorder.events["times"]).astype(int) * (w.SIZE + 1) + recorder.events["senders"]
flips, copies = np.unique(spikes, return_counts=True)
w.finish(seconds, w.activity(flips // (w.SIZE + 1), np.where(copies == 2, 1, -1)))

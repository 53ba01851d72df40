import sys
import time

import numpy as np
from scipy import sparse

import neurosim as ns
from benchmarks.peers import workload as w

sources = w.sources().ravel()
starts = np.arange(0, len(sources) + 1, w.IN_DEGREE, dtype=np.int32)
net = ns.Network()
cells = net.population("cells", w.SIZE, ns.Threshold(w.THETA), ns.Poisson(w.MEAN))
net.connect(cells, cells, sparse.csc_array((w.STRENGTHS.astype(np.int8)[sources], sources, starts)))
simulator = ns.Simulator(net, w.SEED, engine=sys.argv[3])
started = time.process_time()
run = simulator.run(w.TICKS)
seconds = time.process_time() - started
ticks, _, values = run.raw_events
w.finish(seconds, w.activity(ticks, 2 * values - 1))

"""The least that SimPy could do: floats, shared running sums, and Python's own generator."""

import random
import time

import numpy as np
import simpy

from benchmarks.peers import workload as w

listeners = [[] for _ in range(w.SIZE)]
for target, row in enumerate(w.sources().tolist()):
    for source in row:
        listeners[source].append(target)
env, fields, flips = simpy.Environment(), [0] * w.SIZE, []
random.seed(w.SEED)


def arrive(event):
    targets, change = event.value
    for target in targets:
        fields[target] += change


def cell(pe, strength):
    high = False
    while True:
        yield env.timeout(random.expovariate(1 / w.MEAN))
        if high != (fields[pe] > w.THETA):
            high = not high
            flips.append((env.now, high))
            env.timeout(1, (listeners[pe], strength if high else -strength)).callbacks.append(arrive)


for pe, strength in enumerate(w.STRENGTHS.tolist()):
    env.process(cell(pe, strength))
started = time.process_time()
env.run(w.TICKS)
seconds = time.process_time() - started
ticks, highs = np.array(flips).astype(int).T
w.finish(seconds, w.activity(ticks, 2 * highs - 1))

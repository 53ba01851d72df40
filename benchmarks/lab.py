"""The lab's tools, beside the obvious NumPy way to do each job."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.datasets import load_digits

import neurosim as ns
from benchmarks.harness import Row, fastest, show
from neurosim.lab.holdout import shuffled


def network(weights, clock="synchronous", tie="low"):
    size, net = weights.shape[0], ns.Network()
    net.population("o", size, ns.Threshold(levels=(-1, 1), tie=tie), clock, initial=ns.random_patterns(1, size)[0])
    net.connect("o", "o", weights)
    return net


def random_weights(size, in_degree=None):
    rng = np.random.default_rng(size)
    if in_degree is None:
        return rng.integers(-9, 10, (size, size))
    weights = ns.random_sparse(size, in_degree=in_degree)
    weights.data = rng.choice([-3, -1, 1, 3], weights.nnz)
    return weights


def signs(sums):
    return 2 * (sums > 0).astype(np.float32) - 1


def numpy_sweep(states, weights, clock):
    """One sweep of a batch of states, which are its columns. A row of `weights` is what one PE hears."""
    if clock == "synchronous":
        return signs(weights @ states)
    for pe, row in enumerate(weights):
        states[pe] = signs(row @ states)
    return states


def incoming(weights):
    return (weights.T.tocsr() if sparse.issparse(weights) else weights.T.copy()).astype(np.float32)


def numpy_derrida(weights, clock, trials=100):
    rng, weights, size = np.random.default_rng(0), incoming(weights), weights.shape[0]
    counts = np.unique(np.rint(np.r_[1, np.linspace(0, size / 2, 11)]))
    starts, ranks = signs(rng.random((size, trials)) - 0.5), rng.random((size, trials)).argsort(axis=0)
    twins = np.hstack([starts, *(starts * signs(ranks + 0.5 - count) for count in counts)])
    ends = numpy_sweep(twins, weights, clock).reshape(size, -1, trials)
    return (ends[:, 1:] != ends[:, :1]).mean(axis=(0, 2))


def numpy_spreading(weights, clock, sweeps=20, trials=32):
    rng, weights, size = np.random.default_rng(0), incoming(weights), weights.shape[0]
    states = np.tile(ns.random_patterns(1, size).T.astype(np.float32), trials + 1)
    states[rng.integers(size, size=trials), np.arange(1, trials + 1)] *= -1
    distances = [1 / size]
    for _ in range(sweeps):
        states = numpy_sweep(states, weights, clock)
        distances.append((states[:, 1:] != states[:, :1]).mean())
    return distances


def numpy_spreading_table(weights, sweeps=20, trials=32):
    """Each trial's distances are kept, and give means with 95% intervals."""
    rng, weights, size = np.random.default_rng(0), incoming(weights), weights.shape[0]
    states = np.tile(ns.random_patterns(1, size).T.astype(np.float32), trials + 1)
    states[rng.integers(size, size=trials), np.arange(1, trials + 1)] *= -1
    history = [states]
    for _ in range(sweeps):
        history.append(signs(weights @ history[-1]))
    history = np.array(history)
    distances = (history[:, :, 1:] != history[:, :, :1]).mean(axis=1)
    mean = distances.mean(axis=1)
    half = stats.t.ppf(0.975, trials - 1) * distances.std(axis=1, ddof=1) / np.sqrt(trials)
    low, high = np.clip([mean - half, mean + half], 0, 1)
    return pd.DataFrame({"sweeps": np.arange(sweeps + 1), "distance": mean, "low": low, "high": high})


def spreading_table() -> Iterator[Row]:
    net = network(weights := random_weights(100))
    theirs, expected = fastest(partial(numpy_spreading_table, weights), 30)
    ours, table = fastest(lambda: ns.damage_spreading(net).table, 30)
    # Each flips PEs of its own choosing, so the intervals need only meet.
    np.testing.assert_array_less(np.maximum(table.low, expected.low), np.minimum(table.high, expected.high) + 1e-9)
    workload = "damage spreading as a table, 100 dense PEs, synchronous"
    yield Row(workload, "batched NumPy, with intervals", theirs, ours, 1, quality="the intervals meet")


def spreading() -> Iterator[Row]:
    for size, in_degree, clock in [
        (100, None, "synchronous"),
        (1000, None, "synchronous"),
        (10_000, 5, "synchronous"),
        (200, None, "sequential"),
    ]:
        weights = random_weights(size, in_degree)
        for name, peer, tool in (
            ("Derrida curve", numpy_derrida, ns.derrida),
            ("damage spreading", numpy_spreading, ns.damage_spreading),
        ):
            theirs, expected = fastest(partial(peer, weights, clock), 3)
            ours, curve = fastest(partial(tool, network(weights, clock)), 3)
            workload = f"{name}, {size:,} {'sparse' if in_degree else 'dense'} PEs, {clock}"
            quality = f"last distance {curve.mean[-1]:.3f} against {expected[-1]:.3f}"
            yield Row(workload, "batched NumPy", theirs, ours, 1, quality=quality)


def numpy_cut(weights, fraction, rng):
    """Exactly that share of the synapses, as ours is."""
    cut = weights.copy()
    values = cut.data if sparse.issparse(cut) else cut.reshape(-1)
    values[rng.choice(values.size, round(fraction * values.size), replace=False)] = 0
    return cut


def numpy_recall(patterns, probes, damage):
    """The mean overlap at half damage, of a whole curve. PEs fire one at a time; unsettled runs are left out."""
    rng, size, fractions = np.random.default_rng(0), patterns.shape[1], np.arange(10) / 10
    intact = (patterns.T @ patterns - len(patterns) * np.eye(size)).astype(np.float32)
    overlaps = np.full((len(patterns), len(fractions)), np.nan)
    for trial, column in np.ndindex(overlaps.shape):
        state, weights, alive = probes[trial].astype(np.float32), intact, np.arange(size)
        if damage == "cut":
            weights = numpy_cut(intact, fractions[column], rng)
        else:
            dead = rng.choice(size, round(fractions[column] * size), replace=False)
            state[dead], alive = 0, np.delete(alive, dead)
        for _ in range(20):
            if (state * (weights @ state) >= 0).all():
                overlaps[trial, column] = (state * patterns[trial])[alive].mean()
                break
            for pe in alive:
                if state[pe] * (weights[pe] @ state) < 0:
                    state[pe] *= -1
    return np.nanmean(overlaps[:, 5])


def faults() -> Iterator[Row]:
    for name, weights in (("1,000 dense PEs", random_weights(1000)), ("20,000 sparse PEs", random_weights(20_000, 50))):
        simulator = ns.Simulator(network(weights))
        theirs, _ = fastest(partial(numpy_cut, weights, 0.3, np.random.default_rng(0)))
        ours, _ = fastest(lambda intact=simulator: ns.inject(intact.copy(), ns.Cut("o->o", fraction=0.3)))
        yield Row(f"cutting 30% of the synapses of {name}", "NumPy", theirs, ours, 1)
    for count, size in ((10, 100), (20, 400)):
        memory = ns.Hopfield().fit(patterns := ns.random_patterns(count, size))
        for damage, wrong in (("cut", 0.1), ("dead", 0.1), ("dead", 0)):
            probes = patterns * np.where(np.arange(size) < wrong * size, -1, 1)
            theirs, expected = fastest(partial(numpy_recall, patterns, probes, damage), 2)
            ours, curve = fastest(partial(ns.recall_against_damage, memory, patterns, probes, damage=damage), 2)
            workload = f"recall against damage, {size} PEs, {damage}, probes {wrong:.0%} wrong"
            quality = f"overlap at half {curve.mean[5]:.3f} against {expected:.3f}"
            yield Row(workload, "NumPy", theirs, ours, 1, quality=quality)


def numpy_energy(run, weights):
    states = run.trace("o").astype(np.float32)
    return -((states @ weights.astype(np.float32)) * states).sum(axis=1) / 2


def plain_vcd(run, path):
    size, lines, now = run.network.size, ["$timescale 1 ns $end", "$scope module o $end"], 0
    lines += [f"$var wire 1 v{pe} pe{pe} $end" for pe in range(size)] + ["$upscope $end", "$enddefinitions $end", "#0"]
    lines += [f"{int(value > 0)}v{pe}" for pe, value in enumerate(run.before.outputs.tolist())]
    texts = [(f"0v{pe}", f"1v{pe}") for pe in range(size)]
    for tick, pe, value in zip(*(column.tolist() for column in run.raw_events), strict=True):
        if tick != now:
            lines.append(f"#{(now := tick)}")
        lines.append(texts[pe][value > 0])
    path.write_text("\n".join(lines))


def records() -> Iterator[Row]:
    weights, patterns, many = random_weights(500), ns.random_patterns(10, 500), ns.random_patterns(200, 500)
    for clock, ticks in (("synchronous", 4000), ("random", 20_000)):
        run = ns.simulate(network(weights, clock), ticks)
        for name, peer, tool in (
            ("energy", partial(numpy_energy, weights=weights), ns.energy),
            ("overlap", lambda run: run.trace("o") @ (patterns.T / 500), partial(ns.overlap, patterns=patterns)),
            (
                "overlap with 200 patterns",
                lambda run: run.trace("o") @ (many.T / 500),
                partial(ns.overlap, patterns=many),
            ),
            ("activity", lambda run: (run.trace("o") > 0).mean(axis=1), ns.activity),
        ):
            (theirs, expected), (ours, values) = fastest(partial(peer, run), 3), fastest(partial(tool, run), 3)
            quality = "the same values" if np.allclose(values, expected) else "OTHER VALUES"
            yield Row(f"{name}, 500 PEs, {ticks:,} ticks, {clock}", "NumPy on the trace", theirs, ours, 1, "s", quality)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.vcd")
            theirs, ours = (fastest(partial(write, run, path), 2)[0] for write in (plain_vcd, ns.write_vcd))
        yield Row(f"a waveform of {len(run.events):,} events", "a Python loop", theirs, ours, 1)


def numpy_conditions(weights):
    """Only what Hopfield's theorem asks of the weights."""
    return (weights != weights.T).sum() == 0 and (weights.diagonal() >= 0).all()


def theorems() -> Iterator[Row]:
    for name, half in (("2,000 dense PEs", random_weights(2000)), ("50,000 sparse PEs", random_weights(50_000, 10))):
        weights = abs(half + half.T)
        theirs, holds = fastest(partial(numpy_conditions, weights), 3)
        ours, found = fastest(partial(ns.stability, network(weights, "sequential")), 3)
        quality = "the same answer" if holds == (found.theorem == "Hopfield") else "ANOTHER ANSWER"
        yield Row(f"stability, {name}", "NumPy's test of symmetry alone", theirs, ours, None, quality=quality)


def rounded(values, bits):
    step = 2.0 ** (np.frexp(np.abs(values).max())[1] + 1 - bits)
    return np.clip(np.rint(values / step), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) * step


def numpy_curve(model, X, y, widths, seeds=5):
    """Weights are rounded to each width. All else stays in floats, and no binary point is searched for."""
    (hidden, last), (biases, last_biases), scores = model.coefs_, model.intercepts_, []
    for seed in range(seeds):
        rows = np.random.default_rng(seed).permutation(len(X))[: len(X) // 2]
        inputs = model.chain_.input_scaling.apply(X[rows])
        for bits in widths:
            sums = np.maximum(inputs @ rounded(hidden, bits) + biases, 0) @ rounded(last, bits) + last_biases
            scores.append(np.mean(sums.argmax(axis=1) == y[rows]))
    return np.reshape(scores, (seeds, -1)).mean(axis=0)


def stored(values, bits, fraction):
    return np.clip(np.rint(values * 2.0**fraction), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) / 2.0**fraction


def best_point(values, bits, power):
    """Of five places for the binary point, that with the least error in the sums."""
    fractions = bits - 1 - np.frexp(np.abs(values).max())[1] + np.array([0, -1, 1, 2, 3])
    errors = ((stored(values, bits, fractions[:, None, None]) - values) ** 2).sum(axis=2)
    return fractions[(errors @ power).argmin()]


def numpy_fixed_curve(model, X, y, widths, seeds=5):
    """Half the samples choose every binary point. The rest go through in fixed point, which floats hold exactly."""
    (hidden, last), biases, order, rows = model.coefs_, model.intercepts_, shuffled(len(X), 0), []
    scaled, y, one = model.chain_.input_scaling.apply(X[order]), y[order], np.ones(1)
    bias_points = [best_point(each[None], 16, one) for each in biases]
    for seed in range(seeds):
        unseen, seen = np.split(shuffled(len(X), seed), [round(len(X) / 2)])
        heard = [scaled[seen]]
        heard.append(np.maximum(heard[0] @ hidden + biases[0], 0))
        powers = [(power := np.einsum("ij,ij->j", x, x)) + power.mean() / 100 for x in heard]
        points = [bits - np.frexp(1.25 * np.abs(x).max())[1] for x, bits in zip(heard, (15, 16), strict=True)]
        inputs, wanted = stored(questions := scaled[unseen], 16, points[0]), y[unseen]
        wide = np.mean((np.maximum(questions @ hidden + biases[0], 0) @ last + biases[1]).argmax(axis=1) == wanted)
        for bits in widths:
            signals = inputs
            for layer, weights in enumerate((hidden, last)):
                point = best_point(weights, bits, powers[layer])
                signals = signals @ stored(weights, bits, point)
                signals += stored(biases[layer], 16, min(bias_points[layer], points[layer] + point))
                if layer == 0:
                    signals = np.clip(np.rint(signals * 2.0 ** points[1]), 0, 2**16 - 1) / 2.0 ** points[1]
            quality = np.mean(signals.argmax(axis=1) == wanted)
            rows.append({"bits": bits, "seed": seed, "quality": quality, "drop": wide - quality})
    return pd.DataFrame(rows).sort_values(["bits", "seed"])


def curves() -> Iterator[Row]:
    (X, y), widths = load_digits(return_X_y=True), (2, 3, 4, 5, 6, 8, 10, 12)
    yield from curves_of(ns.Backprop(activation="relu"), X, y, widths)
    yield from curves_of(ns.Backprop(100, activation="relu", epochs=3), np.tile(X, (3, 2)), np.tile(y, 3), widths)


def curves_of(model, X, y, widths) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):
        workload = f"accuracy against weight bits, {'-'.join(map(str, model.fit(X, y).chain_.sizes))}"
    theirs, expected = fastest(partial(numpy_curve, model, X, y, widths), 3)
    ours, found = fastest(partial(ns.precision_curves, model, X, y, signals="weights", bits=widths), 3)
    quality = f"accuracy at 3 bits {found.table.quality[1]:.3f} against {expected[1]:.3f}"
    yield Row(workload, "NumPy floats", theirs, ours, 1, quality=quality)
    theirs, table = fastest(partial(numpy_fixed_curve, model, X, y, widths), 3)
    np.testing.assert_array_equal(table[["quality", "drop"]], found.trials[["quality", "drop"]])
    yield Row(workload, "NumPy in fixed point", theirs, ours, 1, quality="the same table")


def measure() -> Iterator[Row]:
    for part in (spreading, spreading_table, faults, records, theorems, curves):
        yield from part()


if __name__ == "__main__":
    show(measure())

"""The associative memories beside NumPy, written in its fastest way for each, and scikit-learn."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import neurosim as ns
from benchmarks.harness import Row, fastest, show


def noisy_signs(patterns, count, rng):
    """`count` probes with a tenth of their signs flipped, and the patterns that they came from."""
    truth = patterns[np.arange(count) % len(patterns)]
    flips = rng.permuted(np.tile(np.arange(truth.shape[1]) < truth.shape[1] / 10, (count, 1)), axis=1)
    return np.where(flips, -truth, truth), truth


def numpy_in_turn(weights, probes):
    """Keeps the fields, and updates each PE in all the unsettled probes at once."""
    states, fields, doubled = probes.copy(), probes @ weights, 2 * weights
    while len(live := np.flatnonzero((states * fields < 0).any(axis=1))):
        state, field = states[live], fields[live]
        for pe in range(len(weights)):
            if len(rows := (state[:, pe] * field[:, pe] < 0).nonzero()[0]):
                state[rows, pe] *= -1
                field[rows] += state[rows, pe, None] * doubled[pe]
        states[live], fields[live] = state, field
    return states


def numpy_together(patterns, probes):
    """Multiplies by the patterns twice, which is cheaper than by the weights once."""
    states, live, before, now = probes.copy(), np.arange(len(probes)), probes, probes
    while len(live):
        after = np.sign(now @ patterns.T @ patterns + (0.5 - len(patterns)) * now)
        states[live] = after
        moving = (after != now).any(axis=1) & (after != before).any(axis=1)
        live, before, now = live[moving], now[moving], after[moving]
    return states


def numpy_bam(weights, probes):
    left, right = probes.copy(), np.sign(probes @ weights - 0.5)
    live = np.arange(len(probes))
    while len(live):
        answer = np.sign(right[live] @ weights.T + left[live] / 2)
        moving = (answer != left[live]).any(axis=1)
        left[live], live = answer, live[moving]
        right[live] = np.sign(left[live] @ weights + right[live] / 2)
    return right


def numpy_art1(rows, vigilance):
    """One pass over packed bits."""
    samples = np.packbits(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64))), axis=1).view(np.uint64)
    templates, sizes, labels, count = np.zeros(samples.T.shape, np.uint64), np.zeros(len(rows)), [], 0
    for sample, ones in zip(samples, rows.sum(axis=1), strict=True):
        overlaps = np.bitwise_count(templates[:, :count] & sample[:, None]).sum(axis=0)
        if len(passed := (overlaps >= vigilance * ones).nonzero()[0]):
            label = passed[(overlaps[passed] / (1 + sizes[passed])).argmax()]
            templates[:, label] &= sample
            sizes[label] = overlaps[label]
        else:
            label, count = count, count + 1
            templates[:, label], sizes[label] = sample, ones
        labels.append(label)
    return np.array(labels)


def compared(workload, peer, theirs, ours, target):
    (their_time, their_result), (our_time, our_result) = fastest(theirs, 3), fastest(ours)
    same = (their_result == our_result).reshape(len(our_result), -1).all(axis=1).mean()
    return Row(workload, peer, their_time, our_time, target, quality=f"{same:.1%} of rows identical")


def hopfield(name, patterns, count, storage, target, rng):
    memory, (probes, _) = ns.Hopfield(storage).fit(patterns), noisy_signs(patterns, count, rng)
    weights = memory.raw_weights_.astype(np.float32)
    workload = f"Hopfield recall: {name}, 10% noise, {count:,} probe{'s' * (count > 1)}"
    return compared(
        workload, "batched NumPy", lambda: numpy_in_turn(weights, probes), lambda: memory.recall(probes), target
    )


def art1(count, size, density, vigilance, target, rng):
    rows = (rng.random((50, size)) < density)[rng.integers(50, size=count)] ^ (rng.random((count, size)) < 0.01)
    model = ns.ART1(vigilance, epochs=1)
    workload = f"ART1, one pass: {count:,} × {size} bits, vigilance {vigilance}"
    return compared(
        workload, "packed NumPy", lambda: numpy_art1(rows, vigilance), lambda: model.fit_predict(rows), target
    )


def numpy_storkey(patterns):
    size = patterns.shape[1]
    weights = np.zeros((size, size))
    for pattern in patterns:
        step = np.outer(pattern / 2 - weights @ pattern, pattern / size)
        weights *= 1 + 2 / size
        weights += step
        weights += step.T
        np.fill_diagonal(weights, 0)
    return weights


def storkey(name, patterns, batch):
    def store():
        memory = ns.Hopfield("storkey")
        for start in range(0, len(patterns), batch):
            memory.partial_fit(patterns[start : start + batch])
        return memory.weights_

    (theirs, exact), (ours, stored) = fastest(lambda: numpy_storkey(patterns), 2), fastest(store, 2)
    quality = f"weights differ by at most {np.abs(exact - stored).max():.1e}"
    return Row(f"Storkey storage: {name}, {batch} at a time", "NumPy, unchecked", theirs, ours, None, quality=quality)


def stream(model, patterns, targets=None):
    """The peer only adds up Hebb's sums: it checks nothing, and keeps no patterns."""
    right = patterns if targets is None else targets

    def add_up():
        weights = np.zeros((patterns.shape[1], right.shape[1]), np.float32)
        for x, y in zip(patterns, right, strict=True):
            weights += np.outer(x, y)

    def store():
        memory = clone(model)
        for row in range(len(patterns)):
            memory.partial_fit(patterns[row : row + 1], None if targets is None else targets[row : row + 1])
        return memory.predict(patterns[:1]), memory  # the first use finishes the storing

    (theirs, _), (ours, (_, memory)) = fastest(add_up, 2), fastest(store, 2)
    whole, name = clone(model).fit(patterns, targets), "weights_" if hasattr(memory, "weights_") else "patterns_"
    same = np.array_equal(getattr(memory, name), getattr(whole, name))
    workload = f"{type(model).__name__}, a partial_fit each: {len(patterns):,} × {patterns.shape[1]:,} bits"
    return Row(workload, "W += np.outer(x, y)", theirs, ours, 1, quality=f"{'equals' if same else 'IS NOT'} one fit")


def numpy_hebb(patterns):
    """The weights, and the check of each pattern that a fit also makes."""
    weights = patterns.T @ patterns
    np.fill_diagonal(weights, 0)
    return (patterns @ weights * patterns >= 0).all(axis=1)


def numpy_pairs(left, right):
    """The same for a BAM."""
    weights = left.T @ right
    return (left @ weights * right >= 0).all(axis=1) & (right @ weights.T * left >= 0).all(axis=1)


def numpy_analogue(weights, probes, signal, together):
    """The continuous form in floats, until no output moves by the lowest bit of ours."""
    inner, outputs, before = probes * signal, np.tanh(8 * probes), 0
    while np.abs(outputs - before).max() >= 2**-14:
        before = outputs.copy()
        for pes in [slice(None)] if together else range(len(weights)):
            inner[:, pes] += (outputs @ weights[pes].T - inner[:, pes]) / 2
            outputs[:, pes] = np.tanh(8 / signal * inner[:, pes])
    return np.sign(outputs)


def numpy_cooling(weights, probes, signal):
    states, rng = probes.copy(), np.random.default_rng(0)
    for temperature in np.arange(16, 0, -1) / 64:
        for pe, noise in enumerate(rng.logistic(0, temperature * signal / 2, len(weights)).tolist()):
            states[:, pe] = np.where(states @ weights[pe] > noise, 1, -1)
    return numpy_in_turn(weights, states)


def other_forms(patterns, count, rng):
    (probes, _), size = noisy_signs(patterns, count, rng), patterns.shape[1]
    weights = ns.Hopfield().fit(patterns).raw_weights_.astype(np.float32)
    for form, clock, peer in [
        ("continuous", "sequential", partial(numpy_analogue, together=False)),
        ("continuous", "synchronous", partial(numpy_analogue, together=True)),
        ("statistical", "sequential", numpy_cooling),
    ]:
        workload = f"Hopfield recall, {form} and {clock}: {size:,} PEs, {len(patterns)} patterns, {count} probes"
        ours = partial(ns.Hopfield(form=form, clock=clock).fit(patterns).recall, probes)
        yield compared(workload, "batched NumPy floats", partial(peer, weights, probes, size), ours, None)


def numpy_short_hebb(patterns, top):
    weights = patterns.T @ patterns
    np.fill_diagonal(weights, 0)
    weights = np.rint(weights * (top / np.abs(weights).max()))
    return (patterns @ weights * patterns >= 0).all(axis=1)


def numpy_linear(keys, values):
    return (keys / np.einsum("ij,ij->i", keys, keys)[:, None]).T @ values


def numpy_stored_linear(keys, values):
    """The rest of a fit too: check and keep the pairs, round to 24 bits, size the accumulator and count the losses."""
    keys, values = np.asarray_chkfinite(keys).copy(), np.asarray_chkfinite(values).copy()
    exact = numpy_linear(keys, values)
    raw = np.rint(exact * 2.0 ** (23 - np.frexp(max(exact.max(), -exact.min()))[1])).astype(np.int64)
    return raw, np.abs(raw).sum(axis=0).max(), np.count_nonzero((raw == 0) & (exact != 0))


def linear(count, inputs, outputs, rng):
    keys, values = rng.normal(size=(count, inputs)), rng.normal(size=(count, outputs))
    name = f"{count:,} pairs of {inputs:,} and {outputs:,} values"
    ours, memory = fastest(lambda: ns.LinearAssociator("hebb").fit(keys, values))
    (bare, exact), weights = fastest(lambda: numpy_linear(keys, values)), memory.weights_
    quality = f"weights differ by at most {np.abs(exact - weights).max():.1e}"
    yield Row(f"Linear associator, Hebb fit: {name}", "a product of floats", bare, ours, None, quality=quality)
    theirs, (raw, _, lost) = fastest(lambda: numpy_stored_linear(keys, values))
    np.testing.assert_equal((raw, lost), (memory.raw_weights_, memory.counters_["weights"].lost))
    yield Row(f"Linear associator, Hebb fit: {name}", "NumPy, same job", theirs, ours, None, quality="same bits")
    (bare, exact), (ours, recalled) = fastest(lambda: keys @ weights), fastest(lambda: memory.predict(keys))
    quality = f"values differ by at most {np.abs(exact - recalled).max():.1e}"
    yield Row(f"Linear associator, predict: {name}", "a product of floats", bare, ours, None, quality=quality)


def measure() -> Iterator[Row]:
    rng, (grey, labels) = np.random.default_rng(1), load_digits(return_X_y=True)
    digits = np.where(grey > 7, 1, -1).astype(np.float32)

    def signs(*shape):
        return rng.choice(np.float32([-1, 1]), shape)

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # at these loads, not every pattern is stable
        patterns = signs(100, 1000)
        yield hopfield("1,000 PEs, 100 patterns", patterns, 1000, "hebb", 6, rng)
        yield hopfield("4,000 PEs, 200 patterns", signs(200, 4000), 200, "hebb", 2, rng)
        yield hopfield("ten digits, pseudo-inverse", digits[:10], 10_000, "pseudo-inverse", 2, rng)

        memory, (probes, _) = ns.Hopfield(clock="synchronous").fit(patterns), noisy_signs(patterns, 1000, rng)
        yield compared(
            "Hopfield recall, synchronous: 1,000 PEs, 100 patterns, 1,000 probes",
            "low-rank BLAS",
            lambda: numpy_together(patterns, probes),
            lambda: memory.settle(probes).outputs,
            2,
        )

        bam, (cues, _) = ns.BAM().fit(patterns[:40], signs(40, 600)), noisy_signs(patterns[:40], 1000, rng)
        weights = bam.raw_weights_.astype(np.float32)
        yield compared(
            "BAM recall: 1,000 and 600 PEs, 40 pairs, 1,000 probes",
            "BLAS",
            lambda: numpy_bam(weights, cues),
            lambda: bam.recall(cues),
            2,
        )

        yield storkey("1,000 PEs, 100 patterns", patterns, 100)
        yield storkey("1,000 PEs, 100 patterns", patterns, 10)

        yield art1(5000, 784, 0.2, 0.6, 5, rng)
        yield art1(10_000, 100, 0.5, 0.95, 2, rng)

        hamming = ns.HammingNetwork().fit(digits[:1000], labels[:1000])
        neighbours = KNeighborsClassifier(1).fit(digits[:1000], labels[:1000])
        yield compared(
            "Hamming network: 1,000 digits stored, 1,797 probes",
            "scikit-learn's nearest neighbour",
            lambda: neighbours.predict(digits),
            lambda: hamming.predict(digits),
            2,
        )

        yield hopfield("1,000 PEs, 100 patterns", patterns, 1, "hebb", None, rng)
        yield hopfield("64 PEs, 6 patterns", few := signs(6, 64), 1, "hebb", None, rng)
        yield hopfield("64 PEs, 6 patterns", few, 10**6, "hebb", 2, rng)
        for rows in few, patterns, signs(400, 4000), np.random.default_rng(2).choice(np.float32([-1, 1]), (5000, 300)):
            yield compared(
                f"Hopfield fit: {len(rows):,} × {rows.shape[1]:,} bits",
                "BLAS",
                lambda rows=rows: numpy_hebb(rows),
                lambda rows=rows: ns.Hopfield().fit(rows).stable_,
                None,
            )
        for rows in signs(1000, 64), patterns, signs(1000, 1000):
            yield stream(ns.Hopfield(), rows)
            yield stream(ns.HammingNetwork(), rows)
            yield stream(ns.BAM(), rows, values := signs(*rows.shape))
            yield stream(ns.LinearAssociator("hebb"), rows, values)
        pairs = signs(60, 1000), signs(60, 600)
        yield compared(
            "BAM fit: 60 pairs of 1,000 and 600 bits",
            "BLAS",
            lambda: numpy_pairs(*pairs),
            lambda: ns.BAM().fit(*pairs).stable_,
            None,
        )
        yield compared(
            "Hopfield fit, 4-bit weights: 100 × 1,000 bits",
            "BLAS, which seeks no best scale",
            lambda: numpy_short_hebb(patterns, 7),
            lambda: ns.Hopfield(format="s4/0").fit(patterns).stable_,
            None,
        )
        yield from other_forms(patterns[:20, :256], 100, rng)
        yield from other_forms(patterns[:80], 50, rng)
        for sizes in (200, 256, 64), (100, 1000, 1000), (5000, 300, 10):
            yield from linear(*sizes, rng)


if __name__ == "__main__":
    show(measure())

"""The search for small or dense networks: set one PE at a time, forced ones first, and go back when slack runs out.

Its tables are flat. A row has an entry for each PE's low literal, and then one for each high literal; both halves are
padded to whole sets of lanes. Setting a literal takes its row of costs from the row of slack.
"""

from typing import NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.jit import kernel, scalar
from neurosim.jit.intrinsics import bit_length
from neurosim.jit.lanes import LANES, load, padded, padded_rows, store
from neurosim.jit.masks import negative_mask
from neurosim.lab.fixed_points.conditions import Conditions
from neurosim.progress import progress

_WORK_PER_CALL = 1 << 27  # steps times PEs, after which the kernel returns, so that Ctrl-C is heard
# The entries of `_Path.counts`.
_DEPTH = 0  # PEs that are set
_FOUND = 1  # fixed points

# What `_forced_literal` returns in place of a literal.
_CONTRADICTION = -1
_NONE_FORCED = -2

# Why a literal is on the path.
_FORCED = 0
_FIRST_GUESS = 1
_SECOND_GUESS = 2


class _Path(NamedTuple):
    """The way from the root of the tree of guesses to where the search is."""

    slack: Array  # for each depth, a row of what each literal has left
    literals: Array  # for each depth, the literal that was set there
    reasons: Array  # for each depth, why that literal was set
    open_pes: Array  # for each set of lanes, a mask of the PEs that are not yet set
    counts: Array

    @property
    def share_searched(self) -> float:
        """The share of the tree that is done, if each guess halves it."""
        reasons = self.reasons[: self.counts[_DEPTH]]
        guesses = reasons[reasons != _FORCED]
        return float(np.sum(0.5 ** (np.flatnonzero(guesses == _SECOND_GUESS) + 1)))


def search(conditions: Conditions, most: int) -> Array | None:
    """A row of bits for each fixed point; None if there are more than `most`."""
    size = conditions.size
    limits.BRANCH_AND_BOUND_PES.check(size)
    order = _order_of_guesses(conditions)
    costs, path = _tables(conditions, order)
    found = np.empty((most + 1, size), bool)  # memory that is never written costs nothing
    with progress("searching for fixed points", 1) as report:
        while _advance(path, costs, found, _WORK_PER_CALL // padded(size)):
            report(path.share_searched)
    count = path.counts[_FOUND]
    return found[:count].take(np.argsort(order), axis=1) if count <= most else None


def _order_of_guesses(conditions: Conditions) -> Array:
    """The order in which to set PEs. Each is the most tightly bound to those before, so contradictions come early."""
    costs_of_low = conditions.costs[0::2]
    weights = (costs_of_low[:, 0::2] + costs_of_low[:, 1::2]).toarray()  # their sizes, with a row for each target
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    bonds = shares.sum(axis=0) / conditions.size
    order = []
    for _ in range(conditions.size):
        pe = bonds.argmax()
        order.append(pe)
        bonds += shares[pe] + shares[:, pe]
        bonds[pe] = -np.inf
    return np.array(order)


def _tables(conditions: Conditions, order: Array) -> tuple[Array, _Path]:
    """A row of costs for each literal, and the root of the tree. PEs are renumbered by their places in `order`."""
    size = conditions.size
    dtype = np.int32 if conditions.costs.sum(axis=1).max() < np.iinfo(np.int32).max else np.int64
    literals = np.arange(2 * size)
    costs = conditions.costs.T.astype(dtype).toarray()
    costs[literals, literals ^ 1] = conditions.slack[literals ^ 1] + 1  # a literal rules out its opposite
    renumbered = literals.reshape(size, 2)[order]
    halves = renumbered.T
    slack = np.zeros((2 * (size + 1), size), dtype)
    slack[:2] = conditions.slack[halves]
    pes_in_each_set = np.minimum(size - np.arange(0, size, LANES), LANES)
    root = _Path(
        slack=padded_rows(slack, dtype),
        literals=np.zeros(size, np.int64),
        reasons=np.zeros(size, np.int64),
        open_pes=(1 << pes_in_each_set) - 1,
        counts=np.zeros(2, np.int64),
    )
    return padded_rows(costs[np.ix_(renumbered.ravel(), halves.ravel())].reshape(-1, size), dtype), root


@kernel
def _advance(path: _Path, costs: Array, found: Array, steps: int) -> bool:
    """Take some steps. False once the whole tree is searched, or `found` is full."""
    size = len(path.literals)
    depth = path.counts[_DEPTH]
    for _ in range(steps):
        literal = _forced_literal(path, depth)
        if literal >= 0:
            reason = _FORCED
        elif literal == _NONE_FORCED and depth < size:
            literal = 2 * _first_open_pe(path)
            reason = _FIRST_GUESS
        else:
            if literal != _CONTRADICTION:
                _record(path, found)
            depth = _undo_to_first_guess(path, depth)
            if depth < 0 or path.counts[_FOUND] == len(found):
                return False
            literal = path.literals[depth] ^ 1
            reason = _SECOND_GUESS
        _set(path, costs, depth, literal, reason)
        depth += 1
    path.counts[_DEPTH] = depth
    return True


@scalar
def _forced_literal(path: _Path, depth: int) -> int:
    """The literal of an open PE whose other level has no slack left. No slack at either level is a contradiction."""
    half = len(path.open_pes) * LANES
    literal = _NONE_FORCED
    contradictions = 0
    for block in range(len(path.open_pes)):
        start = 2 * half * depth + block * LANES
        cannot_be_low = negative_mask(load(path.slack, start))
        cannot_be_high = negative_mask(load(path.slack, start + half))
        contradictions |= cannot_be_low & cannot_be_high
        forced = (cannot_be_low | cannot_be_high) & path.open_pes[block]
        if forced:
            lane = bit_length(forced) - 1
            literal = 2 * (block * LANES + lane) + (cannot_be_low >> lane & 1)
    return _CONTRADICTION if contradictions else literal


@scalar
def _first_open_pe(path: _Path) -> int:
    block = 0
    while not path.open_pes[block]:
        block += 1
    lowest_bit = path.open_pes[block] & -path.open_pes[block]
    return block * LANES + bit_length(lowest_bit) - 1


@scalar
def _toggle_open(path: _Path, pe: int) -> None:
    path.open_pes[pe // LANES] ^= 1 << pe % LANES


@scalar
def _set(path: _Path, costs: Array, depth: int, literal: int, reason: int) -> None:
    path.literals[depth] = literal
    path.reasons[depth] = reason
    _toggle_open(path, literal >> 1)
    width = 2 * len(path.open_pes) * LANES
    for start in range(0, width, LANES):
        left = load(path.slack, depth * width + start) - load(costs, literal * width + start)
        store(path.slack, (depth + 1) * width + start, left)


@scalar
def _record(path: _Path, found: Array) -> None:
    for literal in path.literals:
        found[path.counts[_FOUND], literal >> 1] = literal & 1
    path.counts[_FOUND] += 1


@scalar
def _undo_to_first_guess(path: _Path, depth: int) -> int:
    """Open PEs again, as far as the latest guess whose opposite is untried. Its depth, or -1 if there is none."""
    for earlier in range(depth - 1, -1, -1):
        _toggle_open(path, path.literals[earlier] >> 1)
        if path.reasons[earlier] == _FIRST_GUESS:
            return earlier
    return -1

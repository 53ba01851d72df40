"""The queue of things to do: PEs whose clocks will strike, and events on their way.

It is a heap of chains. Items due for the same task at the same tick find each other through a timing wheel and
share one heap entry, so a busy tick costs one heap operation and an idle tick costs nothing.
"""

from typing import NamedTuple, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.jit import scalar

TASK_BITS = 21  # a key is the tick, then the task: deliveries first, then each group in turn
DELIVERY = 0
END = -1
_EMPTY = 2**63 - 1


class Calendar(NamedTuple):
    length: Array  # of the heap
    keys: Array  # the heap; its unused root holds `_EMPTY`
    heads: Array  # beside `keys`: the first item of each chain
    following: Array  # for each item, the next in its chain
    wheel_keys: Array  # the latest chain to have been started at each slot
    wheel_heads: Array

    @classmethod
    def of(cls, items: int, slots: int) -> Self:
        """`slots` is a power of two."""
        keys = np.empty(items, np.int64)
        keys[0] = _EMPTY
        heads, following = np.empty((2, items), np.int32)
        return cls(np.zeros(1, np.int64), keys, heads, following, np.full(slots, _EMPTY), np.empty(slots, np.int32))


@scalar
def schedule(calendar: Calendar, item: int, tick: int, task: int) -> None:
    key, slot = tick << TASK_BITS | task, (tick + task * 1237) & (len(calendar.wheel_keys) - 1)
    if calendar.wheel_keys[slot] == key:
        head = calendar.wheel_heads[slot]
        calendar.following[item] = calendar.following[head]
        calendar.following[head] = item
        return
    calendar.wheel_keys[slot], calendar.wheel_heads[slot], calendar.following[item] = key, item, END
    place = calendar.length[0]
    calendar.length[0] += 1
    while place > 0 and calendar.keys[(place - 1) >> 1] > key:
        parent = (place - 1) >> 1
        calendar.keys[place], calendar.heads[place] = calendar.keys[parent], calendar.heads[parent]
        place = parent
    calendar.keys[place], calendar.heads[place] = key, item


@scalar
def upcoming(calendar: Calendar) -> tuple[int, int]:
    """The tick and the task of the chain that `take` would give."""
    return calendar.keys[0] >> TASK_BITS, calendar.keys[0] & (1 << TASK_BITS) - 1


@scalar
def take(calendar: Calendar, items: Array) -> int:
    """Move the earliest chain into `items`, and give its length."""
    item, count = calendar.heads[0], 0
    while item != END:
        items[count] = item
        item, count = calendar.following[np.uint32(item)], count + 1  # unsigned, so never checked for < 0
    calendar.length[0] -= 1
    length = calendar.length[0]
    key, place = calendar.keys[length] if length else _EMPTY, 0
    while 2 * place + 1 < length:
        child = 2 * place + 1
        if child + 1 < length and calendar.keys[child + 1] < calendar.keys[child]:
            child += 1
        if calendar.keys[child] >= key:
            break
        calendar.keys[place], calendar.heads[place] = calendar.keys[child], calendar.heads[child]
        place = child
    calendar.keys[place], calendar.heads[place] = key, calendar.heads[length]
    return count

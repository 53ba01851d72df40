"""How the host brings features of any size into the range of a format."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurosim.arrays import Array, numbers


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(x - offset) * gain` for each feature, after making each sample one long if `unit_length` is set."""

    offset: Array
    gain: Array
    unit_length: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            {name: numbers(vars(self)[name], name).astype(float) for name in ("offset", "gain")}
        )

    @classmethod
    def identity(cls, features: int) -> Self:
        return cls(np.zeros(features), np.ones(features))

    def apply(self, samples: Array) -> Array:
        if self.unit_length:
            lengths = np.hypot.reduce(samples, axis=1, keepdims=True, initial=0.0, dtype=float)
            samples = samples / np.where(lengths, lengths, 1)
        scaled: Array = samples - self.offset
        scaled *= self.gain
        return scaled

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled / self.gain + self.offset)

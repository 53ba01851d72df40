"""How numbers are laid out in the words of a stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from amaranth import Shape, Value
from numpy.typing import ArrayLike

from neurosim.arrays import Array, first_place
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed

# A field's name -> its integers, with one row for each frame.
Values: TypeAlias = Mapping[str, Array]


def signed_bits(low: int, high: int) -> int:
    """The width of the narrowest signed word that holds `low` and `high`."""
    return max(int(high), ~int(low), 0).bit_length() + 1


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


@dataclass(frozen=True)
class Field:
    """`count` integers side by side, the first in the lowest bits."""

    name: str
    count: int = 1
    bits: int = 1
    signed: bool = False

    @classmethod
    def index(cls, name: str, size: int) -> "Field":
        """One number from 0 to `size - 1`."""
        return cls(name, 1, max(size - 1, 1).bit_length())

    @classmethod
    def of(cls, name: str, count: int, format: Fixed) -> "Field":
        """`count` stored integers of `format`."""
        return cls(name, count, format.bits, format.signed)

    @classmethod
    def holding(cls, name: str, count: int, values: ArrayLike) -> "Field":
        """The narrowest field that holds all of `values`."""
        low = int(np.min(values))
        high = int(np.max(values))
        if low < 0:
            return cls(name, count, signed_bits(low, high), signed=True)
        return cls(name, count, max(high.bit_length(), 1))

    @property
    def width(self) -> int:
        return self.count * self.bits

    @property
    def low(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def shape(self) -> Shape:
        return Shape(self.bits, self.signed)

    def require(self, values: Array) -> None:
        """Refuse integers that do not fit."""
        if values.size and (values.min() < self.low or values.max() > self.high):
            place = first_place((values < self.low) | (values > self.high))
            raise InputError(f"{self.name}{list(place)} is {values[place]}; the core takes {self.low} to {self.high}")

    def pack(self, values: ArrayLike) -> list[int]:
        """A word for every `count` integers."""
        array = np.asarray(values)
        self.require(array)
        octets = np.ascontiguousarray(array, "<i8").reshape(-1, 1).view(np.uint8)
        bits = np.unpackbits(octets, axis=1, count=self.bits, bitorder="little")
        rows = np.packbits(bits.reshape(-1, self.width), axis=1, bitorder="little")
        return [int.from_bytes(row.tobytes(), "little") for row in rows]

    def unpack(self, words: Sequence[int]) -> Array:
        """The integers in the low bits of `words`, a row for each word."""
        size = ceil_div(self.width, 8)
        mask = (1 << self.width) - 1
        joined = b"".join((word & mask).to_bytes(size, "little") for word in words)
        octets = np.frombuffer(joined, np.uint8).reshape(-1, size)
        bits = np.unpackbits(octets, axis=1, count=self.width, bitorder="little")
        place_values = [1 << bit for bit in range(self.bits)]
        if self.signed:
            place_values[-1] = self.low
        return np.asarray(bits.reshape(-1, self.count, self.bits) @ np.array(place_values))

    def split(self, word: Value) -> list[Value]:
        """In a circuit, each of the integers in `word`."""
        parts = [word[start : start + self.bits] for start in range(0, self.width, self.bits)]
        return [part.as_signed() for part in parts] if self.signed else parts

    def random(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Integers drawn evenly from all that fit."""
        return rng.integers(self.low, self.high, shape, endpoint=True)


@dataclass(frozen=True)
class Frame:
    """One message: `beats` words, each of which holds all of `fields`, the first in the lowest bits."""

    fields: tuple[Field, ...]
    beats: int = 1

    @classmethod
    def of(cls, *fields: Field, beats: int = 1) -> "Frame":
        return cls(fields, beats)

    @property
    def width(self) -> int:
        """The bits in one word."""
        return sum(field.width for field in self.fields)

    def placed(self) -> list[tuple[int, Field]]:
        """The position of each field's lowest bit, with the field."""
        offsets = np.cumsum([0] + [field.width for field in self.fields]).tolist()
        return list(zip(offsets, self.fields, strict=False))

    def pack(self, values: Values) -> list[list[int]]:
        """The words of each frame. A field's row holds `beats * count` integers."""
        columns = []
        for offset, field in self.placed():
            columns.append([word << offset for word in field.pack(values[field.name])])
        words = [sum(parts) for parts in zip(*columns, strict=True)]
        return [words[start : start + self.beats] for start in range(0, len(words), self.beats)]

    def unpack(self, words: Sequence[int]) -> dict[str, Array]:
        """The values of whole frames, from their words in one flat list."""
        values = {}
        for offset, field in self.placed():
            integers = field.unpack([word >> offset for word in words])
            values[field.name] = integers.reshape(-1, self.beats * field.count)
        return values

    def split(self, word: Value) -> dict[str, Value]:
        """In a circuit, the bits of each field."""
        return {field.name: word[offset : offset + field.width] for offset, field in self.placed()}

    def every(self) -> dict[str, Array]:
        """The values of every possible frame."""
        frame_bits = self.width * self.beats
        shifts = range(0, frame_bits, self.width)
        mask = (1 << self.width) - 1
        return self.unpack([(frame >> shift) & mask for frame in range(1 << frame_bits) for shift in shifts])

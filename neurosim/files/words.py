"""A column of text, in which each distinct cell is held, and later looked at, once."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from neurosim.arrays import Array


@dataclass(frozen=True, eq=False)
class Words:
    codes: Array  # each cell's place in `distinct`, or -1 if it is empty
    distinct: list[str]  # in order of first mention

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        places: dict[str, int] = defaultdict(count().__next__)
        return cls(np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), list(places))

    @classmethod
    def of_array(cls, column: Array) -> Self:
        """NaN is an empty cell."""
        import pandas as pd

        codes, found = pd.factorize(column)
        return cls(codes, list(map(str, found.tolist())))

    @cached_property
    def tidied(self) -> "Words":
        """Cells that differ only in the spaces round them, or in how an accent is encoded, are one."""
        return self.respelled([unicodedata.normalize("NFC", cell).strip() for cell in self.distinct])

    def respelled(self, spellings: list[str]) -> "Words":
        """With one of these for each distinct cell. No cell may be empty."""
        if spellings == self.distinct:
            return self
        merged = Words.of(spellings)
        return Words(merged.codes[self.codes], merged.distinct)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str | float:
        return np.nan if (code := self.codes[row]) < 0 else self.distinct[code].lstrip(" ")

"""A board, as the search for formats sees it."""

from dataclasses import asdict
from typing import Any

from neurosim.errors import LimitError
from neurosim.files.reading import PathLike
from neurosim.models.base import Model
from neurosim_hdl.choose import source_of
from neurosim_hdl.fpga.board_file import board_of
from neurosim_hdl.fpga.fit import comfortable_fit, shortfall


class BoardBudget:
    """Tells whether a model would fit the board, if it were exported with no other option."""

    def __init__(self, board: PathLike) -> None:
        self._board = board_of(board)

    def fits(self, model: Model) -> bool:
        try:
            return comfortable_fit(source_of(model), self._board) is not None
        except LimitError:  # it is past what any core can hold
            return False

    def shortfall(self, model: Model) -> str:
        return shortfall(source_of(model), self._board)

    def figures(self, model: Model) -> dict[str, Any]:
        """The board's name, and the options and estimated size of the core of a model that fits."""
        fit = comfortable_fit(source_of(model), self._board)
        if fit is None:
            raise LimitError(self.shortfall(model))
        return {
            "board": self._board.name,
            "options": fit.options,
            "usage": asdict(fit.usage),
            "capacity": asdict(self._board.chip.capacity),
        }

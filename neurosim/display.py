"""How a result shows itself: a heading over a table, as text or in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 40  # a longer table shows its ends, and says how long it is


class Tabled(ABC):
    @property
    @abstractmethod
    def heading(self) -> str: ...

    @property
    @abstractmethod
    def table(self) -> "pd.DataFrame": ...

    def __repr__(self) -> str:
        table = self.table
        text = table.to_string(index=False, max_rows=_ROWS, max_colwidth=80, show_dimensions=len(table) > _ROWS)
        return f"{self.heading}\n{text}" if len(table) else self.heading

    def _repr_html_(self) -> str:
        table = self.table
        heading = html.escape(self.heading).replace("\n", "<br>")
        rows = table.to_html(index=False, max_rows=_ROWS, show_dimensions=len(table) > _ROWS, border=0)
        return f'<div class="tex2jax_ignore"><p>{heading}</p>{rows if len(table) else ""}</div>'

"""What the reading of a table has to say for itself."""
from dataclasses import dataclass, field

CHINESE = False


def say(english, chinese):
    return chinese if CHINESE else english


class Unreadable(Exception):
    """Its arguments are the cause and the remedy."""


@dataclass
class Account:
    """How one table was read. Rows are numbered as a spreadsheet shows them."""

    source: str
    beginning: str = ""  # The header and three rows, as the file has them.
    rows: int = 0
    header: list = field(default_factory=list)
    left_out: dict = field(default_factory=dict)  # By reason: the numbers of the rows, and the words of the first few.
    columns: dict = field(default_factory=dict)  # By name: the type and the conversions.
    doubts: list = field(default_factory=list)

    def leave_out(self, grid, rows, reason):
        if len(rows):
            words = [" | ".join(map(str, row.dropna()))[:120] for _, row in grid.loc[rows[:8]].iterrows()]
            self.left_out[reason] = (list(rows), words)
        return grid.drop(index=rows) if len(rows) else grid


def some(items, most=8):
    items = list(items)
    return ", ".join(map(str, items[:most])) + (f", … ({len(items)})" if len(items) > most else "")

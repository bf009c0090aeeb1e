"""Finds the table in the rows of a CSV file or a sheet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from remit_common.refusals import InvalidInput
from remit_tasks.imports.reading.columns import header_score
from remit_tasks.imports.shapes import some_of

ROWS_SEARCHED_FOR_HEADER = 30

# A JSON list stays a list, so that its items are never split again.
Cell = str | list[str]


class Unreadable(str):
    """Stands in for a cell that holds no value, and says why."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    # Each with its number. None marks a field that a JSON item leaves out.
    rows: Iterable[tuple[int, Sequence[Cell | None]]]
    is_json: bool = False
    notes: Sequence[str] = ()


def filled(rows: Iterable[list[str]]) -> Iterator[tuple[int, list[str]]]:
    return ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))


@dataclass(frozen=True)
class Header:
    score: int
    number: int
    cells: list[str]

    @classmethod
    def among(cls, rows: Iterable[list[str]]) -> Header:
        """The row that names most columns, which passes over a title such as `Tasks`."""
        top = islice(filled(rows), ROWS_SEARCHED_FOR_HEADER)
        candidates = (cls(header_score(row), number, row) for number, row in top)
        return max(candidates, key=lambda header: header.score, default=cls(0, 0, []))

    def table(self, rows: Iterable[list[str]], notes: Sequence[str] = ()) -> Table:
        if not self.score:
            raise no_title_column(self.cells)
        # Files that were joined, or printed in pages, repeat their header.
        body = (each for each in filled(rows) if each[0] > self.number and each[1] != self.cells)
        return Table(self.cells, body, notes=notes)


def no_title_column(names: Sequence[str]) -> InvalidInput:
    if not (names := [name for name in names if name.strip()]):
        return InvalidInput("The file is empty.", hint="Export or save it again.")
    return InvalidInput(
        f"No column is named Title, Summary, Task or Name. The file starts with {some_of(names)}.",
        hint="Name the columns in a row above the tasks. Only Title is required.",
    )

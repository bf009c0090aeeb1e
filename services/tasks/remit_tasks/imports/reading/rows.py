"""One row as a task."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from remit_tasks.backlog.shapes import TaskFields
from remit_tasks.imports.reading import values
from remit_tasks.imports.reading.cells import Cells
from remit_tasks.imports.reading.columns import Layout, folded
from remit_tasks.imports.reading.jira_markup import as_markdown
from remit_tasks.imports.reading.keys import (
    checked_key,
    key_from_text,
    key_from_title,
    plain_number,
)
from remit_tasks.imports.shapes import Problem, quoted

LINK_FIELDS = ("depends_on", "blocks", "parent")
_CLOSING_FIELDS = ("resolution", "completed", "cancelled", "archived", "closed")


@dataclass(slots=True)
class Row:
    number: int
    key: str
    title: str
    status: str
    is_finished: bool
    internal_id: str
    # Only those that the file has a column for, so that a later import keeps the others.
    fields: dict[str, Any] = field(default_factory=dict)
    references: dict[str, list[str]] = field(default_factory=dict)
    assignees: list[str] | None = None


def _optional[T](parse: Callable[[str], T], default: T | None) -> Callable[[Cells, str], T | None]:
    def read(cells: Cells, name: str) -> T | None:
        text = cells.line(name)
        return default if values.is_nothing(text) else parse(text)

    return read


def _references(cells: Cells, name: str) -> list[str]:
    if name != "parent":
        return cells.items(name)
    parent = cells.line(name)
    return [] if values.is_nothing(parent) else [parent]


def _criteria(cells: Cells, name: str) -> list[str]:
    lines = (line for text in cells.texts(name) for line in values.criteria(text))
    return [line for line in dict.fromkeys(lines) if not values.is_nothing(line)]


# By column: the task's field, and how to read it.
_READERS: dict[str, tuple[str, Callable[[Cells, str], Any]]] = {
    "description": ("description", Cells.text),
    "acceptance_criteria": ("acceptance_criteria", _criteria),
    "skills": ("skills", lambda cells, name: values.skills(cells.items(name))),
    "labels": ("labels", lambda cells, name: sorted({*map(str.lower, cells.items(name))})),
    "stake": ("stake", _optional(str.lower, "medium")),
    "priority": ("priority", _optional(values.priority, "medium")),
    "estimate_seconds": ("estimate_hours", _optional(values.hours_from_seconds, None)),
    "estimate_hours": ("estimate_hours", _optional(values.hours, None)),
}


class RowReader:
    """Goes on past a bad cell, so that one run names them all."""

    def __init__(self, layout: Layout, problems: list[Problem]) -> None:
        self._layout = layout
        self._problems = problems
        self._number = 0

    def read(self, number: int, cells: Cells) -> Row:
        self._number = number
        title = self._attempt("title", _title, cells) or ""
        status = self._line("status", cells)
        row = Row(
            number=number,
            key=self._attempt("key", self._key, cells) or "",
            title=title,
            status=status,
            is_finished=self._is_finished(status, cells),
            internal_id=plain_number(self._line("internal_id", cells)),
        )
        if not row.key and title and "key" not in self._layout.positions:
            row.key = key_from_title(title)
        if not row.is_finished:
            self._read_fields(row, cells)
            for name in filter(cells.states, LINK_FIELDS):
                row.references[name] = self._attempt(name, _references, cells) or []
            if cells.states("assignees"):
                row.assignees = self._attempt("assignees", Cells.items, cells) or []
        return row

    def _key(self, cells: Cells, name: str) -> str:
        if name not in self._layout.positions:
            return ""
        key = checked_key(key_from_text(cells.line(name)))
        if self._layout.source != "github":
            return key
        if not (key := key.removeprefix("#")).isdecimal():
            raise ValueError(f"{quoted(key)} is not an issue's number.")
        with_repository = key_from_text(cells.line("url"))
        return checked_key(with_repository if with_repository.endswith(f"#{key}") else f"#{key}")

    def _is_finished(self, status: str, cells: Cells) -> bool:
        # Jira's category is right whatever a team has named its statuses.
        if values.is_finished(self._line("status_category", cells) or status):
            return True
        marks = (self._line(name, cells) for name in _CLOSING_FIELDS)
        return any(
            not values.is_nothing(mark) and folded(mark) not in ("unresolved", "false")
            for mark in marks
        )

    def _read_fields(self, row: Row, cells: Cells) -> None:
        # A missing title has been reported already.
        fields: dict[str, Any] = {"title": row.title or "?"}
        for column, (name, read) in _READERS.items():
            if cells.states(column):
                try:
                    fields[name] = read(cells, column)
                except ValueError as error:
                    self._report(column, str(error))
        if self._layout.source == "jira" and fields.get("description"):
            fields["description"] = as_markdown(fields["description"])
        try:
            row.fields = TaskFields.model_validate(fields).model_dump(exclude_unset=True)
        except ValidationError as invalid:
            for each in invalid.errors():
                self._report(str(each["loc"][0]), values.explained(each["input"], each["msg"]))

    def _line(self, name: str, cells: Cells) -> str:
        return (name in self._layout.positions and self._attempt(name, Cells.line, cells)) or ""

    def _attempt[T](self, name: str, read: Callable[[Cells, str], T], cells: Cells) -> T | None:
        try:
            return read(cells, name)
        except ValueError as error:
            self._report(name, str(error))
            return None

    def _report(self, name: str, text: str) -> None:
        column = self._layout.column_of(name)
        self._problems.append(Problem(row=self._number, column=column, text=text))


def _title(cells: Cells, name: str) -> str:
    if not (title := cells.line(name)):
        raise ValueError("The title is missing.")
    return title

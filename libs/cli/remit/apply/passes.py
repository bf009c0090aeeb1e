"""One pass over the file. The same code runs twice: as a dry run, and then in earnest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from remit.apply.document import Document, Mistake, Place
from remit.apply.entries import Entry
from remit.apply.names import COMING, Names, Thing
from remit.client import Client, Refused

# These are no fault of the file's.
_PASSING_REFUSALS = ("unauthenticated", "rate_limited", "unavailable", "internal_error")


@dataclass
class Pass:
    client: Client
    document: Document
    names: Names
    is_dry_run: bool
    changes: list[str] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)

    def for_each(self, section: str, settle: Callable[[Pass, Entry], None]) -> None:
        values = self.document.sections.get(section) or []
        if not isinstance(values, list):
            self.mistakes.append(Mistake((section,), "Must be a list, each item starting with -"))
            return
        for index, value in enumerate(values):
            with self.checking((section, index)):
                settle(self, Entry.of((section, index), value))

    @contextmanager
    def checking(self, place: Place, *, unless_in: frozenset[str] = frozenset()) -> Iterator[None]:
        """A dry run notes each mistake and goes on. In earnest, the first one ends the pass."""
        try:
            yield
        except Mistake as mistake:
            self.mistakes.append(mistake)
        except Refused as refusal:
            if refusal.code in _PASSING_REFUSALS:
                raise
            causes = refusal.facts.get("fields") or {"body": refusal.detail}
            self.mistakes += [
                Mistake(place if name == "body" else (*place, *name.split(".")), cause)
                for name, cause in causes.items()
                if name not in unless_in
            ]
        if self.mistakes and not self.is_dry_run:
            raise Interrupted

    def create(self, label: str, entry: Entry, path: str, body: Thing) -> str:
        """The new thing's id."""
        answer = self._send("POST", entry, path, body, dry_run=self.is_dry_run)
        self.changes.append(f"+ {label}")
        return COMING if self.is_dry_run else str(answer.get("id"))

    def update(
        self, label: str, entry: Entry, path: str, body: Thing, stored: Thing, method: str = "PATCH"
    ) -> None:
        """Compares Remit's own answer with what is stored, so 5 and 5.00 are no change."""
        wanted = self.try_out(method, entry, path, body)
        differing = [
            name
            for name, value in body.items()
            if _names_coming(value) or wanted.get(name) != stored.get(name)
        ]
        if differing:
            if not self.is_dry_run:
                self._send(method, entry, path, body, dry_run=False)
            self.changes.append(f"~ {label}: {', '.join(differing)}")

    def try_out(self, method: str, entry: Entry, path: str, body: Thing) -> Thing:
        return self._send(method, entry, path, body, dry_run=True)

    def _send(self, method: str, entry: Entry, path: str, body: Thing, *, dry_run: bool) -> Thing:
        """Fields that name something yet to be created are left out, and the rest is checked."""
        left_out = frozenset(name for name, value in body.items() if value == COMING)
        with self.checking(entry.place, unless_in=left_out):
            return dict(self.client.send(method, path, _without_coming(body), dry_run=dry_run))
        return {}


class Interrupted(Exception):
    """Something that passed the dry run was refused in earnest."""


def _names_coming(value: Any) -> bool:
    return COMING in (value.values() if isinstance(value, dict) else [value])


def _without_coming(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_coming(each) for name, each in value.items() if each != COMING}

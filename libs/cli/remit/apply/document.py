"""Reads the YAML file, and remembers on which line each value stands."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Self

from pydantic.alias_generators import to_snake
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from remit.failures import CommandFailed

MAX_BYTES = 2 * 1024 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 32
# In an indent or after a key, as in text copied from a web page.
_NO_BREAK_SPACE = re.compile(rb"(?m)^[ -]*(\w+:)?\xc2\xa0")

# Keys and list positions, from the top of the file down.
Place = tuple[str | int, ...]


class Mistake(Exception):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place
        self.cause = cause


class _Constructor(SafeConstructor):
    """Builds only what JSON can carry."""

    def construct_exact_number(self, node: ScalarNode) -> float | str:
        """A number that a float would round stays text, so that money keeps every digit."""
        number: float = self.construct_yaml_float(node)
        try:
            is_exact = Decimal(node.value).is_finite() and Decimal(node.value) == Decimal(
                str(number)
            )
        except InvalidOperation:
            is_exact = False
        return number if is_exact else str(node.value)

    def construct_from_environment(self, node: ScalarNode) -> str:
        name = self.construct_scalar(node)
        if name.upper().startswith("REMIT_"):
            # Or whoever may edit the file could copy the token of whoever applies it.
            raise _error_at(node, "!env does not read Remit's own variables")
        if not os.environ.get(name):
            raise _error_at(node, f"the environment variable {name} is not set")
        return os.environ[name]


_TAG = "tag:yaml.org,2002:"
_Constructor.add_constructor(f"{_TAG}float", _Constructor.construct_exact_number)
_Constructor.add_constructor(f"{_TAG}timestamp", _Constructor.construct_scalar)
_Constructor.add_constructor("!env", _Constructor.construct_from_environment)
for _name in ("binary", "set", "omap", "pairs"):
    _Constructor.add_constructor(f"{_TAG}{_name}", _Constructor.construct_undefined)


@dataclass(frozen=True)
class Document:
    name: str
    sections: dict[str, Any]
    # The line and the spelling of each place, by its key.
    _written: dict[Place, tuple[int, str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise CommandFailed(f"{path} is larger than {MAX_BYTES // 2**20} MB.", "Split it up.")
        try:
            return cls(str(path), *_parse(content))
        except MarkedYAMLError as error:
            if pasted := _NO_BREAK_SPACE.search(content):
                line = content[: pasted.end()].count(b"\n") + 1
                raise CommandFailed(
                    f"{path}:{line}: a no-break space stands where YAML needs a plain one."
                ) from None
            line = error.problem_mark.line + 1
            context = f", {error.context}" if error.context else ""
            problem = str(error.problem).partition(" with value ")[0]
            raise CommandFailed(f"{path}:{line}: {problem}{context}.") from None
        except EOFError:
            raise CommandFailed(f"{path} is empty.") from None
        except ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise CommandFailed(f"{path}:{line}: {error.reason}.", "Save it as UTF-8.") from None
        except RecursionError, ValueError, KeyError:
            raise CommandFailed(f"{path} is nested too deeply, or misuses a tag.") from None

    def describe(self, mistakes: Iterable[Mistake]) -> str:
        located = {(*self._locate(mistake.place), mistake.cause): None for mistake in mistakes}
        return "\n".join(
            f"{self.name}:{line}: {spelling}: {cause.rstrip('.')}.".replace("?.", "?")
            for line, spelling, cause in sorted(located)
        )

    def _locate(self, place: Place) -> tuple[int, str]:
        """What is missing from the file is reported at the nearest thing that is there."""
        depth = max(n for n in range(len(place) + 1) if _key(place[:n]) in self._written)
        line, spelling = self._written[_key(place[:depth])]
        return line, ".".join([spelling, *map(str, place[depth:])]).lstrip(".")


def _parse(content: bytes) -> tuple[dict[str, Any], dict[Place, tuple[int, str]]]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    root = yaml.compose(content)
    if root is None:
        raise EOFError
    if not isinstance(root, MappingNode):
        raise _error_at(root, "expected sections such as projects: and budgets:")
    written = _places_in(root)
    return yaml.constructor.construct_document(root), written


def _places_in(root: Node) -> dict[Place, tuple[int, str]]:
    """Aliases are followed, so the limits hold for what they expand to."""
    written: dict[Place, tuple[int, str]] = {}
    todo: list[tuple[Place, str, Node, Node]] = [((), "", root, root)]
    for key, spelling, start, node in todo:
        if len(todo) > MAX_VALUES or len(key) > MAX_DEPTH:
            raise _error_at(start, f"more than {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        written[key] = (start.start_mark.line + 1, spelling)
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                todo.append(((*key, str(index)), f"{spelling}[{index}]", item, item))
        elif isinstance(node, MappingNode):
            for name, value in node.value:
                if not isinstance(name, ScalarNode):
                    raise _error_at(name, "expected a plain key")
                todo.append(((*key, to_snake(name.value)), f"{spelling}.{name.value}", name, value))
    return written


def _key(place: Place) -> Place:
    return tuple(to_snake(str(part)) for part in place)


def _error_at(node: Node, problem: str) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=node.start_mark)

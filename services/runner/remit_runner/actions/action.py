"""How an action is declared, and what it is given to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from inspect import getdoc
from typing import Any, get_type_hints

from pydantic import BaseModel

from remit_common.work import Work
from remit_runner.agents.store import Agent
from remit_runner.models.metering import Meter
from remit_runner.runs.store import Run


@dataclass
class Scope:
    # Its caller is the agent. What an action writes through it commits with the step's result.
    work: Work
    agent: Agent
    run: Run
    # The same on every try of a step, to serve as an idempotency key.
    key: str
    approved_by: str | None = None
    approval_id: str | None = None
    # Each `table.field` that the result shows.
    sources: set[str] = field(default_factory=set)

    @property
    def meter(self) -> Meter:
        return Meter(self.work.runtime, self.agent, self.run)


@dataclass(frozen=True)
class ChildRun:
    """Returned by an action whose result is that of another run."""

    id: str


type Perform = Callable[[Scope, Any], Awaitable[Any]]
type Check = Callable[[Scope, Any], Awaitable[object]]


@dataclass(frozen=True, kw_only=True)
class Action:
    name: str
    description: str
    arguments: type[BaseModel]
    perform: Callable[[Scope, Any], Awaitable[Any]]
    # Refuses what `perform` would, before a person is asked to approve it.
    check: Check | None = None
    # Whether these arguments have an outside effect that no transaction or key keeps single.
    is_unrepeatable: Callable[[Any], bool] = lambda _: False


class Family:
    """Related actions. A function's docstring describes its action to the model."""

    def __init__(self) -> None:
        self.actions: list[Action] = []

    def action[P: Perform](self, name: str, **options: Any) -> Callable[[P], P]:
        def declare(perform: P) -> P:
            self.actions.append(
                Action(
                    name=name,
                    description=" ".join((getdoc(perform) or "").split()),
                    arguments=get_type_hints(perform)["arguments"],
                    perform=perform,
                    **options,
                )
            )
            return perform

        return declare

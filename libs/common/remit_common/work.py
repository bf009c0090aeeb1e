"""The unit of work: one for each request, batch of events or timer tick.

Reads hold a connection only while they run. The first statement that writes or locks opens the
transaction, which commits with its events when the route, consumer or timer returns, and rolls
back if it raises.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from types import TracebackType
from typing import Any, Protocol, Self

from asyncpg import Record
from pydantic import BaseModel

from remit_common.caller import Caller
from remit_common.database import DATABASE_FAULTS, Connection, Statement, refusal_for, statement_of
from remit_common.events import outbox
from remit_common.events.event import Event
from remit_common.peers import Endpoint
from remit_common.runtime import Runtime


class Companion(Protocol):
    """A record that must commit with the work's effect, such as its idempotency key."""

    async def store(self, work: Work) -> None: ...


class Work:
    def __init__(self, runtime: Runtime, caller: Caller, traceparent: str | None = None) -> None:
        self.runtime = runtime
        self.caller = caller
        self.traceparent = traceparent
        self.companion: Companion | None = None
        # What a route that commits early has done so far. It commits with the idempotency key,
        # and a repeat of a call that died halfway finds it here.
        self.progress: bytes | None = None
        # Set for a dry run, which does everything but commit.
        self.is_dry_run = False
        self._transaction: Connection | None = None
        self._has_written = False
        self._events: list[str] = []
        self._after_commit: list[Callable[[], object]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                await self.commit()
        finally:
            await self.rollback()

    def act_for(self, organization_id: str) -> None:
        """Scope a timer or a public route to the organisation that it is now dealing with."""
        self.caller = Caller.system(organization_id)

    async def rows(self, sql: str, /, **parameters: Any) -> list[Record]:
        """Run SQL with `$name` parameters. `$organization_id` defaults to the caller's."""
        statement = statement_of(sql)
        return await self._run(statement, parameters, statement.needs_transaction)

    async def row(self, sql: str, /, **parameters: Any) -> Record | None:
        rows = await self.rows(sql, **parameters)
        return rows[0] if rows else None

    async def one(self, sql: str, /, **parameters: Any) -> Record:
        """For a statement that always returns exactly one row."""
        [row] = await self.rows(sql, **parameters)
        return row

    async def value(self, sql: str, /, **parameters: Any) -> Any:
        row = await self.row(sql, **parameters)
        return row[0] if row else None

    async def execute(self, sql: str, /, **parameters: Any) -> None:
        await self.rows(sql, **parameters)

    async def batches(self, sql: str, /, **parameters: Any) -> AsyncGenerator[list[Record]]:
        """Read any number of rows in constant memory, on a connection of their own."""
        statement = statement_of(sql)
        try:
            async with self.runtime.database.connection() as connection, connection.transaction():
                cursor = await connection.cursor(statement.text, *self._bind(statement, parameters))
                while rows := await cursor.fetch(2000):
                    yield rows
        except DATABASE_FAULTS as fault:
            raise refusal_for(fault) from fault

    async def write(
        self, ctes: str, /, *events: Event | type[Event], **parameters: Any
    ) -> list[Record]:
        """The fast path: a whole change, its events and its commit in one round trip.

        `ctes` is what follows `WITH`, and defines `changed`, whose rows are returned. An event is
        emitted only if there are any. An event *class* is emitted once for each row, from the
        columns `organization_id` and those named like its fields.

        Outside a transaction this commits at once, so it is the last step that may refuse.
        """
        sql, event_parameters = outbox.with_events(
            ctes, events, self.runtime.service, self.caller, self.traceparent
        )
        was_open = self._transaction is not None
        needs_transaction = bool(self.companion or self._events or self.is_dry_run)
        rows = await self._run(statement_of(sql), parameters | event_parameters, needs_transaction)
        if rows:
            self._has_written = True
            if events:
                self.after_commit(self.runtime.events_waiting.set)
        elif not was_open:
            # Nothing changed, so the caller may ask another service or wait, and try again.
            await self._end_transaction("ROLLBACK")
        return rows

    def emit(self, event: Event) -> None:
        self._events.append(
            outbox.serialize(event, self.runtime.service, self.caller, self.traceparent)
        )

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._after_commit.append(callback)

    async def ask[Question: BaseModel, Answer: BaseModel](
        self, endpoint: Endpoint[Question, Answer], question: Question
    ) -> Answer:
        """Call another service. No connection may be held, or two pools could deadlock."""
        if self._transaction is not None or self._has_written:
            raise RuntimeError(f"{endpoint.path} was asked between a write and its commit")
        return await self.runtime.peers.ask(endpoint, question, self.caller, self.traceparent)

    async def begin(self) -> Connection:
        """The transaction's connection, for what plain statements cannot do, such as COPY."""
        if self._transaction is None:
            try:
                self._transaction = await self.runtime.database.acquire()
                await self._transaction.execute("BEGIN")
            except DATABASE_FAULTS as fault:
                raise refusal_for(fault) from fault
        return self._transaction

    async def commit(self) -> None:
        """Make all so far durable. Whatever calls this early must be safe to run again."""
        if self.is_dry_run:
            await self.rollback()
            return
        if self.companion:
            await self.companion.store(self)
        if self._events:
            await self._run(statement_of(outbox.APPEND), {"events": self._events}, False)
            self.after_commit(self.runtime.events_waiting.set)
        await self._end_transaction("COMMIT")
        callbacks = self._after_commit
        self._forget()
        for callback in callbacks:
            callback()

    async def rollback(self) -> None:
        self._forget()
        if self._transaction is not None:
            # A connection that cannot roll back is gone, and its transaction with it.
            with suppress(Exception):
                await self._end_transaction("ROLLBACK")

    def _forget(self) -> None:
        self._has_written, self._events, self._after_commit = False, [], []

    async def _end_transaction(self, command: str) -> None:
        connection, self._transaction = self._transaction, None
        if connection is None:
            return
        outcome = None
        try:
            outcome = await connection.execute(command)
        except DATABASE_FAULTS as fault:
            raise refusal_for(fault) from fault
        finally:
            await self.runtime.database.release(connection, is_idle=outcome is not None)
        if outcome != command:
            raise RuntimeError("A statement failed and was ignored, so nothing was committed")

    async def _run(
        self, statement: Statement, parameters: dict[str, Any], needs_transaction: bool
    ) -> list[Record]:
        arguments = self._bind(statement, parameters)
        try:
            if needs_transaction or self._transaction is not None:
                return await (await self.begin()).fetch(statement.text, *arguments)
            connection = await self.runtime.database.acquire()
            rows = None
            try:
                rows = await connection.fetch(statement.text, *arguments)
            finally:
                await self.runtime.database.release(connection, is_idle=rows is not None)
            return rows
        except DATABASE_FAULTS as fault:
            raise refusal_for(fault) from fault

    def _bind(self, statement: Statement, parameters: dict[str, Any]) -> list[Any]:
        parameters.setdefault("organization_id", self.caller.organization_id)
        return [parameters[name] for name in statement.parameter_names]

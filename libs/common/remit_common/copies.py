"""Local copies of other services' facts, kept from their events in the table `copies`.

A query may join that table: its `id` is the fact's, and `fact` is the fact as jsonb.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import BaseModel

from remit_common.caller import Caller
from remit_common.events.consumers import Consumer, consumer
from remit_common.events.event import Event, Received
from remit_common.peers import Endpoint
from remit_common.work import Work


class FactId(BaseModel):
    id: str


class Fact(Event):
    """The whole shared state of one thing. Each change emits it as a subclass that says what
    happened. Those subclasses stand beside it in `messages`, where its consumers can see them.
    """

    owner: ClassVar[str]
    kind: ClassVar[str]

    id: str
    version: int

    @classmethod
    def lookup(cls) -> Endpoint[FactId, Self]:
        return Endpoint(cls.owner, f"/internal/facts/{cls.kind}", FactId, cls)


def keep_copies[F: Fact](fact_class: type[F]) -> Consumer:
    async def store_all(work: Work, events: list[Received[F]]) -> None:
        await _store(work, fact_class, [event.data for event in events])

    return consumer(fact_class, repeatable=True, name=f"copy_{fact_class.kind}")(store_all)


async def copy_of[F: Fact](work: Work, fact_class: type[F], id: str, *, min_version: int = 0) -> F:
    """The local copy, or the owner's answer when there is none yet. Raises `NotFound`."""
    fact = await work.value(
        """
        SELECT fact FROM copies WHERE id = $id AND organization_id = $organization_id
            AND kind = $kind AND version >= $min_version
        """,
        id=id,
        kind=fact_class.kind,
        min_version=min_version,
    )
    return fact_class.model_validate(fact) if fact else await current(work, fact_class, id)


async def current[F: Fact](work: Work, fact_class: type[F], id: str) -> F:
    """The owner's answer, for what must be right now, such as who belongs to a project."""
    fact = await work.ask(fact_class.lookup(), FactId(id=id))
    # Stored apart from the caller's transaction, which may still have other services to ask.
    async with Work(work.runtime, Caller.system(work.caller.organization_id)) as own_work:
        await _store(own_work, fact_class, [fact])
    return fact


def name_of(id_column: str, organization_id: str = "$organization_id") -> str:
    """SQL for the name of the person, agent, project or task that has this id."""
    return f"""(
        SELECT coalesce(fact->>'name', fact->>'title') FROM copies
        WHERE copies.id = {id_column} AND copies.organization_id = {organization_id}
    )"""


async def _store[F: Fact](work: Work, fact_class: type[F], facts: Sequence[F]) -> None:
    await work.write(
        """
        changed AS (
            INSERT INTO copies (id, organization_id, kind, version, fact)
            SELECT DISTINCT ON (fact->>'id')
                fact->>'id', $organization_id, $kind, (fact->>'version')::bigint AS version, fact
            FROM jsonb_array_elements($facts) AS fact ORDER BY fact->>'id', version DESC
            ON CONFLICT (id) DO UPDATE SET version = excluded.version, fact = excluded.fact
            WHERE copies.version < excluded.version
            RETURNING id
        )
        """,
        kind=fact_class.kind,
        facts=facts,
    )

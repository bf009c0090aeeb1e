"""Reading the audit log."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import AwareDatetime, BaseModel, Field

from remit_common.caller import ActorType
from remit_common.copies import name_of
from remit_common.http.router import Call, Router
from remit_common.permissions import Permission
from remit_common.shapes import Id, Input, Page, Paging
from remit_governance.audit.log import ENTRIES, entry_of, search

router = Router("Audit")

_CONDITIONS = {
    "type": "type = $type",
    "subject_id": "subject_id = $subject_id",
    "actor_id": "actor_id = $actor_id",
    "actor_type": "actor_type = $actor_type",
    "trace_id": "trace_id = $trace_id",
    "since": "time >= $since",
    "until": "time < $until",
}


class AuditFilter(Input):
    type: Id | None = None
    """An event type, such as `task.moved` or `call.refused`."""
    subject_id: Id | None = None
    actor_id: Id | None = None
    actor_type: ActorType | None = None
    trace_id: Id | None = None
    since: AwareDatetime | None = Field(default=None, alias="from")
    until: AwareDatetime | None = Field(default=None, alias="to")

    def sql(self) -> str:
        """Only the conditions in use are in the text, so each mix gets a plan of its own."""
        used = (condition for name, condition in _CONDITIONS.items() if getattr(self, name))
        return " AND ".join([ENTRIES, *used])


class AuditQuery(AuditFilter, Paging):
    pass


class AuditEntry(BaseModel):
    organization_id: str
    seq: int
    event_id: str
    time: datetime
    type: str
    subject_id: str
    actor_id: str
    actor_type: str
    actor_name: str
    access: dict[str, Any] | None
    data: dict[str, Any]
    trace_id: str | None
    hash: str
    subject_name: str | None


class EventTypes(BaseModel):
    items: list[str]


# Governance keeps no copy of most tasks, but one of a task's first entries has its title.
_FIRST_TITLE = """(
    SELECT min(title) FROM (
        SELECT data->>'title' AS title FROM audit_log AS earlier
        WHERE earlier.subject_id = page.subject_id AND earlier.organization_id = $organization_id
        ORDER BY earlier.seq LIMIT 3
    ) AS first_entries
)"""


@router.get("/audit", Permission.AUDIT_READ)
async def list_audit_entries(call: Call, query: Annotated[AuditQuery, Query()]) -> Page[AuditEntry]:
    """Every change and every refusal by a rule, newest first."""
    before_cursor = "AND seq < $cursor" if query.cursor else ""
    rows = await search(
        call,
        f"""
        SELECT *, coalesce({name_of("subject_id")}, {_FIRST_TITLE}) AS subject_name
        FROM ({query.sql()} {before_cursor} ORDER BY seq DESC LIMIT $limit) AS page
        ORDER BY seq DESC
        """,
        **dict(query) | query.window(),
    )
    return Page[AuditEntry].of([entry_of(row) for row in rows], query)


@router.get("/audit/types", Permission.AUDIT_READ)
async def list_audit_types(call: Call) -> EventTypes:
    """The event types that the log holds."""
    # Hops through the index from one type to the next, whatever the log's length.
    rows = await call.rows(
        """
        WITH RECURSIVE seen (type) AS (
            SELECT min(type) FROM audit_log WHERE organization_id = $organization_id
            UNION ALL
            SELECT (
                SELECT min(type) FROM audit_log
                WHERE organization_id = $organization_id AND type > seen.type
            ) FROM seen WHERE type IS NOT NULL
        )
        SELECT type FROM seen WHERE type IS NOT NULL
        """
    )
    return EventTypes(items=[row["type"] for row in rows])

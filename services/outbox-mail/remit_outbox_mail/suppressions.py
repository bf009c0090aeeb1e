"""Addresses that an organisation's agents may not write to."""

from datetime import datetime
from typing import Annotated, Literal

from asyncpg import Record
from fastapi import Query
from pydantic import BaseModel, StringConstraints

from remit_common.events.event import Event
from remit_common.http.operation import SHARED_TOOL
from remit_common.http.router import Call, Router
from remit_common.ids import new_id
from remit_common.permissions import Permission
from remit_common.refusals import found
from remit_common.shapes import Input, Page, Paging
from remit_common.work import Work
from remit_outbox_mail.headers import LowerAddress

router = Router("Suppressions")

Cause = Literal["manual", "hard_bounce", "complaint"]


class NewSuppression(Input):
    address: LowerAddress
    reason: Annotated[str, StringConstraints(max_length=500)] | None = None


class SuppressionFilter(Paging):
    address: LowerAddress | None = None
    # Any part of an address.
    search: Annotated[str, StringConstraints(max_length=320)] | None = None


class Suppression(BaseModel):
    id: str
    address: str
    cause: Cause
    reason: str | None
    # The message that bounced, or was complained of.
    message_id: str | None
    created_by_name: str
    created_at: datetime


class SuppressionEvent(Event):
    id: str
    address: str
    cause: Cause


class SuppressionAdded(SuppressionEvent):
    event_type = "suppression.added"


class SuppressionLifted(SuppressionEvent):
    event_type = "suppression.lifted"


@router.post("/suppressions", Permission.MAIL_SEND, tool=SHARED_TOOL, status=201)
async def suppress_address(call: Call, body: NewSuppression) -> Suppression:
    """Block all mail to an address, as when its owner asks. Only a person can lift the block."""
    row = await suppress(call, body.address, "manual", body.reason)
    row = row or await first_suppressed(call, [body.address])
    return Suppression(**found(row, "suppression"))


@router.get("/suppressions", Permission.MAIL_READ, only="people")
async def list_suppressions(
    call: Call, query: Annotated[SuppressionFilter, Query()]
) -> Page[Suppression]:
    rows = await call.rows(
        f"""
        SELECT * FROM suppressions WHERE organization_id = $organization_id
            {"AND address = $address" if query.address else ""}
            {"AND strpos(address, lower($search)) > 0" if query.search else ""}
            AND seq < coalesce($cursor::bigint, 9e18::bigint)
        ORDER BY seq DESC LIMIT $limit
        """,
        address=query.address,
        search=query.search,
        **query.window(),
    )
    return Page[Suppression].of(rows, query)


@router.delete("/suppressions/{suppression_id}", Permission.APPROVE)
async def lift_suppression(call: Call, suppression_id: str) -> None:
    row = await call.row(
        """
        DELETE FROM suppressions WHERE id = $id AND organization_id = $organization_id RETURNING *
        """,
        id=suppression_id,
    )
    call.emit(SuppressionLifted(**found(row, "suppression")))


async def suppress(
    work: Work, address: str, cause: Cause, reason: str | None, message_id: str | None = None
) -> Record | None:
    """None if the address is blocked already."""
    row = await work.row(
        """
        INSERT INTO suppressions
            (id, organization_id, address, cause, reason, message_id, created_by_name)
        VALUES ($id, $organization_id, $address, $cause, $reason, $message_id, $name)
        ON CONFLICT (organization_id, address) DO NOTHING RETURNING *
        """,
        id=new_id("sup"),
        address=address.lower(),
        cause=cause,
        reason=reason,
        message_id=message_id,
        name=work.caller.label,
    )
    if row:
        work.emit(SuppressionAdded(**row))
    return row


async def first_suppressed(work: Work, recipients: list[str]) -> Record | None:
    return await work.row(
        """
        SELECT * FROM suppressions
        WHERE organization_id = $organization_id AND address = ANY ($recipients) LIMIT 1
        """,
        recipients=recipients,
    )

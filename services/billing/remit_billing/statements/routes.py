"""Previewing, closing and reading statements."""

from typing import Annotated

from asyncpg import Record
from fastapi import Query

from remit_billing.clients import client_of
from remit_billing.names import api_url, receipt_url_of
from remit_billing.reports.scope import PROJECT_CLIENTS, SUBJECT_ID, today_in
from remit_billing.statements.drafting import draft_statement, obstacles_in
from remit_billing.statements.open_lines import STATEMENTS_LOCK
from remit_billing.statements.shapes import (
    Closing,
    Preview,
    PreviewQuery,
    Statement,
    StatementClosed,
    StatementFilter,
    StatementLine,
)
from remit_common.copies import current
from remit_common.http.router import Call, Router
from remit_common.ids import new_id
from remit_common.messages.identity import Organization
from remit_common.messages.tasks import Project
from remit_common.permissions import Permission
from remit_common.refusals import Conflict, found
from remit_common.shapes import Page, money_text
from remit_common.work import Work

router = Router("Statements")


LINE_COLUMNS = f"line.*, line.seq AS number, {receipt_url_of('line.task_id')} AS receipt_url"


@router.get("/statement-preview", Permission.FINANCE_MANAGE, waits=True)
async def preview_statement(call: Call, query: Annotated[PreviewQuery, Query()]) -> Preview:
    """What closing a client's period would bill."""
    client = await client_of(call, query.client_id)
    window = query.window()
    most_lines = (window["cursor"] or 0) + window["limit"]
    draft = await draft_statement(call, client.id, query.last_day, most_lines=most_lines)
    rows = await call.rows(
        f"""
        WITH {draft.ctes} SELECT {LINE_COLUMNS}, summary.*, start.* FROM start CROSS JOIN summary
        LEFT JOIN lines AS line ON seq > coalesce($cursor::bigint, 0) ORDER BY seq LIMIT $limit
        """,
        api_url=api_url(call),
        **draft.parameters | window,
    )
    page = Page[StatementLine].of([row for row in rows if row["seq"]], query)
    return Preview(
        **dict(rows[0]),
        client_name=client.name,
        last_day=query.last_day,
        currency=call.caller.currency,
        obstacles=obstacles_in(rows[0]),
        lines=page.items,
        next_cursor=page.next_cursor,
    )


@router.post("/statements", Permission.FINANCE_MANAGE, status=201, waits=True)
async def close_statement(call: Call, body: Closing) -> Statement:
    """Close a client's period. The statement gets the next number, and never changes again."""
    client = await client_of(call, body.client_id)
    issuer = await current(call, Organization, call.caller.organization_id)
    await _confirm_first_clients(call, client.id)
    # One at a time, so that numbers have no gaps and no work is billed twice.
    await call.execute(f"SELECT pg_advisory_xact_lock({STATEMENTS_LOCK})")
    draft = await draft_statement(call, client.id, body.last_day)
    row = await call.one(
        f"WITH {draft.ctes}, {_CLOSE}",
        id=new_id("stm"),
        issuer=issuer.name,
        client_name=client.name,
        client_address=client.address,
        currency=call.caller.currency,
        note=body.note,
        closed_by=call.caller.label,
        closed_on=today_in(call.caller.time_zone),
        **draft.parameters,
    )
    _require_closable(row, body)
    call.emit(StatementClosed(**row))
    return Statement(**row)


async def _confirm_first_clients(work: Work, client_id: str) -> None:
    """Closing gives the client, for good, what was done while its projects had none. So those
    projects are asked for, in case the event of a move is still on its way."""
    projects = await work.rows(
        """
        SELECT id FROM copies WHERE organization_id = $organization_id AND kind = 'project'
            AND fact->>'client_id' = $client_id
            AND NOT EXISTS (SELECT FROM first_clients WHERE project_id = copies.id)
            AND EXISTS (
                SELECT FROM daily_sums
                WHERE project_id = copies.id AND client_id IS NULL AND revenue <> 0
                UNION ALL
                SELECT FROM time_entries
                WHERE project_id = copies.id AND client_id IS NULL AND billable
            )
        """,
        client_id=client_id,
    )
    for project in projects:
        await current(work, Project, project["id"])


# One statement, so that the checks, the total and the lines all see the same ledger.
_CLOSE = f"""
    closed AS (
        INSERT INTO statements (
            id, organization_id, number, issuer, client_id, client_name, client_address, first_day,
            last_day, currency, total, line_count, note, closed_by, closed_on, ledger_seq
        )
        SELECT $id, $organization_id,
            (SELECT count(*) + 1 FROM statements WHERE organization_id = $organization_id),
            $issuer, $client_id, $client_name, $client_address, first_day, $last_day, $currency,
            total, line_count, $note, $closed_by, $closed_on,
            (SELECT coalesce(max(seq), 0) FROM ledger WHERE organization_id = $organization_id)
        FROM summary, start RETURNING *
    ), frozen AS (
        INSERT INTO statement_lines SELECT $id, * FROM lines
    ), marked AS (
        INSERT INTO stale_subjects
        SELECT $organization_id, subject_id FROM open_lines WHERE client_id = $client_id
        UNION SELECT $organization_id, {SUBJECT_ID} FROM lines
    ), fixed AS (
        INSERT INTO first_clients
        SELECT * FROM {PROJECT_CLIENTS} AS projects
        WHERE first_client_id = $client_id AND project_id IN (SELECT project_id FROM lines)
        ON CONFLICT DO NOTHING
    )
    SELECT closed.*, gaps, is_being_repriced FROM closed, summary
"""


def _require_closable(statement: Record, asked: Closing) -> None:
    if obstacles := obstacles_in(statement):
        raise Conflict(
            "The period has work that is unpriced, or whose price is changing.",
            hint=" ".join(obstacles),
        )
    if not statement["line_count"]:
        raise Conflict(
            f"There is nothing to bill up to {asked.last_day}.",
            hint="Check that projects name this client, and that its work is billable.",
        )
    if asked.expected_total not in (None, statement["total"]):
        raise Conflict(
            f"The total is now {money_text(statement['total'])}, not the one expected.",
            hint="Look at the preview again, then close it.",
        )


@router.get("/statements", Permission.FINANCE_MANAGE)
async def list_statements(
    call: Call, query: Annotated[StatementFilter, Query()]
) -> Page[Statement]:
    """Closed statements, newest first."""
    rows = await call.rows(
        """
        SELECT * FROM statements
        WHERE organization_id = $organization_id AND seq < coalesce($cursor::bigint, 9e18::bigint)
            AND ($client_id::text IS NULL OR client_id = $client_id)
        ORDER BY seq DESC LIMIT $limit
        """,
        client_id=query.client_id,
        **query.window(),
    )
    return Page[Statement].of(rows, query)


async def statement_of(work: Work, statement_id: str) -> Statement:
    row = await work.row(
        "SELECT * FROM statements WHERE id = $id AND organization_id = $organization_id",
        id=statement_id,
    )
    return Statement(**found(row, "statement"))


@router.get("/statements/{statement_id}", Permission.FINANCE_MANAGE)
async def get_statement(call: Call, statement_id: str) -> Statement:
    """One statement, without its lines."""
    return await statement_of(call, statement_id)

"""Works out a client's next statement: all that is due up to a day, less all that was billed."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from asyncpg import Record

from remit_billing.money import decimals_of
from remit_billing.reports.figures import work_done
from remit_billing.reports.scope import Scope, rows_by_subject, today_in
from remit_billing.statements.open_lines import REDONE, STALE, fresh_lines
from remit_common.refusals import Conflict, InvalidInput
from remit_common.work import Work

_GAPS_NAMED = 20
_ORDER = "is_adjustment, lower(project), project_id, left(lower(task), 200), task_id, kind"
_OF_CLIENTS = "client_id = ANY ($client_ids)"


@dataclass(frozen=True)
class Draft:
    # Defines `summary`, with a row for each client.
    ctes: str
    parameters: dict[str, Any]


async def draft_statement(
    work: Work, client_id: str, last_day: date, *, most_lines: int | None = None
) -> Draft:
    """Also defines `lines`, with the columns of `statement_lines`, and `start`."""
    draft = await draft_statements(work, [client_id], last_day)
    closed_until = await work.value(
        "SELECT max(last_day) FROM statements WHERE client_id = $client_id", client_id=client_id
    )
    if closed_until and last_day < closed_until:
        raise Conflict(
            f"This client's statements are closed up to {closed_until}.",
            hint="Choose that day or a later one. Late usage and credits will be on it.",
        )
    ctes = f"""
        {draft.ctes}, lines AS (
            SELECT row_number() OVER (ORDER BY {_ORDER}) AS seq,
                kind, is_adjustment, project_id, project, task_id, task, tokens, hours,
                exact_amount, round(exact_amount, $decimals) AS amount
            FROM (
                (
                    SELECT * FROM open_lines WHERE client_id = $client_id
                        AND last_day <= $last_day AND subject_id NOT IN {REDONE}
                    ORDER BY {_ORDER} LIMIT $most_lines
                ) UNION ALL SELECT * FROM fresh WHERE client_id = $client_id
            ) AS due
        ), start AS (
            SELECT least(coalesce(closed_until + 1, (SELECT min(day) FROM days)), $last_day)
                AS first_day
            FROM summary
        )
    """
    return Draft(ctes, draft.parameters | {"client_id": client_id, "most_lines": most_lines})


async def draft_statements(work: Work, client_ids: list[str], last_day: date) -> Draft:
    """A client whose statements are closed beyond that day gets no lines."""
    if last_day > today_in(work.caller.time_zone):
        raise InvalidInput(f"{last_day} is in the future, so a period cannot end on it yet.")
    by_day, by_task = (Scope({"time_zone": work.caller.time_zone}) for _ in range(2))
    for scope in (by_day, by_task):
        scope.narrow(_OF_CLIENTS, client_ids=client_ids)
        scope.limit_to(None, last_day)
    ctes = f"""
        days AS NOT MATERIALIZED {await work_done(work, by_day)},
        redone AS (
            {STALE} UNION ALL SELECT subject_id FROM open_lines
            WHERE {_OF_CLIENTS} AND first_day <= $last_day AND last_day > $last_day
        ), {await fresh_lines(work, by_task)}, {_TOTALS}, {_GAPS}, {_SUMMARY}
    """
    return Draft(ctes, by_day.parameters | {"decimals": decimals_of(work.caller.currency)})


# All open lines, less those that are out of date or reach past the period, plus the fresh ones.
_TOTALS = f"""
    totals AS (
        SELECT client_id, sum(line_count) AS line_count, sum(total) AS total FROM (
            SELECT client_id, line_count, total FROM open_totals
            WHERE {_OF_CLIENTS} AND decimals = $decimals
            UNION ALL
            SELECT client_id, -1, -round(exact_amount, $decimals) FROM open_lines
            WHERE {_OF_CLIENTS} AND last_day > $last_day
            UNION ALL
            SELECT client_id, -1, -round(exact_amount, $decimals)
            FROM {rows_by_subject("open_lines", "subject_id", "redone")}
            WHERE last_day <= $last_day
            UNION ALL
            SELECT client_id, 1, round(exact_amount, $decimals) FROM fresh
        ) AS parts GROUP BY 1
    )
"""
_GAPS = """
    gaps AS (
        SELECT client_id, lacks, model, sum(count) AS count
        FROM days, LATERAL (
            VALUES ('rate', unpriced), ('selling_price', no_selling_price)
        ) AS lacking (lacks, count)
        WHERE unpriced <> 0 OR no_selling_price <> 0 GROUP BY 1, 2, 3 HAVING sum(count) > 0
    )
"""
_SUMMARY = f"""
    summary AS (
        SELECT asked.client_id, closed_until, coalesce(line_count, 0) AS line_count,
            coalesce(total, 0) AS total, coalesce(unpriced, 0) AS unpriced,
            coalesce(to_jsonb(gaps[:{_GAPS_NAMED}]), '[]') AS gaps,
            EXISTS (
                SELECT FROM repricings WHERE organization_id = $organization_id AND is_behind
            ) AS is_being_repriced
        FROM unnest($client_ids::text[]) AS asked (client_id)
        LEFT JOIN closings USING (client_id)
        LEFT JOIN (
            SELECT client_id, sum(count) AS unpriced,
                array_agg(to_jsonb(gaps) - 'client_id' ORDER BY lacks, model) AS gaps
            FROM gaps GROUP BY 1
        ) AS lacking USING (client_id)
        LEFT JOIN totals
            ON totals.client_id = asked.client_id AND (closed_until > $last_day) IS NOT TRUE
    )
"""


def obstacles_in(summary: Record) -> list[str]:
    """Why the period cannot be closed yet, each with what to do about it."""
    obstacles = [_gap_in_words(**gap) for gap in summary["gaps"]]
    if summary["is_being_repriced"]:
        obstacles.append("Past work is still being corrected. Look again in a moment.")
    return obstacles


def _gap_in_words(lacks: str, model: str | None, count: int) -> str:
    if model is None:
        return f"No hourly rate covers {count} of the time entries. Add one."
    if lacks == "rate":
        return f"No rate covers {count} of the runs on {model}. Add one."
    return (
        f"No selling price covers {count} of the runs on {model}. State one, if only 0: correct "
        "the rate, or add backdated selling terms and reprice the period."
    )

"""Profit and loss: the sums of a scope, by any dimension."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, computed_field

from remit_billing.money import exactly
from remit_billing.names import client_name_of
from remit_billing.reports.scope import Scope
from remit_common.copies import name_of
from remit_common.shapes import Money
from remit_common.work import Work

Dimension = Literal["project", "client", "agent", "model", "task", "day", "week", "month"]

PERIODS = ("day", "week", "month")
KEYS: dict[Dimension, str] = {
    "project": "project_id",
    "client": "client_id",
    "agent": "agent_id",
    "model": "model",
    "task": "task_id",
    "day": "to_char(day, 'YYYY-MM-DD')",
    "week": """to_char(day, 'IYYY-"W"IW')""",
    "month": "to_char(day, 'YYYY-MM')",
}


class Figures(BaseModel):
    """Amounts are exact: only documents round."""

    runs: int
    tokens: int
    hours: Money
    agent_cost: Money
    agent_revenue: Money
    human_cost: Money
    human_revenue: Money
    # Runs and time entries that have no rate yet, and so are missing from the amounts.
    unpriced: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def margin(self) -> Money:
        with exactly():
            revenue: Decimal = self.agent_revenue + self.human_revenue
            return revenue - self.agent_cost - self.human_cost


class Line(Figures):
    # An id, a model or a period. Null for work that has none.
    key: str | None
    name: str


SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in Figures.model_fields)

_LEDGER_FIGURES = """
    task_id, (kind = 'report')::integer AS runs,
    input_tokens + output_tokens + cache_read_tokens + cache_write_tokens AS tokens,
    coalesce(cost, 0) AS agent_cost, coalesce(revenue, 0) AS agent_revenue,
    (cost IS NULL)::integer - (kind = 'pricing')::integer AS unpriced, no_selling_price
"""
_SUMMED_FIGURES = """
    NULL AS task_id, runs, tokens, cost AS agent_cost, revenue AS agent_revenue, unpriced,
    no_selling_price
"""


async def work_done(work: Work, scope: Scope, *, with_tasks: bool = False) -> str:
    """A subquery of agents' usage and people's hours, in which a person stands as `agent_id`.

    It reads the daily sums, which know no tasks, whenever they will do.
    """
    if with_tasks or "task_id" in scope.parameters:
        source, figures = scope.ledger, _LEDGER_FIGURES
    else:
        await _sum_by_local_days(work)
        source, figures = scope.daily_sums, _SUMMED_FIGURES
    return f"""(
        SELECT 'agents' AS kind, project_id, client_id, agent_id, model, day, {figures},
            0 AS hours, 0 AS human_cost, 0 AS human_revenue
        FROM {source} AS agents
        UNION ALL
        SELECT 'people', project_id, client_id, person_id, model, day, task_id, 0, 0, 0, 0,
            (cost_per_hour IS NULL)::integer, 0, hours, coalesce(hours * cost_per_hour, 0),
            coalesce(hours * sell_per_hour * billable::integer, 0)
        FROM {scope.hours} AS people
    )"""


async def summed_zone(work: Work) -> str:
    """The time zone of the days in `daily_sums` and `open_lines`."""
    time_zone = await work.value(
        "SELECT time_zone FROM summed_zones WHERE organization_id = $organization_id"
    )
    return time_zone or "UTC"


async def _sum_by_local_days(work: Work) -> None:
    """Writing the zone makes the database sum the organisation's ledger again."""
    if await summed_zone(work) != work.caller.time_zone:
        await work.write(
            """
            changed AS (
                INSERT INTO summed_zones VALUES ($organization_id, $time_zone)
                ON CONFLICT (organization_id) DO UPDATE SET time_zone = $time_zone
                WHERE summed_zones.time_zone <> $time_zone RETURNING 1
            )
            """,
            time_zone=work.caller.time_zone,
        )


def name_of_key(by: Dimension, key: str = "key") -> str:
    if by in (*PERIODS, "model"):
        return f"coalesce({key}, 'People''s hours')"
    name = client_name_of(key) if by == "client" else name_of(key)
    return f"coalesce({name}, {key}, 'No {by}')"


def order_of(by: Dimension, cost: str = "agent_cost + human_cost") -> str:
    """Periods in their order, anything else by falling cost."""
    return "key" if by in PERIODS else f"{cost} DESC, key"

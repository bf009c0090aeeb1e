"""Which work a question covers: its filters, within what the caller may see."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from remit_billing.clients import client_of
from remit_billing.shapes import Day
from remit_common.copies import copy_of, current
from remit_common.messages.identity import Actor
from remit_common.messages.tasks import Project, Task, visible_project_ids
from remit_common.permissions import Permission
from remit_common.refusals import NotFound
from remit_common.shapes import Id, Input, Name
from remit_common.work import Work


class Period(Input):
    first_day: Day | None = Field(default=None, alias="from")
    """The first day, in the organisation's time zone."""
    last_day: Day | None = Field(default=None, alias="to")
    """The last day, which is included."""

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError("from is later than to")
        return self


class WithinProject(Period):
    task_id: Id | None = None
    """With its subtasks."""
    agent_id: Id | None = None
    model: Name | None = None


class Filters(WithinProject):
    project_id: Id | None = None
    client_id: Id | None = None


# Work done while a project had no client goes to the first that it got.
PROJECT_CLIENTS = """(
    SELECT DISTINCT ON (id) id AS project_id,
        coalesce(first_clients.client_id, fact->>'client_id') AS first_client_id
    FROM copies LEFT JOIN first_clients ON project_id = id
    WHERE organization_id = $organization_id AND kind = 'project'
)"""
WITH_CLIENTS = f"LEFT JOIN {PROJECT_CLIENTS} AS projects USING (project_id)"
CLIENT_ID = "coalesce(client_id, first_client_id)"
# What a statement's line is about.
SUBJECT_ID = "coalesce(task_id, project_id)"


def rows_by_subject(table: str, subject_id: str, subjects: str) -> str:
    """The table's rows for the `subject_id`s of a relation, under the table's name.

    OFFSET keeps it to one look-up for each. Where statistics take an organisation for small, a
    plain join compares each of its rows with each subject.
    """
    return f"""(
        SELECT found.* FROM (SELECT DISTINCT subject_id AS wanted FROM {subjects}) AS subjects,
            LATERAL (SELECT * FROM {table} WHERE {subject_id} = wanted OFFSET 0) AS found
    ) AS {table}"""


@dataclass
class Scope:
    """Gives subqueries that hold only the work in question. They all take `parameters`."""

    parameters: dict[str, Any]
    conditions: list[str] = field(default_factory=lambda: ["organization_id = $organization_id"])
    # What it was narrowed to, by kind, for a document's heading.
    names: dict[str, str] = field(default_factory=dict)
    # A relation with the only `subject_id`s to read from the ledger and the hours.
    subjects: str | None = None

    def narrow(self, condition: str, **parameters: Any) -> None:
        self.conditions.append(condition)
        self.parameters |= parameters

    def limit_to(self, first_day: date | None, last_day: date | None) -> None:
        zone = self.parameters["time_zone"]
        if first_day:
            self.parameters |= {"first_day": first_day, "start": start_of(first_day, zone)}
        if last_day:
            self.parameters |= {"last_day": last_day, "end": end_of(last_day, zone)}

    @property
    def ledger(self) -> str:
        columns = """
            id, seq, kind, amends_id, agent_id, run_id, task_id, parent_id, claim_number, model,
            input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, rate_id, cost,
            revenue, no_selling_price, reason, created_by, recorded_at
        """
        return self._timed(self._of_subjects("ledger", "task_id"), columns, "used_at")

    def approvals(self, *, with_models: bool) -> str:
        """A task's model takes a look at the ledger, so it is null unless it is needed."""
        last_model = """(
            SELECT model FROM ledger WHERE task_id = approvals.task_id
                AND agent_id = approvals.agent_id ORDER BY used_at DESC LIMIT 1
        )"""
        model = last_model if with_models or "model" in self.parameters else "NULL"
        source = f"""(
            SELECT *, NULL AS client_id, {model} AS model FROM approvals
            WHERE approved_at IS NOT NULL AND agent_id IS NOT NULL
        ) AS approved"""
        return self._timed(source, "task_id, parent_id, agent_id, model", "approved_at")

    @property
    def daily_sums(self) -> str:
        columns = "agent_id, model, runs, tokens, cost, revenue, unpriced, no_selling_price"
        return self._dated("daily_sums", columns)

    @property
    def hours(self) -> str:
        columns = """
            id, person_id, task_id, parent_id, NULL AS agent_id, NULL AS model, hours, billable,
            cost_per_hour, sell_per_hour
        """
        return self._dated(self._of_subjects("time_entries", SUBJECT_ID), columns)

    def _of_subjects(self, table: str, subject_id: str) -> str:
        return rows_by_subject(table, subject_id, self.subjects) if self.subjects else table

    def _timed(self, source: str, columns: str, instant: str) -> str:
        columns += f", {instant}, ({instant} AT TIME ZONE $time_zone)::date AS day"
        return self._narrowed(source, columns, f"{instant} >= $start", f"{instant} < $end")

    def _dated(self, source: str, columns: str) -> str:
        return self._narrowed(source, f"{columns}, day", "day >= $first_day", "day <= $last_day")

    def _narrowed(self, source: str, columns: str, since: str, until: str) -> str:
        bounds = {"first_day": since, "last_day": until}
        period = [condition for name, condition in bounds.items() if name in self.parameters]
        return f"""(
            SELECT * FROM (
                SELECT organization_id, project_id, {CLIENT_ID} AS client_id, {columns}
                FROM {source} {WITH_CLIENTS}
            ) AS work WHERE {" AND ".join(self.conditions + period)}
        )"""


def start_of(day: date, time_zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(time_zone))


def end_of(day: date, time_zone: str) -> datetime:
    return start_of(day + timedelta(days=1), time_zone)


def today_in(time_zone: str) -> date:
    return datetime.now(ZoneInfo(time_zone)).date()


async def visible_project(work: Work, project_id: str) -> Project:
    if work.caller.can(Permission.PROJECTS_READ_ALL):
        return await copy_of(work, Project, project_id)
    project = await current(work, Project, project_id)
    if not project.is_visible_to(work.caller):
        raise NotFound("There is no such project.")
    return project


async def scope_of(work: Work, filters: Filters) -> Scope:
    scope = Scope({"time_zone": work.caller.time_zone})
    await _narrow_to_projects(work, scope, filters)
    if filters.client_id:
        scope.names["Client"] = (await client_of(work, filters.client_id)).name
        scope.narrow("client_id = $client_id", client_id=filters.client_id)
    if filters.agent_id:
        scope.names["Agent"] = (await copy_of(work, Actor, filters.agent_id)).name
        scope.narrow("agent_id = $agent_id", agent_id=filters.agent_id)
    if filters.model:
        scope.names["Model"] = filters.model
        scope.narrow("lower(model) = lower($model)", model=filters.model)
    scope.limit_to(filters.first_day, filters.last_day)
    return scope


async def _narrow_to_projects(work: Work, scope: Scope, filters: Filters) -> None:
    project_id = filters.project_id
    if filters.task_id:
        task = await copy_of(work, Task, filters.task_id)
        if project_id not in (None, task.project_id):
            raise NotFound("There is no such task in this project.")
        project_id = task.project_id
        scope.names["Task"] = task.title
        scope.narrow("(task_id = $task_id OR parent_id = $task_id)", task_id=task.id)
    if project_id:
        scope.names["Project"] = (await visible_project(work, project_id)).name
        scope.narrow("project_id = $project_id", project_id=project_id)
    elif (visible := await visible_project_ids(work)) is not None:
        scope.narrow("project_id = ANY ($visible)", visible=visible)

"""Migrations and pruning, on databases of their own in the shared stack's PostgreSQL."""

import asyncio
import json
import os
import secrets
import subprocess
from functools import partial

import asyncpg
import pytest
from alembic.script import ScriptDirectory

from remit_common.migrations import histories_of, migrate, upgrade
from remit_common.settings import SERVICES
from tests.cli.commands import remit, succeeded
from tests.operations import schema_sample
from tests.support.components import free_port
from tests.support.stack import REMIT
from tests.support.waiting import at_once, eventually, in_thread

# A migration that means to change or drop what is stored names it here, as `service.table`,
# and brings a test of its own.
REWRITTEN_ON_PURPOSE = set()
SAMPLES = sorted(schema_sample.SAMPLES.glob("*.jsonl"))


class Database:
    def __init__(self, stack, service):
        url = f"{stack.settings.database_url}_{secrets.token_hex(4)}"
        self.service = service
        self.settings = stack.settings.model_copy(update={"database_url": url})
        self.environment = {
            "REMIT_SECRET_KEY": "k" * 32,
            "REMIT_DATABASE_URL": url,
            "REMIT_REDIS_URL": stack.settings.redis_url.removesuffix("/0") + "/8",
        }

    def sql(self, sql, *arguments):
        async def run():
            connection = await asyncpg.connect(
                self.settings.database_url,
                database=self.settings.database_of(self.service),
                # Rows go in as they were, with no trigger adding to them.
                server_settings={"session_replication_role": "replica"},
            )
            try:
                return await connection.fetch(sql, *arguments)
            finally:
                await connection.close()

        return in_thread(asyncio.run, run())

    def upgrade(self, steps):
        in_thread(asyncio.run, upgrade(self.service, self.settings, steps))

    def fill_as_of(self, sample):
        """Answers the revisions that came after the sample, oldest first."""
        self.tables, earlier, later = schema_sample.read(sample, self.service), [], []
        for history in histories_of(self.service):
            heads = [
                json.loads(row)["version_num"] for row in self.tables.pop(history.version_table)
            ]
            scripts = ScriptDirectory.from_config(history.config())
            applied = {each.revision for each in scripts.iterate_revisions(tuple(heads), "base")}
            for script in reversed(list(scripts.walk_revisions())):
                (earlier if script.revision in applied else later).append(
                    (history, script.revision)
                )
        self.upgrade(earlier)
        for table, rows in self.tables.items():
            columns = ", ".join(f'"{name}"' for name in json.loads(rows[0]))
            self.sql(
                f"""
                INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
                SELECT {columns} FROM jsonb_populate_recordset(NULL::{table}, $1)
                """,
                f"[{','.join(rows)}]",
            )
        return later

    def tables_that_lost_data(self):
        lost = """
            SELECT FROM unnest($1::jsonb[]) AS written
            WHERE NOT EXISTS (SELECT FROM {} kept WHERE to_jsonb(kept) @> written)
        """
        return [
            table
            for table, rows in self.tables.items()
            if f"{self.service}.{table}" not in REWRITTEN_ON_PURPOSE
            and self.sql(lost.format(table), rows)
        ]


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_what_an_earlier_schema_stored_survives_each_later_migration(stack, sample, service):
    database = Database(stack, service)
    later = database.fill_as_of(sample)
    assert database.tables_that_lost_data() == []

    for history, revision in later:
        database.upgrade([(history, revision)])
        assert database.tables_that_lost_data() == [], f"after {revision}"


def test_work_from_before_the_tallies_is_counted_with_its_second_looks(stack):
    database = Database(stack, "tasks")
    later = database.fill_as_of(SAMPLES[0])
    [(looked_at,), (reopened,), (only_cancelled,)] = database.sql(
        "SELECT task_id FROM submissions WHERE decision = 'approve' AND version = 1 LIMIT 3"
    )
    for revision, (task_id, transition, from_status) in enumerate(
        [
            (looked_at, "confirm", "approved"),
            (reopened, "confirm", "approved"),
            (reopened, "reopen", "approved"),
            (only_cancelled, "reopen", "cancelled"),
        ],
        start=100,
    ):
        step = "INSERT INTO steps VALUES ($1, $2, 'org', $3, $4, '', '', '', NULL, 1)"
        database.sql(step, task_id, revision, transition, from_status)

    database.upgrade(later)

    looks = database.sql("SELECT task_id, reopened FROM submissions WHERE reopened IS NOT NULL")
    assert dict(map(tuple, looks)) == {looked_at: False, reopened: True}
    [(counted,)] = database.sql("SELECT sum(count) FROM new_tallies")
    assert counted == len(database.tables["submissions"])


def test_projects_from_before_the_open_lines_are_marked_to_get_theirs(stack):
    database = Database(stack, "billing")
    later = database.fill_as_of(SAMPLES[0])
    database.sql("INSERT INTO copies VALUES ('prj_old', 'org', 'project', 1, '{}')")

    database.upgrade(later)

    assert list(map(tuple, database.sql("TABLE stale_subjects"))) == [("org", "prj_old", True)]


def test_a_migration_that_lost_a_column_would_be_noticed(stack):
    database = Database(stack, "tasks")
    database.fill_as_of(SAMPLES[0])

    database.sql("ALTER TABLE tasks DROP COLUMN title CASCADE")

    assert database.tables_that_lost_data() == ["tasks"]


@pytest.mark.slow
def test_replicas_that_start_together_migrate_once(stack):
    """A revision that ran twice would fail, on a table that exists."""
    database = Database(stack, "tasks")

    for finished in at_once([partial(remit, "migrate", "tasks", **database.environment)] * 3):
        assert succeeded(finished) == "tasks is up to date\n"

    heads = ScriptDirectory.from_config(histories_of("tasks")[1].config()).get_heads()
    assert sorted(row[0] for row in database.sql("TABLE alembic_version")) == sorted(heads)


@pytest.mark.slow
def test_old_events_marks_and_idempotency_keys_are_pruned_and_younger_ones_kept(stack):
    database = Database(stack, "billing")
    in_thread(migrate, "billing", database.settings)
    tables = {
        "idempotency_keys": (1, "caller_id, key, fingerprint, created_at", "'me', n, ''"),
        "published_events": (7, "message, published_at", "'[]'"),
        "handled_events": (8, "consumer, event_id, handled_at", "'me', n"),
    }
    for table, (days, columns, values) in tables.items():
        # More than one pass's worth just past their time, and ten just short of it.
        age = f"interval '{days} days' + sign(n - 10.5) * interval '1 hour'"
        rows = f"SELECT {values}, now() - ({age}) FROM generate_series(1, 12000) n"
        database.sql(f"INSERT INTO {table} ({columns}) {rows}")

    def counts():
        return [len(database.sql(f"SELECT FROM {table}")) for table in tables]

    environment = os.environ | database.environment | {"REMIT_PORT": str(free_port())}
    with subprocess.Popen([REMIT, "serve", "billing"], env=environment) as service:
        try:
            eventually(lambda: counts() == [10, 10, 10], seconds=90)
        finally:
            service.terminate()

"""Makes an organisation large by copying its rows.

The audit hashes are copies too, so its log no longer verifies.
"""

from functools import partial

from remit_common.settings import SERVICES
from tests.support.waiting import eventually

DAYS = 365
# The share of the tasks in each status.
MIX = {"done": 0.7, "approved": 0.095, "todo": 0.2, "in_review": 0.005}
# Copy `n` of `$1`, spread evenly over the year.
AGE = f"interval '{DAYS} days' * (1 - n::float / $1)"


def copy_rows(org, service, table, times, where="true", **changes):
    """Adds each row that matches `times` more times. A change is SQL, which may use `n`."""
    found = org.stack.sql(
        service,
        """
        SELECT quote_ident(column_name) AS column_name FROM information_schema.columns
        WHERE table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'
            AND coalesce(column_default, '') NOT LIKE 'nextval%'
        """,
        table,
    )
    columns = [row["column_name"] for row in found]
    values = ", ".join(changes.get(column, column) for column in columns)
    org.stack.sql(
        service,
        f"""
        INSERT INTO {table} ({", ".join(columns)})
        SELECT {values} FROM generate_series(1, $1::integer) AS n, {table}
        WHERE organization_id = $2 AND {where} ORDER BY n
        """,
        times,
        org.id,
    )


def count(org, service, table):
    sql = f"SELECT count(*) FROM {table} WHERE organization_id = $1"
    return org.stack.sql(service, sql, org.id)[0]["count"]


def copied(column):
    return f"'tsk_' || left(md5({column} || n), 12)"


def add_tasks(org, total):
    tasks = org.admin.items("/tasks")
    for status, share in MIX.items():
        ids = [
            task["id"] for task in tasks if task["status"] == status and not task.get("parent_id")
        ]
        listed, times = f"ANY ('{{{','.join(ids)}}}')", round(total * share / len(ids))
        copy = partial(
            copy_rows, org, times=times, where=f"task_id = {listed}", task_id=copied("task_id")
        )
        copy("tasks", "tasks", where=f"id = {listed}", id=copied("id"), source_key="NULL")
        copy("tasks", "steps", taken_at=f"taken_at - {AGE}")
        copy("tasks", "submissions", submitted_at=f"submitted_at - {AGE}")
        copy("tasks", "journal")
        copy("billing", "copies", where=f"id = {listed}", id=copied("id"))
        copy("billing", "approvals", approved_at=f"approved_at - {AGE}")


def add_ledger_rows(org, total, tasks):
    runs = count(org, "billing", "ledger")
    copy_rows(
        org,
        "billing",
        "ledger",
        total // runs,
        id="id || '_' || n",
        run_id="run_id || '_' || n",
        task_id=copied("task_id").replace("|| n", f"|| 1 + n % {max(1, tasks // runs)}"),
        used_at=f"used_at - {AGE}",
    )


def add_audit_rows(org, total):
    entries = count(org, "governance", "audit_log")
    times, task_id = total // entries, copied("subject_id")
    # The room is taken first, so that an entry which arrives meanwhile goes after the copies.
    [head] = org.stack.sql(
        "governance",
        "UPDATE audit_heads SET seq = seq + $2 WHERE organization_id = $1 RETURNING seq",
        org.id,
        times * entries,
    )
    copy_rows(
        org,
        "governance",
        "audit_log",
        times,
        where=f"seq <= {entries}",
        seq=f"{head['seq']} - ($1 - n + 1) * {entries} + seq",
        event_id="event_id || '_' || n",
        trace_id="md5(trace_id || n)",
        subject_id=f"CASE left(subject_id, 3) WHEN 'tsk' THEN {task_id} ELSE subject_id END",
    )


def grow(org, *, tasks, rows):
    """`rows` is the length of the ledger, and of the audit log."""
    add_tasks(org, tasks)
    add_ledger_rows(org, rows, tasks)
    add_audit_rows(org, rows)


def settle(stack):
    """As a system that has grown over a year would be: its sums added up, its tables analysed."""
    for service, backlog in (("tasks", "new_tallies"), ("billing", "stale_subjects")):
        waiting = partial(stack.sql, service, f"SELECT FROM {backlog} LIMIT 1")
        eventually(lambda waiting=waiting: not waiting(), seconds=600)
    for service in SERVICES:
        stack.sql(service, "VACUUM ANALYZE")


def grow_the_rest(org, total):
    """`total` of each other thing that piles up, and a hundredth as many of what people set up."""
    few = total // 100
    name, age = {"name": "name || '-' || n"}, {"created_at": f"created_at - {AGE}"}
    ended = {"status": "'succeeded'", "waiting_for": "NULL", "due_at": "NULL"}
    alone = {column: f"{column} || '_' || n" for column in ("root_id", "conversation_id")}
    for service, table, wanted, changes in (
        ("identity", "actors", few, name | {"email": "n || email"}),
        ("identity", "tokens", total // 10, {"digest": "sha256(digest || int4send(n))"}),
        ("tasks", "projects", few, name),
        ("tasks", "comments", total, age),
        ("tasks", "help_requests", total, {"closed_at": "now()"}),
        ("governance", "approvals", total, {"run_id": "run_id || n", "status": "'approved'"}),
        ("billing", "clients", few, name),
        ("billing", "time_entries", total, {"day": f"day - n % {DAYS}"}),
        ("outbox-mail", "threads", total, {"updated_at": f"updated_at - {AGE}"}),
        ("outbox-mail", "messages", total, age | {"status": "'sent'", "digest": "NULL"}),
        ("outbox-mail", "notifications", total, {"awaits_mail": "false"}),
        ("outbox-mail", "suppressions", total, {"address": "n || address"}),
        ("runner", "runs", total, age | ended | alone),
        ("runner", "records", total, age),
    ):
        times = max(1, wanted // count(org, service, table))
        copy_rows(org, service, table, times, id="id || '_' || n", **changes)

"""Billing with a large ledger: exports keep their memory, and reports their speed.

`python -m benchmarks.billing [--rows 1000000] [--formats csv xlsx pdf]`
"""

import argparse
import threading
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from benchmarks.support import MEGABYTE, Goals, family_of, fresh_stack, median_seconds, seconds_of
from tests.support.organization import Organization

PROJECTS, AGENTS, DAYS, RUNS_PER_TASK = 5, 10, 90, 4

# A quarter's runs, spread evenly over the projects and agents. Every task is approved, and one
# in ten was sent back first.
_FILL = f"""
    WITH runs AS (
        SELECT n, 'tsk_' || $1 || n / {RUNS_PER_TASK} AS task_id,
            ($3::text[])[1 + n / {RUNS_PER_TASK} % {PROJECTS}] AS project_id,
            ($4::text[])[1 + n / {RUNS_PER_TASK * PROJECTS} % {AGENTS}] AS agent_id,
            now() - interval '{DAYS} days' * (1 - n::float / $2) AS used_at
        FROM generate_series(0, $2::integer - 1) AS n
    ), tasks AS (
        SELECT * FROM runs WHERE n % {RUNS_PER_TASK} = 0
    ), named AS (
        INSERT INTO copies SELECT task_id, $1, 'task', 1, jsonb_build_object('title', 'Task ' || n)
        FROM tasks
    ), approved AS (
        INSERT INTO approvals SELECT task_id, $1, project_id, NULL, 1, used_at, agent_id FROM tasks
    ), sent_back AS (
        INSERT INTO setbacks SELECT task_id, 1, $1, used_at, false
        FROM tasks WHERE n % {RUNS_PER_TASK * 10} = 0
    )
    INSERT INTO ledger (
        id, organization_id, kind, agent_id, run_id, project_id, client_id, task_id, claim_number,
        model, used_at, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost,
        revenue
    )
    SELECT 'led_' || $1 || n, $1, 'report', agent_id, 'run-' || n, project_id, $5, task_id, 1,
        'test-model', used_at, 1000 + n % 9000, 500, 0, 0, 0.000003 * (3500 + n % 9000), 0.05
    FROM runs
"""


def organization_with(stack, rows):
    org = Organization(stack)
    client_id = org.admin.post("/clients", name="Acme")["id"]
    projects = [org.project(client_id=client_id) for _ in range(PROJECTS)]
    agents = [org.agent().id for _ in range(AGENTS)]
    stack.sql("billing", _FILL, org.id, rows, projects, agents, client_id)
    return org


@contextmanager
def peak_megabytes(pids):
    """The highest resident size of these processes and their children, which write the files."""
    peak, ended = [0], threading.Event()

    def watch():
        while not ended.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                family = [process for pid in pids for process in family_of(pid)]
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in family) / MEGABYTE)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        ended.set()
        watcher.join()


def export(org, file_format, rows):
    headers = {"Authorization": f"Bearer {org.admin.token}"}
    url = f"/api/v1/exports/usage.{file_format}"
    with org.stack.http.stream("GET", url, headers=headers, timeout=600) as response:
        response.raise_for_status()
        lines = sum(chunk.count(b"\n") for chunk in response.iter_bytes())
    if file_format == "csv" and lines != rows + 1:
        raise SystemExit(f"The file has {lines} lines for {rows} rows.")


def memory_of_export(org, file_format, rows):
    pids = org.stack.pids("billing") + org.stack.pids("mcp-gateway")
    with peak_megabytes(pids) as peak:
        seconds = seconds_of(partial(export, org, file_format, rows))
    print(f"{file_format}, {rows:,} rows: {peak[0]:.0f} MB, {seconds:.1f} s", flush=True)
    return peak[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="*", default=["csv", "xlsx"])
    options = parser.parse_args()
    sizes = [options.rows // 10, options.rows]
    with fresh_stack() as stack, Goals() as goals:
        orgs = [organization_with(stack, rows) for rows in sizes]
        stack.sql("billing", "VACUUM ANALYZE")
        for path in ("/reports/portfolio", "/usage"):
            few, many = median_seconds(*(partial(org.admin.get, path) for org in orgs), runs=20)
            print(f"{path}: {few * 1000:.0f} ms, then {many * 1000:.0f} ms")
            goals.at_most(f"time of {path} with ten times the rows", many / few, 1.5)
        for file_format in options.formats:
            few, many = map(memory_of_export, orgs, [file_format] * 2, sizes, strict=True)
            goals.at_most(f"memory of {file_format} with ten times the rows", many / few, 1.2)


if __name__ == "__main__":
    main()

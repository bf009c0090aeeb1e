"""Lists the slowest calls and those that grow most, and names what it could not time."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import typer

from benchmarks.large_organization import grow, grow_the_rest, settle
from benchmarks.support import fresh_stack
from benchmarks.width.commands import run_commands
from benchmarks.width.reading import WHOLE_EXPORTS, read_everything
from benchmarks.width.stopwatch import Stopwatch, name_of
from benchmarks.width.writing import without_new_limits, write_everything
from tests.console import sample
from tests.identity.routes import API
from tests.identity.world import World
from tests.support.models import ModelServer
from tests.support.organization import Organization
from tests.support.smtp import SmtpServer

_NO_RATE_LIMIT = {"REMIT_PERSON_CALLS_PER_MINUTE": "1000000"}


class Side:
    """An organisation with the demo's history and one of everything, on a stack of its own."""

    def __init__(self, stack, smtp, models):
        self.stack, self.smtp, self.models, self.org = stack, smtp, models, Organization(stack)
        sample.fill(self.org, smtp, models)
        busiest = self.org.admin.get("/tasks", status="done")["items"][0]
        self.project_id = busiest["project_id"]
        with without_new_limits(self.org):
            self.world = World(stack, smtp, models, self.org)
        self.world.things |= {"project_id": self.project_id, "task_id": busiest["id"]}
        self.callers = {kind: self.world.caller(kind) for kind in ("member", "agent")}
        self.callers["admin"] = self.org.admin
        self.stopwatch = Stopwatch(stack, self.world.routes)


def main(tasks: int = 100_000, rows: int = 1_000_000, runs: int = 5, show: int = 25):
    with ExitStack() as running:
        smtp = running.enter_context(
            SmtpServer(Path(running.enter_context(tempfile.TemporaryDirectory())))
        )
        models = running.enter_context(ModelServer())
        settings = smtp.settings | models.settings | _NO_RATE_LIMIT
        sides = small, large = [
            Side(running.enter_context(fresh_stack(settings=settings)), smtp, models)
            for _ in range(2)
        ]
        grow(large.org, tasks=tasks, rows=rows)
        grow_the_rest(large.org, tasks)
        for side in sides:
            settle(side.stack)
        # Growing takes minutes, so what was timed is shown even if a later step fails.
        running.callback(_report, small, large, show)
        read_everything(sides, runs)
        for step in (run_commands, write_everything):
            for side in sides * runs:
                step(side)


def _print(title, rows):
    print(f"\n{title} (ms on small data, ms on large, ratio)")
    for (name, case), few, many in rows:
        print(f"{few * 1000:8.1f} {many * 1000:8.1f} {many / few:6.1f}  {name}  {case}")


def _report(small_side, large_side, show):
    small, large = small_side.stopwatch.medians(), large_side.stopwatch.medians()
    routes = small_side.world.routes
    timed = [(key, small[key], large[key]) for key in small if key in large]
    exports = [row for row in timed if row[0][0].endswith(WHOLE_EXPORTS)]
    rows = [row for row in timed if row not in exports]
    _print("Exports of every row", exports)
    for title, order in (("Slowest", lambda r: r[2]), ("Most growth", lambda r: r[2] / r[1])):
        worst = {}
        for row in sorted(rows, key=order, reverse=True):
            worst.setdefault(row[0][0], row)
        _print(f"{title}, each in its worst case", list(worst.values())[:show])
    steady = sum(many <= 2 * few for _, few, many in worst.values())
    print(f"\n{steady} of {len(worst)} take at most twice as long on large data.")
    declared = {name_of(route) for route in routes if route.path.startswith(API)}
    names = {name for (name, _), *_ in timed}
    by_tool = {name_of(r) for r in routes if r.tool and f"tool {r.name}" in names}
    print("Not timed:", ", ".join(sorted(declared - by_tool - names)))


if __name__ == "__main__":
    typer.run(main)

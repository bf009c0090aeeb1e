"""`remit import`."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from remit.failures import CommandFailed

if TYPE_CHECKING:
    from remit.client import Client

_PROBLEMS_SHOWN = 200
_LONGEST_PAUSE_SECONDS = 0.5


def import_tasks(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="CSV, XLSX or JSON; or a Jira, Linear or gh export."
        ),
    ],
    project: Annotated[str, typer.Option(help="The id of the project to import into.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    sheet: Annotated[str | None, typer.Option(help="The sheet, if several hold tasks.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="If neither Unicode nor Windows-1252, such as cp1251.")
    ] = None,
    key_prefix: Annotated[
        str | None, typer.Option(help="Put before every key, to keep two files' keys apart.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Update numbered tasks even if all titles differ.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Create tasks from a file, all or nothing. Importing again updates the unclaimed ones."""
    from urllib.parse import quote

    from remit.client import Client, Query

    query: Query = {
        "name": file.name.encode(errors="replace").decode()[:200],
        "dry_run": dry_run,
        "sheet": sheet,
        "encoding": encoding,
        "key_prefix": key_prefix,
        "overwrite": overwrite,
        "background": True,
    }
    with Client.from_environment() as client, file.open("rb") as source:
        started = client.upload(f"/projects/{quote(project, safe='')}/imports", source, query=query)
        report = _follow(client, started)
        if as_json:
            print(json.dumps(report, indent=2))
        if report["status"] == "failed":
            raise _failure(client, report)
    if not as_json:
        print("\n".join(_summary(report)))


def _follow(client: Client, report: dict[str, Any]) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import Progress

    pause = 0.05
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=None)
        last_line = None
        try:
            while report["status"] == "running":
                step, done, total = report["step"], report["rows_done"], report["rows"]
                line = f"{step.capitalize()}: {done:,}{f' of {total:,}' if total else ''} rows"
                progress.update(bar, description=line, completed=done, total=total)
                if done and line != last_line and not console.is_terminal:
                    typer.echo(line, err=True)
                last_line = line
                time.sleep(pause := min(pause * 1.3, _LONGEST_PAUSE_SECONDS))
                report = client.get(f"/imports/{report['id']}")
        except KeyboardInterrupt:
            report = client.post(f"/imports/{report['id']}/cancel")
    return report


def _failure(client: Client, report: dict[str, Any]) -> CommandFailed:
    refusal = report["refusal"]
    if not report["problem_count"]:
        return CommandFailed(f"Nothing was imported. {refusal['detail']}", refusal["hint"])
    path = f"/imports/{report['id']}/problems"
    problems = client.get(path, {"limit": _PROBLEMS_SHOWN})["items"]
    lines = [problem["message"] for problem in problems]
    if rest := report["problem_count"] - len(problems):
        lines.append(f"{rest:,} more are listed at {client.url}/api/v1{path}")
    return CommandFailed("\n".join([*lines, "Nothing was imported."]), refusal["hint"])


def _summary(report: dict[str, Any]) -> list[str]:
    counts = [
        f"{count:,} {outcome}"
        for outcome, count in report["counts"].items()
        if count or outcome == "created"
    ]
    lines = [f"{report['rows']:,} rows: {', '.join(counts)}.", *report["notes"]]
    if ignored := report["ignored_columns"]:
        lines.append(f"Columns not imported: {', '.join(map(repr, ignored))}.")
    if report["dry_run"]:
        lines.append("This was a dry run. Nothing was changed.")
    return lines

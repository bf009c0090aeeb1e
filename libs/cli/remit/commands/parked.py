"""The operator's view of events that a service could not handle, in every organisation."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from remit.commands.administration import InstallationOption, installation_settings
from remit.failures import CommandFailed

if TYPE_CHECKING:
    from remit_common.settings import Settings

app = typer.Typer(help="Events that a service could not handle.", no_args_is_help=True)

_PATH = "/internal/parked-events"


@app.command("list")
def list_events(
    data_dir: InstallationOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each in full, as JSON.")] = False,
) -> None:
    """Show the parked events, oldest first within each service."""
    parked = None
    for parked in _parked(installation_settings(data_dir)):
        summary = "{event_id}  {event[type]}  {service}/{consumer}  {error}  {parked_at}"
        print(json.dumps(parked) if as_json else summary.format_map(parked))
    if parked is None and not as_json:
        print("No event is parked.")


@app.command()
def replay(
    event_id: Annotated[str | None, typer.Argument(help="Default: all of them.")] = None,
    data_dir: InstallationOption = None,
) -> None:
    """Handle parked events again. One that fails again stays parked, and the command exits 1."""
    _settle("replay", event_id, data_dir)


@app.command()
def discard(event_id: str, data_dir: InstallationOption = None) -> None:
    """Give up a parked event for good. The audit log records this."""
    _settle("discard", event_id, data_dir)


def _parked(settings: Settings) -> Iterator[dict[str, Any]]:
    from remit import operator
    from remit_common.settings import SERVICES

    for service in SERVICES:
        paging: dict[str, Any] | None = {}
        while paging is not None:
            page = operator.call(settings, service, "POST", _PATH, paging)
            yield from ({"service": service, **parked} for parked in page["items"])
            paging = page["next_cursor"] and {"cursor": page["next_cursor"]}


def _settle(action: str, only: str | None, data_dir: Path | None) -> None:
    from remit import operator

    settings = installation_settings(data_dir)
    # Several consumers of one service may have parked the same event.
    chosen = dict.fromkeys(
        (parked["service"], parked["organization_id"], parked["event_id"])
        for parked in _parked(settings)
        if only in (None, parked["event_id"])
    )
    if only and not chosen:
        raise CommandFailed(f"No event {only} is parked.", "See `remit parked list`.")
    failures = 0
    for service, organization_id, event_id in chosen:
        path, body = f"{_PATH}/{action}", {"event_id": event_id}
        try:
            operator.call(settings, service, "POST", path, body, organization_id=organization_id)
            print(f"{event_id}  {service}  {action}ed")
        except CommandFailed as failure:
            failures += 1
            print(f"{event_id}  {service}  {failure.detail}")
    if failures:
        raise CommandFailed(f"{failures} stayed parked.", "The service's log has each cause.")
    if not chosen:
        print("No event is parked.")

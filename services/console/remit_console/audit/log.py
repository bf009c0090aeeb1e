"""Reading, checking and exporting the audit log."""

from typing import Any

from starlette.responses import Response

from remit_common.permissions import Permission
from remit_common.refusals import found
from remit_console.frame.forms import Form
from remit_console.frame.pages import Pages
from remit_console.frame.periods import DAY, day_in, start_of
from remit_console.frame.visit import Visit

pages = Pages(Permission.AUDIT_READ)


@pages.get("/audit")
async def list_entries(visit: Visit) -> Response:
    return await visit.render(
        "audit/log.html",
        entries=visit.panel("/audit", **_filters(visit), **visit.filters("cursor")),
        chain=visit.panel("/audit/status"),
        types=visit.panel("/audit/types"),
        actors=visit.choices("/users", include_agents=True),
    )


@pages.get("/audit/export.{ending}")
async def export_entries(visit: Visit, ending: str) -> Response:
    return await visit.download(f"/audit/export.{ending}", **_filters(visit))


@pages.get("/audit/{number:int}")
async def show_entry(visit: Visit, number: int) -> Response:
    known = await visit.gather(
        page=visit.get("/audit", cursor=number + 1, limit=1),
        actors=visit.choices("/users", include_agents=True),
        projects=visit.choices("/projects"),
    )
    entry = found(next((e for e in known["page"]["items"] if e["seq"] == number), None), "entry")
    names = {each["id"]: each["name"] for each in known["actors"] + known["projects"]}
    names[entry["subject_id"]] = entry["subject_name"] or entry["subject_id"]
    return await visit.render("audit/entry.html", entry=entry, facts=_named(entry["data"], names))


@pages.post("/audit/verification")
async def verify_chain(visit: Visit, form: Form) -> Response:
    chain = await visit.post("/audit/verification")
    return visit.back("The chain is broken." if chain["problem"] else "The whole chain is intact.")


def _filters(visit: Visit) -> dict[str, Any]:
    first, last = (day_in(visit.query.get(name), name) for name in ("from", "to"))
    if first and last and last < first:
        first, last = last, first
    period = {"from": start_of(visit, first), "to": start_of(visit, last and last + DAY)}
    return {**visit.filters("type", "actor_id", "actor_type", "subject_id", "trace_id"), **period}


def _named(value: Any, names: dict[str, str]) -> Any:
    """With the names of people, agents and projects beside their ids, and nothing that is empty."""
    if isinstance(value, dict):
        return {key: _named(v, names) for key, v in value.items() if v not in (None, "", [], {})}
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    is_known = isinstance(value, str) and names.get(value, value) != value
    return f"{names[value]} ({value})" if is_known else value

"""The log as a file, streamed oldest first."""

import csv
import io
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import Query
from starlette.responses import StreamingResponse

from remit_common.http.router import Call, Router
from remit_common.permissions import Permission
from remit_common.spreadsheets import inert_text
from remit_common.work import Work
from remit_governance.audit.log import COLUMNS, pages_of, search
from remit_governance.audit.routes import AuditFilter

router = Router("Audit")

Entries = list[dict[str, Any]]


@router.get("/audit/export.jsonl", Permission.AUDIT_READ)
async def export_audit_log(call: Call, query: Annotated[AuditFilter, Query()]) -> StreamingResponse:
    """One entry a line, exactly as it was hashed."""
    return _download(_chunks(call, query, b"", _json_lines), "jsonl", "application/jsonl")


@router.get("/audit/export.csv", Permission.AUDIT_READ)
async def export_audit_log_as_csv(
    call: Call, query: Annotated[AuditFilter, Query()]
) -> StreamingResponse:
    """For a spreadsheet."""
    heading = "\N{BYTE ORDER MARK}".encode() + _csv([COLUMNS])
    return _download(_chunks(call, query, heading, _csv_lines), "csv", "text/csv")


async def _chunks(
    work: Work, query: AuditFilter, heading: bytes, render: Callable[[Entries], bytes]
) -> AsyncIterator[bytes]:
    yield heading
    async for page in pages_of(partial(search, work), query.sql(), **dict(query)):
        yield render(page)


def _download(chunks: AsyncIterator[bytes], extension: str, media_type: str) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="audit.{extension}"'}
    return StreamingResponse(chunks, headers=headers, media_type=media_type)


def _json_lines(entries: Entries) -> bytes:
    options = orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE
    return b"".join(orjson.dumps(entry, option=options) for entry in entries)


def _csv_lines(entries: Entries) -> bytes:
    return _csv(map(_cell, entry.values()) for entry in entries)


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return orjson.dumps(value).decode()
    return inert_text(value) if isinstance(value, str) else value


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()

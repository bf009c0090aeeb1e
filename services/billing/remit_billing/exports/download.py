"""Turns a document's query into a file to download, in constant memory."""

import asyncio
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, cast

from starlette.requests import Request
from starlette.responses import StreamingResponse

from remit_billing.exports.document import Document, Format
from remit_common.refusals import Unavailable
from remit_common.work import Work

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pdf": "application/pdf",
}
# Each holds a database connection and a core. Further exports wait for their turn.
_turns = asyncio.Semaphore(2)


@dataclass(frozen=True)
class Export:
    file_name: str
    document: Document
    # Gives the document's columns, and `order` sorts its rows.
    lines: str
    order: str
    parameters: dict[str, Any]


async def download(
    work: Work, request: Request, export: Export, file_format: Format
) -> StreamingResponse:
    """The file is whole before its first byte is sent, so a failure never looks like a short
    export, and a slow reader holds no connection to the database.
    """
    with ExitStack() as unless_sent:
        file = unless_sent.enter_context(TemporaryFile())
        async with _turns:
            await _write(work, request, export, file_format, file)
        unless_sent.pop_all()
    headers = {
        "Content-Length": str(file.seek(0, os.SEEK_END)),
        "Content-Disposition": f'attachment; filename="{export.file_name}.{file_format}"',
    }
    return StreamingResponse(_chunks_of(file), headers=headers, media_type=MEDIA_TYPES[file_format])


async def _write(
    work: Work, request: Request, export: Export, file_format: Format, file: IO[bytes]
) -> None:
    names = ", ".join(f'"{column.name}"' for column in export.document.columns)
    batches = work.batches(
        f"SELECT {names} FROM ({export.lines}) AS lines ORDER BY {export.order}",
        **export.parameters,
    )
    with TemporaryDirectory() as scratch:
        writer = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "remit_billing.exports.writer", file_format),
            stdin=asyncio.subprocess.PIPE,
            stdout=file,
            env=os.environ | {"TMPDIR": scratch},
        )
        pipe = cast(asyncio.StreamWriter, writer.stdin)
        try:
            pipe.write(pickle.dumps(export.document))
            async with aclosing(batches):
                async for rows in batches:
                    if await request.is_disconnected():
                        raise Unavailable("The caller has gone.")
                    pipe.write(pickle.dumps([tuple(row) for row in rows]))
                    await pipe.drain()
            pipe.write(pickle.dumps([]))
            if await writer.wait():
                raise RuntimeError(f"The {file_format} writer ended with {writer.returncode}")
        finally:
            with suppress(ProcessLookupError):
                writer.kill()
            await writer.wait()


def _chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**18):
            yield chunk

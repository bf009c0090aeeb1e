"""Work that no request asked for: timers, and loops that must outlive any fault."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

import structlog

from remit_common.caller import Caller
from remit_common.refusals import Unavailable
from remit_common.runtime import Runtime
from remit_common.work import Work

log = structlog.get_logger()

type Loop = Callable[[Runtime], Awaitable[None]]

_RESTART_SECONDS = 1


async def keep_running(name: str, run: Callable[[], Awaitable[None]]) -> NoReturn:
    """Start `run` again whenever it ends. A fault that repeats is logged once."""
    last_fault = None
    while True:
        try:
            await run()
        except Exception as fault:
            if repr(fault) != last_fault:
                log.warning("restarting", loop=name, exc_info=not isinstance(fault, Unavailable))
            last_fault = repr(fault)
        await asyncio.sleep(_RESTART_SECONDS)


def timer(*, seconds: float) -> Callable[[Callable[[Work], Awaitable[bool | None]]], Loop]:
    """Declare a tick. It covers all organisations, and every replica runs it at once.

    A tick that did a bounded part of its job returns True, to run again without a pause.
    """

    def declare(tick: Callable[[Work], Awaitable[bool | None]]) -> Loop:
        async def loop(runtime: Runtime) -> None:
            while True:
                async with Work(runtime, Caller.system()) as work:
                    has_more = await tick(work)
                await asyncio.sleep(0 if has_more else seconds)

        loop.__name__ = tick.__name__
        return loop

    return declare

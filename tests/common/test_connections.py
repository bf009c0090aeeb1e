"""A crowd of callers shares a service's few connections."""

import asyncio

from remit_common.caller import Caller
from remit_common.runtime import open_runtime
from remit_common.work import Work
from tests.support.waiting import in_thread


def with_one_connection(stack, use):
    async def run():
        settings = stack.settings.model_copy(update={"database_connections": 1})
        async with open_runtime("billing", settings) as runtime:
            return await use(lambda: Work(runtime, Caller.system()))

    return in_thread(asyncio.run, run())


def test_nobody_overtakes_a_caller_that_waits(stack):
    served = []

    async def use(new_work):
        async def call(ticket):
            served.append(await new_work().value("SELECT $ticket::int", ticket=ticket))

        await call(0)
        # One arrives in each turn of the loop, so some do just as the connection comes free.
        async with asyncio.TaskGroup() as callers:
            for ticket in range(1, 500):
                callers.create_task(call(ticket))
                await asyncio.sleep(0)

    with_one_connection(stack, use)

    assert served == list(range(500))


def test_callers_that_are_cancelled_or_cut_off_leave_the_connection_to_others(stack):
    async def use(new_work):
        async def call(sql):
            async with new_work() as work:
                await work.begin()
                return await work.value(sql)

        slow = [asyncio.create_task(call("SELECT pg_sleep(60)")) for _ in range(3)]
        await asyncio.sleep(0.2)
        for each in slow:
            each.cancel()
        cut_off = call("SELECT pg_terminate_backend(pg_backend_pid())")
        endings = await asyncio.gather(*slow, cut_off, return_exceptions=True)
        return [type(each).__name__ for each in endings], await call("SELECT 1")

    assert with_one_connection(stack, use) == (["CancelledError"] * 3 + ["Unavailable"], 1)

"""Waiting for events to land, and making calls race."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.actors import Refused


def eventually(check, *, seconds=30):
    """The first true answer of `check`. Until the deadline, it may also fail or be refused."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            answer = check()
            assert answer, f"still {answer!r} after {seconds} s"
            return answer
        except AssertionError, Refused:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def at_once(calls):
    """Each call's answer or its `Refused`, with all of them released together."""
    calls = list(calls)
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except Refused as refusal:
            return refusal

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def in_thread(call, /, *arguments, **options):
    """For whatever starts an event loop: a browser may have one running in this thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments, **options).result()

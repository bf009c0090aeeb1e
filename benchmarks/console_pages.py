"""Every console page, on the demo's data and on a large organisation: its time and its weight.

`python -m benchmarks.console_pages [--tasks 100000] [--rows 1000000] [--runs 15]`
"""

import argparse
import re
import tempfile
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from benchmarks.large_organization import count, grow, settle
from benchmarks.support import Goals, fresh_stack, median_seconds
from tests.console import sample
from tests.console.crawling import ROUTES, crawl, is_page, links_in, route_of
from tests.console.support import Reader
from tests.support.models import ModelServer
from tests.support.organization import Organization
from tests.support.smtp import SmtpServer

_OWN_VALUE = re.compile(r"\w*(_id|cursor)|from|to|model|sha|address|conversation")


def pages_of(reader):
    """An address for each page, and for each tab or filter of it that a link leads to."""
    visits = list(crawl(reader))
    if absent := {route.path for route in ROUTES} - {route for route, _, _ in visits}:
        raise SystemExit(f"No link leads to {', '.join(absent)}.")
    routes = {route for route, _, answer in visits if route and is_page(answer)}
    pages = {}
    for _, address, answer in visits:
        for link in (address, *links_in(answer)):
            if route_of(link) in routes:
                pages.setdefault(view_of(link), link)
    return dict(sorted(pages.items()))


def view_of(address):
    """Its route and parameters, less the values that differ between organisations."""
    pairs = sorted(parse_qsl(urlsplit(address).query))
    shown = (name if _OWN_VALUE.fullmatch(name) else f"{name}={value}" for name, value in pairs)
    return f"{route_of(address)}?{'&'.join(shown)}".rstrip("?")


def load(reader, address):
    answer = reader.request("GET", address).raise_for_status()
    if 'class="missing"' in answer.text:
        raise SystemExit(f"A panel of {address} did not load.")
    return len(answer.content)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        SmtpServer(Path(folder)) as smtp,
        ModelServer() as models,
        fresh_stack(settings=smtp.settings | models.settings) as small_stack,
        fresh_stack(settings=smtp.settings | models.settings) as large_stack,
        Goals() as goals,
    ):
        orgs = Organization(small_stack), Organization(large_stack)
        for org in orgs:
            sample.fill(org, smtp, models)
        small, large = (Reader(org.admin) for org in orgs)
        small_pages, large_pages = pages_of(small), pages_of(large)
        if unpaired := small_pages.keys() ^ large_pages.keys():
            raise SystemExit(f"Only one organisation links to {', '.join(unpaired)}.")

        grow(orgs[1], tasks=options.tasks, rows=options.rows)
        for org in orgs:
            settle(org.stack)
        for service, table in (
            ("tasks", "tasks"),
            ("billing", "ledger"),
            ("governance", "audit_log"),
        ):
            print(
                f"{table}: {' and '.join(f'{count(org, service, table):,}' for org in orgs)} rows"
            )

        assets = sum(load(large, f"/console/static/console.{kind}") for kind in ("css", "js"))
        weights = {}
        for route, address in large_pages.items():
            loads = partial(load, small, small_pages[route]), partial(load, large, address)
            few, many = median_seconds(*loads, runs=options.runs)
            goals.at_most(f"{route}, {few * 1000:.0f} then {many * 1000:.0f} ms", many / few, 2)
            weights[route] = (load(large, address) + assets) / 1000
        heaviest = max(weights, key=weights.get)
        goals.at_most(
            f"KB of {heaviest}, the heaviest, with style and script", weights[heaviest], 300
        )


if __name__ == "__main__":
    main()

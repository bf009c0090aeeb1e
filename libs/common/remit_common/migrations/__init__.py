"""Brings a service's database up to date.

Each database has two Alembic histories: that of the tables every service needs, in `versions/`
here, and the service's own, in its package's `migrations/` folder.
"""

import asyncio
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import asyncpg
from alembic import command, op
from alembic.config import Config
from sqlalchemy import Connection, NullPool
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import await_

from remit_common.settings import Settings, package_of

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class History:
    versions: Path
    version_table: str

    def config(self, connection: Connection | None = None) -> Config:
        config = Config(attributes={"connection": connection, "version_table": self.version_table})
        config.set_main_option("path_separator", "newline")
        config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
        config.set_main_option("version_locations", str(self.versions).replace("%", "%%"))
        return config


def histories_of(service: str) -> list[History]:
    return [
        History(_HERE / "versions", "alembic_version_common"),
        History(_versions_of(service), "alembic_version"),
    ]


def migrate(service: str, settings: Settings) -> None:
    """Creates the database if it is missing. Replicas that start together take turns."""
    steps = [(history, "heads") for history in histories_of(service)]
    asyncio.run(upgrade(service, settings, steps))


def run_sql(script: str) -> None:
    """For a migration: run several statements, exactly as written."""
    await_(op.get_bind().connection.driver_connection.execute(script))  # type: ignore[union-attr]


async def upgrade(service: str, settings: Settings, steps: list[tuple[History, str]]) -> None:
    """To each of these revisions in turn, in one transaction."""
    database = settings.database_of(service)
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: connect_or_create(settings.database_url, database),
        poolclass=NullPool,
    )
    async with engine.begin() as connection:
        await connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('migrations'))")
        for history, revision in steps:
            await connection.run_sync(_upgrade, history, revision)


async def connect_or_create(url: str, database: str) -> asyncpg.Connection[asyncpg.Record]:
    try:
        return await asyncpg.connect(url, database=database)
    except asyncpg.InvalidCatalogNameError:
        server = await asyncpg.connect(url, database="postgres")
        try:
            await server.execute("SELECT pg_advisory_lock(hashtext('new databases'))")
            if not await server.fetchval("SELECT 1 FROM pg_database WHERE datname = $1", database):
                await server.execute(
                    await server.fetchval("SELECT format('CREATE DATABASE %I', $1::text)", database)
                )
        finally:
            await server.close()
        return await asyncpg.connect(url, database=database)


def _versions_of(service: str) -> Path:
    package = find_spec(package_of(service))
    if package is None or package.origin is None:
        raise SystemExit(f"There is no service named {service}.")
    return Path(package.origin).parent / "migrations"


def _upgrade(connection: Connection, history: History, revision: str) -> None:
    command.upgrade(history.config(connection), revision)

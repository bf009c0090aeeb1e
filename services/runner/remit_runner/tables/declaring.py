"""Creating and changing tables. No change to a declaration ever removes a stored value."""

from contextlib import aclosing

from remit_common.declarations import Column, TableDeclaration, TableRights
from remit_common.events.event import Event
from remit_common.ids import new_id
from remit_common.refusals import Refusal
from remit_common.work import Work
from remit_runner.tables.rights import TableView
from remit_runner.tables.values import stored_value


class TableDeclared(Event):
    event_type = "table.declared"

    id: str
    name: str
    rights: dict[str, TableRights]


async def misfits(work: Work, stored: TableView, table: TableDeclaration) -> dict[str, str]:
    """By field: why the records that exist would not fit its new declaration."""
    causes = {}
    for name, column in table.fields.items():
        if column != stored.table.fields.get(name) and (
            cause := await _misfit(work, stored.id, name, column)
        ):
            causes[name] = cause
    return causes


async def _misfit(work: Work, table_id: str, name: str, column: Column) -> str | None:
    values = work.batches(
        "SELECT min(id), data->$name::text FROM records WHERE table_id = $id GROUP BY 2",
        id=table_id,
        name=name,
    )
    async with aclosing(values):
        async for rows in values:
            for record_id, value in rows:
                if value is None and column.required:
                    return f"Cannot be required, since the record {record_id} has no value for it"
                try:
                    stored_value(name, column, value)
                except Refusal:
                    return f"Does not fit the value in the record {record_id}"
    return None


async def store_table(work: Work, table: TableDeclaration) -> None:
    table_id = await work.value(
        """
        INSERT INTO tables (id, organization_id, name, declaration)
        VALUES ($id, $organization_id, $name, $declaration::text::json)
        ON CONFLICT (organization_id, name) DO UPDATE SET declaration = excluded.declaration
        RETURNING id
        """,
        id=new_id("tbl"),
        name=table.name,
        declaration=table.model_dump_json(),
    )
    work.emit(TableDeclared(id=table_id, name=table.name, rights=table.rights))

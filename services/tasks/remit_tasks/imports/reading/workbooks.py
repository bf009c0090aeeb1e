"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from datetime import time, timedelta
from typing import Any

import python_calamine as calamine

from remit_common.refusals import InvalidInput, Refusal, TooLarge
from remit_tasks.imports.reading.tables import Header, Table, Unreadable
from remit_tasks.imports.shapes import MAX_UNPACKED_BYTES, quoted, some_of, too_demanding


def read_workbook(content: bytes, sheet_name: str | None) -> Table:
    try:
        if content.startswith(b"PK"):
            _refuse_bomb(content)
        workbook = calamine.load_workbook(io.BytesIO(content))
        names = _sheet_names(workbook, sheet_name)
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except calamine.PasswordError:
        raise InvalidInput("The workbook has a password.", hint="Save a copy without it.") from None
    except Refusal, MemoryError:
        raise
    # The parser's panics derive from no other class.
    except BaseException as error:
        if "limit exceeded" in str(error):
            raise too_demanding() from None
        raise InvalidInput(
            "The file is a damaged workbook, or an archive or document of another kind.",
            hint="Save it again as XLSX or CSV. If it is an archive, unpack it first.",
        ) from None

    headers = [(Header.among(_rows(sheet)), sheet) for sheet in sheets]
    # Beside a real table, a lone `Name` or `Summary` is a cover page or a list of people.
    tables = [sheet.name for header, sheet in headers if header.score > 1]
    tables = tables or [sheet.name for header, sheet in headers if header.score]
    if len(tables) > 1:
        raise InvalidInput(
            f"Several sheets hold tasks: {some_of(tables)}.", hint="Name the sheet to import."
        )
    header, sheet = max(headers, key=lambda each: each[0].score)
    notes = [f"Read the sheet {quoted(sheet.name)} only."] if len(sheets) > 1 else []
    return header.table(_rows(sheet), notes)


def _refuse_bomb(content: bytes) -> None:
    # An archive that understates its size meets the reader's limits on memory and time instead.
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLarge(
                f"The workbook unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB.",
                hint="Save the sheet with the tasks as CSV.",
            )


def _sheet_names(workbook: calamine.CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted:
        names = [s.name for s in sheets if s.name.strip().casefold() == wanted.strip().casefold()]
    else:
        names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    if not names:
        raise InvalidInput(
            f"The workbook has no {f'sheet {quoted(wanted)}' if wanted else 'visible sheet'}.",
            hint=f"Name one of {some_of(workbook.sheet_names)}.",
        )
    return names


def _rows(sheet: calamine.CalamineSheet) -> Iterator[list[str]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # Cells merged down a column show one value for all their rows.
    for (top, left), (bottom, _) in _merged_ranges(sheet):
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    return ([_text(cell) for cell in row] for row in rows)


def _merged_ranges(sheet: calamine.CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        return []


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case float():
            return f"{cell:.15g}"
        case time():
            return f"{cell:%H:%M:%S}"
        case timedelta():
            return f"{cell / timedelta(minutes=1):.0f} min"
        case calamine.CellError():
            return Unreadable(f"The cell shows the error {cell.value}.")
    return str(cell)

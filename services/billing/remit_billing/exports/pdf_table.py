"""The table of a PDF, over as many pages as it takes."""

from decimal import Decimal
from typing import Any

from remit_billing.exports.document import Column, Document, Row
from remit_billing.exports.pdf_page import INK, LINK, MUTED, Color, Pages

_SIZE, _LINE_HEIGHT, _PADDING, _GAP = 8, 3.7, 1.3, 4
_MAX_LINES_IN_CELL = 3


class Table:
    def __init__(
        self, pdf: Pages, document: Document, columns: list[Column], rows: list[Row], total: Row
    ) -> None:
        self._pdf, self._columns = pdf, columns
        places = [
            _places(column, document, [row[index] for row in rows])
            for index, column in enumerate(columns)
        ]
        self._links = [_link_in(columns, row) for row in rows]
        self._rows = [list(map(_text_of, columns, row, places, strict=True)) for row in rows]
        self._total = ["Total", *list(map(_text_of, columns, total, places, strict=True))[1:]]
        self._labels = [column.label for column in columns]
        self._widths = self._measure()

    def draw(self) -> None:
        pdf = self._pdf
        if pdf.will_page_break(30):
            pdf.add_page()
        self._draw_heading()
        for cells, link in zip(self._rows, self._links, strict=True):
            self._draw_row(cells, link=link)
            pdf.rule(pdf.y)
        pdf.rule(pdf.y, INK)
        self._draw_row(self._total, bold=True)

    def _measure(self) -> list[float]:
        """Figures and times get the room that they need, and text shares the rest."""
        pdf = self._pdf
        pdf.style(_SIZE, bold=True)
        pdf.set_text_shaping(False)
        needed = {}
        for index, column in enumerate(self._columns):
            if column.kind != "text":
                longest = max((row[index] for row in [*self._rows, self._total]), key=len)
                widths = map(pdf.get_string_width, [longest, column.label])
                needed[index] = max(widths) + _GAP + 1
        shares = sum(column.width for column in self._columns if column.kind == "text")
        spare = pdf.epw - sum(needed.values())
        return [
            needed.get(index) or spare * column.width / shares
            for index, column in enumerate(self._columns)
        ]

    def _draw_heading(self) -> None:
        self._draw_row(self._labels, MUTED, bold=True)
        self._pdf.rule(self._pdf.y, INK)

    def _draw_row(
        self, cells: list[str], color: Color = INK, *, bold: bool = False, link: str = ""
    ) -> None:
        pdf = self._pdf
        pdf.style(_SIZE, color, bold=bold)
        wrapped = [
            pdf.wrapped(text, width - _GAP, max_lines=_MAX_LINES_IN_CELL)
            for text, width in zip(cells, self._widths, strict=True)
        ]
        height = max(map(len, wrapped)) * _LINE_HEIGHT + 2 * _PADDING
        if pdf.will_page_break(height):
            pdf.add_page()
            self._draw_heading()
        x, top = pdf.l_margin, pdf.y
        for column, width, lines in zip(self._columns, self._widths, wrapped, strict=True):
            is_link = column.kind == "link" and bool(link)
            pdf.style(_SIZE, LINK if is_link else color, bold=bold)
            is_right = column.is_number or column.kind == "link"
            for number, line in enumerate(filter(None, lines)):
                y = top + _PADDING + 0.4 + number * _LINE_HEIGHT
                pdf.put_fitted(x + _GAP * is_right, y, width - _GAP, line, "R" if is_right else "L")
            if is_link:
                pdf.link(x, top, width, height, link)
            x += width
        pdf.set_y(top + height)


def _places(column: Column, document: Document, values: list[Any]) -> int:
    """Enough decimals for every value, so that the printed lines add up to the total."""
    if column.kind not in ("money", "hours"):
        return 0
    fractions = (f"{Decimal(value or 0):f}".partition(".")[2].rstrip("0") for value in values)
    return max(document.decimals if column.kind == "money" else 2, *map(len, fractions))


def _link_in(columns: list[Column], row: Row) -> str:
    links = (cell for column, cell in zip(columns, row, strict=True) if column.kind == "link")
    return next(links, None) or ""


def _text_of(column: Column, value: Any, places: int) -> str:
    if value is None or (value == 0 and column.kind != "money"):
        return ""
    if column.is_number:
        return f"{Decimal(value):,.{places}f}"
    if column.kind == "time":
        return f"{value:%Y-%m-%d %H:%M}"
    return "Open" if column.kind == "link" else str(value)

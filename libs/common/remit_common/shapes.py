"""The building blocks of request and answer models."""

import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Self, TypeVar

from asyncpg import Record
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
)
from pydantic.json_schema import WithJsonSchema

MAX_PAGE_ITEMS = 200


class Input(BaseModel):
    """What a caller sends. An unknown field is refused, never dropped."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def money_text(amount: Decimal) -> str:
    """Every digit, at least two decimals, and no exponent."""
    whole, _, fraction = f"{amount or Decimal(0):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


Money = Annotated[
    Decimal,
    PlainSerializer(money_text, when_used="json"),
    WithJsonSchema({"type": "string", "examples": ["12.50"]}),
]
# Money that a caller states.
Amount = Annotated[Money, Field(ge=0, le=10**9, decimal_places=12)]
TokenCount = Annotated[int, Field(ge=0, le=10**9, strict=True)]

Id = Annotated[str, StringConstraints(min_length=1, max_length=100)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Domain = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        to_lower=True,
        max_length=180,
        pattern=r"^([A-Za-z0-9-]+\.)+[A-Za-z0-9-]+$",
    ),
]
# Skills and labels match whatever their letter case, and however their accents were typed.
Tag = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=60),
    AfterValidator(lambda text: unicodedata.normalize("NFC", text)),
]
Skills = Annotated[dict[Tag, Annotated[int, Field(ge=1, le=5, strict=True)]], Field(max_length=30)]

# Not `type` statements: pydantic ignores a field's options in those, and names them in schemas.
T = TypeVar("T")
# Left out of an answer when empty, since a model pays for each token it reads.
Omittable = Annotated[T, Field(exclude_if=lambda value: value in (None, "", [], {}))]


class Paging(Input):
    """Query parameters of a list. A subclass adds the list's filters."""

    limit: int = Field(default=50, ge=1, le=MAX_PAGE_ITEMS)
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$")

    def window(self) -> dict[str, Any]:
        """`$cursor` and `$limit` for a query. The extra row shows whether another page follows."""
        return {"cursor": self.cursor and int(self.cursor), "limit": self.limit + 1}


class Page[T](BaseModel):
    items: list[T]
    next_cursor: str | None = None

    @classmethod
    def of(cls, rows: Sequence[Record | Mapping[str, Any]], paging: Paging) -> Self:
        """From rows fetched with `paging.window()` and ordered by their column `seq`."""
        shown = rows[: paging.limit]
        next_cursor = str(shown[-1]["seq"]) if len(rows) > len(shown) else None
        return cls.model_validate({"items": map(dict, shown), "next_cursor": next_cursor})

    @classmethod
    def within(cls, items: Sequence[T], paging: Paging) -> Self:
        """From a short list that is held whole."""
        first = int(paging.cursor or 0)
        end = first + paging.limit
        return cls(items=list(items[first:end]), next_cursor=str(end) if end < len(items) else None)

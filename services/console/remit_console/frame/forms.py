"""What a person typed, read into the API's types, and shown again if it is refused."""

import hashlib
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from starlette.datastructures import FormData, UploadFile

from remit_common.http.problems import invalid_fields
from remit_common.refusals import Refusal

_PROSE = ("answer", "brief", "comment", "content", "description", "prompt", "reason", "text")
_SKILL = re.compile(r"(.+?)(?:[\s:=]+([0-9]{1,3}))?")
_WHOLE = re.compile(r"-?(\d{1,15}|\d{1,3}([,\s]\d{3}){1,4})")
_DECIMAL_POINT = re.compile(r"-?(\d+|\d{1,3}(,\d{3})+(?=\.)|(?=\.\d))(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


def fingerprints(thing: Mapping[str, Any]) -> str:
    fields = (orjson.dumps(field, option=orjson.OPT_SORT_KEYS) for field in thing.items())
    return " ".join(hashlib.sha256(field).hexdigest()[:12] for field in fields)


class Form:
    """A field is named as in the API (`limits.max_tokens_per_day`), so its refusal finds it."""

    def __init__(self, data: FormData) -> None:
        self._data = data

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def all(self, name: str) -> list[str]:
        """The ticked boxes of one name."""
        values = self._data.getlist(name)
        return [each.replace("\r\n", "\n") for each in values if isinstance(each, str)]

    def exact(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def text(self, name: str) -> str:
        return self.exact(name).strip()

    def texts(self, *names: str) -> dict[str, Any]:
        return {name: self.text(name) for name in names}

    def optional(self, name: str) -> str | None:
        return self.text(name) or None

    def required(self, name: str) -> str:
        if not (typed := self.text(name)):
            raise invalid_fields({name: "This is needed"})
        return typed

    def given(self, read: Callable[[str], Any], *names: str) -> dict[str, Any]:
        """Those that are filled in, so that the API applies its own default to the rest."""
        return {name: read(name) for name in names if self.text(name)}

    def flag(self, name: str) -> bool:
        return bool(self.text(name))

    def flags(self, *names: str) -> dict[str, Any]:
        return {name: self.flag(name) for name in names}

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.text(name).split("\n") if line.strip()]

    def words(self, name: str) -> list[str]:
        """Separated by commas, semicolons or lines."""
        return [word.strip() for word in re.split(r"[,;\n]", self.text(name)) if word.strip()]

    def integer(self, name: str) -> int | None:
        if not (typed := self.text(name)):
            return None
        if not _WHOLE.fullmatch(typed):
            raise invalid_fields({name: "Enter a whole number"})
        return int(re.sub(r"[,\s]", "", typed))

    def decimal(self, name: str) -> str | None:
        """Money or hours. `1,250` is refused: it is a thousand times more in some countries."""
        if not (typed := self.text(name)):
            return None
        if _DECIMAL_POINT.fullmatch(typed):
            return typed.replace(",", "")
        if _DECIMAL_COMMA.fullmatch(typed):
            return typed.replace(",", ".")
        raise invalid_fields({name: "Enter a plain number, such as 1250 or 12.50"})

    def skills(self, name: str) -> dict[str, int]:
        """`python 3, copywriting`: the level is 1 unless given."""
        found = filter(None, map(_SKILL.fullmatch, self.words(name)))
        return {each[1]: int(each[2] or 1) for each in found}

    def changes(self, **values: Any) -> dict[str, Any]:
        """Those that differ from what the form showed, so that it undoes nobody else's edit."""
        shown = self.text("_saved").split()
        return {
            name: value
            for name, value in values.items()
            if fingerprints({name: value}) not in shown
        }

    def prose(self) -> list[str]:
        """What would hurt to lose, if the form cannot be shown again."""
        return [self.text(name) for name in _PROSE if self.text(name)]

    async def file(self, name: str) -> tuple[str, bytes] | None:
        upload = self._data.get(name)
        if not isinstance(upload, UploadFile) or not upload.filename:
            return None
        return upload.filename, await upload.read()


@dataclass
class Sent:
    """A form that was just sent, and whose page is shown again."""

    action: str
    typed: Form
    refusal: Refusal | None = None
    is_shown: bool = False


@dataclass
class RefusedFilter:
    """A filter that cannot be used. Its page is drawn without it, and says so."""

    typed: str
    cause: str
    is_shown: bool = False


@dataclass
class FormView:
    """One form on a page. The field macros ask it what to show."""

    action: str
    id: str
    sent: Sent | None
    key: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    _placed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.refusal and self.sent:
            # What the first attempt did achieve is not done again.
            self.key = self.sent.typed.text("_key") or self.key

    @property
    def refusal(self) -> Refusal | None:
        return self.sent.refusal if self.sent else None

    def value(self, name: str, saved: Any = None) -> str:
        if self.sent:
            return self.sent.typed.exact(name)
        return "" if saved is None else str(saved)

    def values(self, name: str, saved: Any = ()) -> list[str]:
        return self.sent.typed.all(name) if self.sent else [str(each) for each in saved or ()]

    def error(self, name: str) -> str:
        own = {
            path: cause for path, cause in self._causes.items() if f"{path}.".startswith(f"{name}.")
        }
        self._placed.update(own)
        return " ".join(dict.fromkeys(f"{cause.rstrip('.')}." for cause in own.values()))

    @property
    def is_explained_by_fields(self) -> bool:
        """Asked once the fields are drawn."""
        return bool(self._causes) and self._placed >= self._causes.keys()

    @property
    def _causes(self) -> dict[str, str]:
        return self.refusal.facts.get("fields", {}) if self.refusal else {}

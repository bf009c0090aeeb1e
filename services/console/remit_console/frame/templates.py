"""The template engine, loaded on first use. Templates lie beside their pages."""

from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

PACKAGE = Path(__file__).parent.parent

_current: ContextVar[Any] = ContextVar("visit")


class _CurrentVisit:
    """Lets macros and filters reach the visit, and still be compiled only once."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_current.get(), name)


visit = _CurrentVisit()


def render(template: str, for_visit: object, values: dict[str, Any]) -> str:
    _current.set(for_visit)
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    from jinja2 import ChainableUndefined, Environment, FileSystemLoader

    from remit_console.frame import assets, filters, navigation

    class KeysFirst(Environment):
        """`page.items` is the API's field, not the dictionary's method."""

        def getattr(self, obj: Any, attribute: str) -> Any:
            if type(obj) is dict and attribute in obj:
                return obj[attribute]
            return super().getattr(obj, attribute)

    environment = KeysFirst(
        loader=FileSystemLoader(PACKAGE),
        autoescape=True,
        # The API leaves out some fields that are empty.
        undefined=ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters.update(filters.FILTERS)
    environment.globals.update(visit=visit, asset=assets.address_of, menu=navigation.menu)
    environment.globals["icon"] = environment.get_template("frame/icons.html").module.icon  # type: ignore[attr-defined]
    for name in ("ui", "forms"):
        environment.globals[name] = environment.get_template(f"frame/{name}.html").module
    return environment

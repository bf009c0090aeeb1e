"""One request by a signed-in person."""

import asyncio
import hmac
from contextlib import suppress
from inspect import isawaitable
from typing import Any
from urllib.parse import quote, unquote, urlencode
from zlib import crc32

from starlette.datastructures import URL, QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from remit_common.http.problems import invalid_fields
from remit_common.refusals import Forbidden, Refusal, Unauthenticated
from remit_common.settings import GATEWAY, Settings, settings_of
from remit_console.frame import templates
from remit_console.frame.api import Api, Missing
from remit_console.frame.forms import FormView, RefusedFilter, Sent

PREFIX = "/console"
SESSION_COOKIE = "remit_session"
_NOTICE_COOKIE = "remit_notice"
_NOTICE_CHARACTERS = 300
_BANNER_SECONDS = 2


class Visit(Api):
    me: dict[str, Any]

    def __init__(self, request: Request) -> None:
        token = request.cookies.get(SESSION_COOKIE, "")
        if not (token and token.isascii() and token.isprintable()):
            raise Unauthenticated("You are not signed in.")
        settings = settings_of(Settings)
        super().__init__(request.state.session, settings.url_of(GATEWAY), token)
        self.request = request
        self.public_url = settings.public_url
        # Only who holds the session can work this out, and another site cannot read it.
        self.csrf_token = hmac.new(token.encode(), b"console forms", "sha256").hexdigest()
        self.sent: Sent | None = None
        self.shown: dict[str, Any] = {}
        self.refused_filters: dict[str, RefusedFilter] = {}
        self.look_at(f"{quote(request.scope['path'])}?{request.url.query}")

    def look_at(self, address: str) -> None:
        """Sets the page to draw, which after a form is the page that held the form."""
        url = URL(address)
        self.path, self.query = url.path, QueryParams(url.query)

    @property
    def is_refresh(self) -> bool:
        """True when a page that is already open asks for its live parts."""
        return "remit-live" in self.request.headers

    def can(self, *any_of: str) -> bool:
        return any(permission in self.me["permissions"] for permission in any_of)

    def require(self, *any_of: str) -> None:
        if any_of and not self.can(*any_of):
            raise Forbidden("Your role does not give you this page.")

    def filters(self, *names: str) -> dict[str, str]:
        """Those of the address's parameters that are filled in."""
        return {name: typed for name in names if (typed := self.query.get(name, "").strip())}

    def set_aside_filters(self, refusal: Refusal) -> bool:
        """Takes the filters that it names out of the address. False if it names none."""
        causes = self._causes_in_address(refusal)
        for name, cause in causes.items():
            self.refused_filters[name] = RefusedFilter(self.query[name], cause)
        self.look_at(self.url(**dict.fromkeys(causes)))
        return bool(causes)

    def _causes_in_address(self, refusal: Refusal) -> dict[str, str]:
        causes = refusal.facts.get("fields", {})
        return {name: cause for name, cause in causes.items() if self.query.get(name)}

    async def panel(self, path: str, /, **query: Any) -> Any:
        answer = await super().panel(path, **query)
        if isinstance(answer, Missing) and self._causes_in_address(answer.refusal):
            # The filter is at fault, not the panel.
            raise answer.refusal
        return answer

    async def download(self, path: str, /, **query: Any) -> Response:
        if refused := self.refused_filters:
            # A file has nowhere to say that it holds more than was asked for.
            raise invalid_fields({name: each.cause for name, each in refused.items()})
        return await super().download(path, **query)

    def url(self, path: str | None = None, /, **changes: Any) -> str:
        """This page's address, or another's, with its parameters kept. None removes one."""
        query = {name: value for name, value in {**self.query, **changes}.items() if value}
        return (path or self.path) + (f"?{urlencode(query)}" if query else "")

    def filter_notes(self, *names: str) -> list[RefusedFilter]:
        """The refused filters of these names, or all, that the page has not yet explained."""
        asked = (self.refused_filters.get(name) for name in names or self.refused_filters)
        waiting = [each for each in asked if each and not each.is_shown]
        for each in waiting:
            each.is_shown = True
        return waiting

    def form(self, action: str, inline: bool = False) -> FormView:
        """An inline form has no room for its refusal, which then heads the page."""
        is_sent = self.sent and self.sent.action == unquote(action) and not inline
        sent = self.sent if is_sent else None
        if sent:
            sent.is_shown = True
        # The id follows from the action, so it holds when a live part is drawn again.
        return FormView(action, f"form-{crc32(action.encode()):x}", sent)

    async def gather(self, **values: Any) -> dict[str, Any]:
        """The values, with those that are calls awaited side by side."""
        calls = {name: value for name, value in values.items() if isawaitable(value)}
        answers = await asyncio.gather(*calls.values())
        return values | dict(zip(calls, answers, strict=True))

    async def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        values = await self.gather(**values, stops=self._emergency_stops())
        notice = "" if self.is_refresh else unquote(self.request.cookies.get(_NOTICE_COOKIE, ""))
        if self.sent and self.sent.refusal and status == 200:
            status = self.sent.refusal.status
        html = templates.render(template, self, {"notice": notice, **values, **self.shown})
        response = HTMLResponse(html, status)
        if notice:
            response.delete_cookie(_NOTICE_COOKIE, PREFIX)
        return response

    def redirect(self, address: str, notice: str = "") -> Response:
        response = RedirectResponse(address, 303)
        if notice:
            text = quote(notice[:_NOTICE_CHARACTERS])
            response.set_cookie(_NOTICE_COOKIE, text, 60, path=PREFIX, httponly=True)
        return response

    def back(self, notice: str = "") -> Response:
        """To the page that held the form."""
        return self.redirect(self.url(), notice)

    async def _emergency_stops(self) -> list[Any]:
        # Every page asks, so a service that hangs must not hold them all.
        with suppress(TimeoutError):
            async with asyncio.timeout(_BANNER_SECONDS):
                return await self.choices("/emergency-stops")
        return []

"""Declares pages and the forms that they send, and turns refusals into pages."""

import hmac
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote, urlencode

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Match, Route

from remit_common.http.bodies import limited_stream
from remit_common.http.operation import MAX_JSON_BYTES
from remit_common.http.problems import as_refusal
from remit_common.refusals import Forbidden, InvalidInput, NotFound, Refusal, Unauthenticated
from remit_console.frame import templates
from remit_console.frame.forms import Form, Sent
from remit_console.frame.visit import PREFIX, Visit

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OWN_PAGE = re.compile(rf"{PREFIX}([/?][!-~]*)?")
# Percent-encoding makes a form up to three times the size of its JSON.
_MAX_FORM_BYTES = 3 * MAX_JSON_BYTES


type Handler = Callable[..., Awaitable[Response]]


class _Endpoint:
    def __init__(
        self, handler: Callable[..., Awaitable[Response]], needs: tuple[str, ...], max_bytes: int
    ) -> None:
        self._handler, self._needs, self._max_bytes = handler, needs, max_bytes

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        response = await self._answer(Request(scope, receive))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def run(self, visit: Visit, *form: Form, **path_parameters: str) -> Response:
        visit.require(*self._needs)
        while True:
            try:
                return await self._handler(visit, *form, **path_parameters)
            except InvalidInput as refusal:
                # A page is drawn again without each filter that cannot be used.
                if form or not visit.set_aside_filters(refusal):
                    raise

    async def _answer(self, request: Request) -> Response:
        visit = None
        try:
            visit = Visit(request)
            if request.method == "POST":
                return await self._take_form(visit)
            visit.me = await visit.get("/me")
            return await self.run(visit, **request.path_params)
        except Unauthenticated:
            page = request.url if request.method == "GET" else None
            here = f"{page.path}?{page.query}".rstrip("?") if page else PREFIX
            return RedirectResponse(f"/sign-in?{urlencode({'next': here})}", 303)
        except Exception as error:
            return _problem(visit, as_refusal(error))

    async def _take_form(self, visit: Visit) -> Response:
        request = visit.request
        try:
            data = await _read_form(request, self._max_bytes)
        finally:
            visit.me = await visit.get("/me")
        try:
            form = Form(data)
            visit.form_key = form.text("_key")
            is_own = hmac.compare_digest(form.text("_csrf").encode(), visit.csrf_token.encode())
            if not (is_own and visit.form_key):
                raise Forbidden(
                    "This form is from another site, or from before you last signed in.",
                    hint="Open the page again, and send it from there.",
                )
            page = form.text("_page")
            visit.look_at(page if _OWN_PAGE.fullmatch(page) else PREFIX)
            visit.sent = Sent(request.scope["path"], form)
            try:
                return await self.run(visit, form, **request.path_params)
            except Unauthenticated:
                raise
            except Refusal as refusal:
                visit.sent.refusal = refusal
                return await _draw(visit)
        finally:
            await data.close()


class Pages:
    """Paths are under /console. With `needs`, a person must hold one of those permissions."""

    def __init__(self, *needs: str) -> None:
        self._needs = needs
        self.routes: list[Route] = []

    def get[H: Handler](self, path: str, *needs: str) -> Callable[[H], H]:
        """The handler takes the visit, then the path's parameters by name."""
        return self._declare("GET", path, needs, 0)

    def post[H: Handler](
        self, path: str, *needs: str, max_bytes: int = _MAX_FORM_BYTES
    ) -> Callable[[H], H]:
        """The handler also takes the form. A refusal shows the form's page again, as typed."""
        return self._declare("POST", path, needs, max_bytes)

    def _declare[H: Handler](
        self, method: str, path: str, needs: tuple[str, ...], max_bytes: int
    ) -> Callable[[H], H]:
        def declare(handler: H) -> H:
            endpoint = _Endpoint(handler, needs or self._needs, max_bytes)
            self.routes.append(Route(PREFIX + path, endpoint, methods=[method]))
            return handler

        return declare


async def show(
    visit: Visit, address: str | None = None, /, *, keep: bool = False, **values: Any
) -> Response:
    """Answers a form with a page and more values for it, such as a secret that is shown once.

    The page is the form's own unless `address` is given. With `keep`, the form stays as typed.
    """
    if address:
        visit.look_at(address)
    if not keep:
        visit.sent = None
    visit.shown = values
    return await _draw(visit)


async def _draw(visit: Visit) -> Response:
    scope = {"type": "http", "method": "GET", "path": unquote(visit.path)}
    for route in visit.request.app.router.routes:
        match, found = route.matches(scope)
        if match is Match.FULL and isinstance(route.endpoint, _Endpoint):
            return await route.endpoint.run(visit, **found["path_params"])
    raise no_such_page()


def no_such_page() -> NotFound:
    return NotFound("There is no such page.", hint="Check the address.")


async def _read_form(request: Request, max_bytes: int) -> FormData:
    chunks = limited_stream(request, max_bytes)

    async def receive() -> dict[str, Any]:
        chunk = await anext(chunks, None)
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

    try:
        return await Request(request.scope, receive).form(max_part_size=_MAX_FORM_BYTES)
    except HTTPException as error:
        raise InvalidInput(f"The form could not be read. {error.detail}") from None


def _problem(visit: Visit | None, refusal: Refusal) -> Response:
    known = visit if visit and hasattr(visit, "me") else None
    template = "frame/problem.html" if known else "frame/outage.html"
    return HTMLResponse(templates.render(template, known, {"refusal": refusal}), refusal.status)

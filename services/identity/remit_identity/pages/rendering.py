"""Declares pages, and answers with them."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from yarl import URL

from remit_common.http.router import Call, Router
from remit_common.permissions import Permission
from remit_common.refusals import Forbidden, Refusal
from remit_common.work import Work
from remit_identity.forms import MAX_FORM_BYTES, Form, form_of

if TYPE_CHECKING:
    from jinja2 import Environment

type PageFunction = Callable[[Work, Request, Form], Awaitable[Response]]

# No form-action: browsers would apply it to the redirect back to an application too.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("remit_identity.pages"), autoescape=True)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_templates().get_template(template).render(values), status, _HEADERS)


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303, _HEADERS)


class Pages(Router):
    """A refusal is shown as a page, and a form is taken from Remit's own pages only."""

    def __init__(self, title: str) -> None:
        super().__init__(title, prefix="")

    def page(
        self, method: Literal["GET", "POST"], path: str
    ) -> Callable[[PageFunction], PageFunction]:
        def declare(function: PageFunction) -> PageFunction:
            async def answer(call: Call, request: Request) -> Response:
                try:
                    if method == "POST":
                        _require_own_origin(call, request)
                    return await function(call, request, await form_of(request))
                except Refusal as refusal:
                    await call.rollback()
                    return render("problem.html", refusal.status, refusal=refusal)

            answer.__name__ = function.__name__
            if method == "GET":
                self.get(path, Permission.PUBLIC)(answer)
            else:
                self.post(path, Permission.PUBLIC, max_upload_bytes=MAX_FORM_BYTES)(answer)
            return function

        return declare


def _require_own_origin(work: Work, request: Request) -> None:
    """Browsers send one of these two headers with every form. Nothing else can be tricked."""
    own_origin = str(URL(work.runtime.settings.public_url).origin())
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        is_own = request.headers.get("origin", own_origin) == own_origin
    if not is_own:
        raise Forbidden("This form came from another site.", hint="Start again from Remit's page.")

"""The addresses to which no mail is sent."""

import re

from starlette.responses import Response

from remit_common.permissions import Permission
from remit_console.frame.forms import Form
from remit_console.frame.pages import Pages
from remit_console.frame.visit import Visit

pages = Pages(Permission.MAIL_READ)

# Also within what a mail program copies: `Ada <ada@example.com>`, `mailto:ada@example.com`.
_WHOLE_ADDRESS = re.compile(r"\w[\w.+'=%&-]*@(\w[\w-]*\.)+[^\W\d_]{2,}(?![\w.-])")
_LONGEST_SEARCH = 320


@pages.get("/mail/suppressions")
async def list_suppressions(visit: Visit) -> Response:
    query = visit.filters("search", "cursor")
    if whole := _WHOLE_ADDRESS.search(query.get("search", "")[:_LONGEST_SEARCH]):
        query |= {"search": "", "address": whole[0]}
    blocked = visit.panel("/suppressions", limit=50, **query)
    return await visit.render("mail/suppressions.html", suppressions=blocked)


@pages.post("/mail/suppressions", Permission.MAIL_SEND)
async def suppress(visit: Visit, form: Form) -> Response:
    await visit.post("/suppressions", address=form.text("address"), reason=form.optional("reason"))
    return visit.back("Blocked.")


@pages.post("/mail/suppressions/{suppression_id}/lift", Permission.APPROVE)
async def lift(visit: Visit, form: Form, suppression_id: str) -> Response:
    await visit.delete(f"/suppressions/{suppression_id}")
    return visit.back("The block is lifted.")

"""Reads Microsoft Entra Agent ID through Microsoft Graph."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from remit_common.outgoing import Outgoing, OutgoingFailed, Reply
from remit_identity.outside_tokens import json_object_of

_AGENTS = "/v1.0/servicePrincipals/microsoft.graph.agentIdentity"
_TRIES = 6
_LONGEST_WAIT_SECONDS = 300
_PASSING_STATUSES = (429, 502, 503, 504)
_LOOKUPS_AT_ONCE = 8
_MAX_PAGES = 5000


@dataclass
class Listed:
    external_id: str
    name: str
    enabled: bool
    # Of its owners, and then its sponsors.
    emails: list[str] = field(default_factory=list)


class _Entry(BaseModel):
    """An agent, or one of its owners or sponsors."""

    id: str = Field(min_length=1, max_length=100)
    odata_type: str = Field(default="", alias="@odata.type")
    name: str | None = Field(default=None, alias="displayName")
    enabled: bool | None = Field(default=None, alias="accountEnabled")
    disabled_by_microsoft: str | None = Field(default=None, alias="disabledByMicrosoftStatus")
    mail: str | None = None
    principal_name: str | None = Field(default=None, alias="userPrincipalName")


class _Page(BaseModel):
    value: list[_Entry]
    next_link: str | None = Field(default=None, alias="@odata.nextLink")


class _NotReadable(OutgoingFailed):
    """Graph denies this to the application, or no longer has it."""


class Entra:
    def __init__(self, outgoing: Outgoing, directory: Mapping[str, Any], secret: str) -> None:
        self._outgoing = outgoing
        self._graph_url = directory["graph_url"].rstrip("/")
        self._token_url = (
            f"{directory['login_url'].rstrip('/')}/{directory['tenant_id']}/oauth2/v2.0/token"
        )
        self._token_form = {
            "grant_type": "client_credentials",
            "client_id": directory["client_id"],
            "client_secret": secret,
            "scope": f"{self._graph_url}/.default",
        }
        self._token = ""
        self._quiet_until = 0.0
        self._may_read_sponsors = True

    async def agents_on_first_page(self) -> int:
        return len((await self._page(self._graph_url + _AGENTS)).value)

    async def all_agents(self) -> list[Listed]:
        """The whole directory, or `OutgoingFailed`: never a part of it."""
        agents = {
            entry.id: Listed(
                external_id=entry.id,
                name=" ".join((entry.name or "").replace("\0", " ").split())[:200] or entry.id,
                enabled=entry.enabled is not False
                and entry.disabled_by_microsoft in (None, "NotDisabled"),
            )
            async for entry in self._entries(_AGENTS)
        }
        waiting = iter(agents.values())

        async def look_up_people() -> None:
            for agent in waiting:
                agent.emails = await self._people_behind(agent.external_id)

        try:
            async with asyncio.TaskGroup() as lookups:
                for _ in range(_LOOKUPS_AT_ONCE):
                    lookups.create_task(look_up_people())
        except* Exception as failures:
            raise failures.exceptions[0] from None
        return list(agents.values())

    async def _people_behind(self, agent_id: str) -> list[str]:
        agent = f"/v1.0/servicePrincipals/{quote(agent_id, safe='')}/microsoft.graph.agentIdentity"
        emails = await self._emails(f"{agent}/owners")
        if not emails and self._may_read_sponsors:
            emails = await self._emails(f"{agent}/sponsors")
        return emails

    async def _emails(self, path: str) -> list[str]:
        try:
            return [
                address.lower()
                async for entry in self._entries(path)
                if entry.odata_type == "#microsoft.graph.user"
                for address in (entry.mail, entry.principal_name)
                if address
            ]
        except _NotReadable as denial:
            # Sponsors need a permission to write, which few will grant.
            if denial.facts["status"] == 403 and path.endswith("/sponsors"):
                self._may_read_sponsors = False
            return []

    async def _entries(self, path: str) -> AsyncIterator[_Entry]:
        url = self._graph_url + path
        seen: set[str] = set()
        while url not in seen and len(seen) < _MAX_PAGES:
            seen.add(url)
            page = await self._page(url)
            for entry in page.value:
                yield entry
            if page.next_link is None:
                return
            url = page.next_link
        raise OutgoingFailed("Microsoft Graph's pages do not come to an end.")

    async def _page(self, url: str) -> _Page:
        if not url.startswith(f"{self._graph_url}/"):
            raise OutgoingFailed("A page links to another server, which must not get the token.")
        reply = await self._get(url) if self._token else None
        # A long listing can outlast its token.
        if reply is None or reply.status == 401:
            await self._sign_in()
            reply = await self._get(url)
        if reply.status in (403, 404):
            raise _NotReadable(
                f"Microsoft Graph answered HTTP {reply.status}. The application needs the "
                "permission AgentIdentity.Read.All, with admin consent.",
                status=reply.status,
            )
        if not reply.ok:
            raise OutgoingFailed(f"Microsoft Graph answered HTTP {reply.status}.")
        try:
            return _Page.model_validate_json(reply.body)
        except ValidationError:
            raise OutgoingFailed("Microsoft Graph's answer is not a page of a list.") from None

    async def _get(self, url: str) -> Reply:
        return await self._send("GET", url, headers={"Authorization": f"Bearer {self._token}"})

    async def _sign_in(self) -> None:
        reply = await self._send("POST", self._token_url, data=self._token_form)
        if not reply.ok:
            raise OutgoingFailed(
                f"Entra refused the sign-in (HTTP {reply.status}). "
                "Check the tenant, the client id, and that the secret has not expired."
            )
        self._token = str(json_object_of(reply).get("access_token"))

    async def _send(self, method: str, url: str, **options: Any) -> Reply:
        """Throttling is of the whole application, so every lookup waits it out."""
        for attempt in range(_TRIES):
            await asyncio.sleep(max(0, self._quiet_until - time.monotonic()))
            reply = await self._outgoing.fetch(
                method, url, seconds=30, max_bytes=2**23, follow_redirects=False, **options
            )
            if reply.status not in _PASSING_STATUSES:
                break
            try:
                wait_seconds = float(reply.headers["Retry-After"])
            except KeyError, ValueError:
                wait_seconds = 2**attempt
            if not wait_seconds <= _LONGEST_WAIT_SECONDS:
                break
            self._quiet_until = max(self._quiet_until, time.monotonic() + wait_seconds)
        return reply

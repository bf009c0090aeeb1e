"""Sends a signed result to a generic CI connector."""

import json
import os
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime

import httpx2
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from remit.client import DIRECT_TO_LOOPBACK, Refused, Unreachable
from remit.failures import CommandFailed

# A duplicate changes nothing, so an outage is worth waiting out.
_PAUSES_SECONDS = (1, 2, 4, 8)
_SET_UP = "Set it to the connector's, in the CI's protected variables."


class Connector:
    def __init__(self, url: str, secret: str) -> None:
        self._url = url
        self._webhook = Webhook(secret)

    def send(self, result: Mapping[str, object]) -> str:
        """Remit's diagnosis of the result."""
        body, message_id = json.dumps(result), f"msg_{uuid.uuid4().hex}"
        for pause in _PAUSES_SECONDS:
            try:
                return self._post(body, message_id)
            except Unreachable:
                time.sleep(pause)
        return self._post(body, message_id)

    def _post(self, body: str, message_id: str) -> str:
        now = datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._webhook.sign(message_id, now, body),
        }
        try:
            with httpx2.Client(timeout=20, mounts=DIRECT_TO_LOOPBACK) as http:
                response = http.post(self._url, content=body, headers=headers)
        except httpx2.TransportError as error:
            raise Unreachable(f"Cannot reach {self._url}: {error}", "Check REMIT_CI_URL.") from None
        status = response.status_code
        if response.is_server_error or status == 429:
            raise Unreachable(f"{self._url} answered HTTP {status}.", "Run this step again later.")
        try:
            answer = response.json()
            if response.is_success:
                return f"{answer['outcome']}: {answer['detail']}"
            code, detail, hint = answer["code"], answer["detail"], answer["hint"]
        except ValueError, KeyError, TypeError:
            raise CommandFailed(
                f"{self._url} gave an answer that is not Remit's (HTTP {status}).",
                "Set REMIT_CI_URL to the connector's url.",
            ) from None
        raise Refused(status=status, code=code, detail=detail, hint=hint)


def connector_from_environment() -> Connector:
    url, secret = (os.environ.get(f"REMIT_CI_{name}", "").strip() for name in ("URL", "SECRET"))
    try:
        is_address = httpx2.URL(url).scheme in ("http", "https")
    except httpx2.InvalidURL:
        is_address = False
    if not is_address:
        raise CommandFailed("REMIT_CI_URL does not hold an address.", _SET_UP)
    try:
        return Connector(url, secret)
    except ValueError, EmptyWebhookSecretError:
        raise CommandFailed("REMIT_CI_SECRET does not hold a whsec_ secret.", _SET_UP) from None

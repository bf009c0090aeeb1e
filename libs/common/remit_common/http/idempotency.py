"""Idempotency keys: a repeat by the same caller gets the first answer and does nothing more."""

import hashlib
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from remit_common.refusals import IdempotencyConflict, InvalidInput, Unavailable
from remit_common.work import Work

_MAX_KEY_LENGTH = 255
_SECRET_REPLAY = "interval '1 minute'"


@dataclass
class IdempotencyKey:
    key: str
    fingerprint: bytes
    secret: bool
    # Still None when a route commits early. A repeat that finds no answer runs the route again.
    answer: Response | None = None
    # The route's `Work.progress`, as this request last read or stored it.
    progress: bytes | None = None

    @classmethod
    def of(cls, request: Request, body: bytes, *, secret: bool) -> IdempotencyKey:
        key = request.headers["idempotency-key"]
        if not 0 < len(key) <= _MAX_KEY_LENGTH:
            raise InvalidInput(f"An idempotency key has 1 to {_MAX_KEY_LENGTH} characters.")
        target = f"{request.method} {request.url.path}?{request.url.query} ".encode()
        return cls(key, hashlib.sha256(target + body).digest(), secret)

    async def earlier_answer(self, work: Work) -> Response | None:
        row = await work.row(
            f"""
            SELECT *, created_at < now() - {_SECRET_REPLAY} AS past_secret_replay
            FROM idempotency_keys WHERE caller_id = $caller_id AND key = $key
            """,
            caller_id=work.caller.id,
            key=self.key,
        )
        if row is None:
            return None
        if row["fingerprint"] != self.fingerprint:
            raise IdempotencyConflict("This idempotency key was used for a different request.")
        if row["status"] is None:
            work.progress = self.progress = row["answer"]
            return None
        body = row["answer"]
        if self.secret:
            if row["past_secret_replay"]:
                raise IdempotencyConflict(
                    "This request already succeeded, and its secret is no longer shown.",
                    hint="Revoke what it created if the secret is lost, then use a new key.",
                )
            body = work.runtime.keys.cipher.decrypt(body)
        return Response(body, row["status"], {"Idempotent-Replayed": "true"}, "application/json")

    async def store(self, work: Work) -> None:
        body = work.progress
        if self.answer:
            body = bytes(self.answer.body)
            body = work.runtime.keys.cipher.encrypt(body) if self.secret else body
        # A twin that is still committing makes this wait, and then lose.
        stored = await work.value(
            """
            INSERT INTO idempotency_keys AS earlier (caller_id, key, fingerprint, status, answer)
            VALUES ($caller_id, $key, $fingerprint, $status, $answer)
            ON CONFLICT (caller_id, key) DO UPDATE
            SET status = excluded.status, answer = excluded.answer
            WHERE earlier.status IS NULL AND earlier.fingerprint = excluded.fingerprint
                AND earlier.answer IS NOT DISTINCT FROM $progress
            RETURNING true
            """,
            caller_id=work.caller.id,
            key=self.key,
            fingerprint=self.fingerprint,
            status=self.answer and self.answer.status_code,
            answer=body,
            progress=self.progress,
        )
        if not stored:
            raise twin_is_ahead()
        if not self.answer:
            work.after_commit(lambda: setattr(self, "progress", body))


def twin_is_ahead() -> Unavailable:
    return Unavailable("Another request with this idempotency key is being handled.")

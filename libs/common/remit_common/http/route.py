"""Everything that happens around a route function: caller, permission, limits, key and commit."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from remit_common.caller import Caller
from remit_common.events.event import Event
from remit_common.http.bodies import parse_json, read_body, refuse_nul
from remit_common.http.direct import call_directly, is_plain
from remit_common.http.idempotency import IdempotencyKey, twin_is_ahead
from remit_common.http.operation import MAX_JSON_BYTES, PROBES, Operation
from remit_common.http.problems import as_refusal, invalid_fields, problem_response
from remit_common.metrics import count_call
from remit_common.permissions import Permission
from remit_common.refusals import Forbidden, Refusal, Unavailable
from remit_common.runtime import Runtime
from remit_common.telemetry import current_traceparent
from remit_common.work import Work

type Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_JSON_CONTENT_TYPE = (b"content-type", b"application/json")
_NOBODY = Caller.system()


class CallRefused(Event):
    event_type = "call.refused"

    subject_id: str
    operation: str
    code: str
    detail: str


class _JsonRequest(Request):
    """Hands FastAPI a body that is already read and checked, whatever type it claimed to be."""

    def __init__(self, request: Request, body: bytes, value: Any) -> None:
        headers = [_JSON_CONTENT_TYPE, *request.scope["headers"]]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._body, self._json = body or b"{}", value


class OperationRoute(APIRoute):
    def __init__(self, operation: Operation, function: Callable[..., Any], **options: Any) -> None:
        self.operation = operation
        super().__init__(operation.path, function, methods=[operation.method], **options)
        is_public = operation.permission is Permission.PUBLIC
        self.is_plain = operation.takes_json and not is_public and is_plain(self)
        if self.is_plain:
            self.app, self._handler = self._serve, self.get_route_handler()
        self._query_names: set[str] = set()
        for parameter in self.dependant.query_params:
            model: Any = parameter.field_info.annotation
            if isinstance(model, type) and issubclass(model, BaseModel):
                self._query_names |= {f.alias or name for name, f in model.model_fields.items()}
            else:
                self._query_names.add(parameter.alias)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._handler(Request(scope, receive))
        await response(scope, receive, send)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # Every request is tried against every route, so a miss must be cheap.
        if self.path_regex.match(scope["path"]) is None:
            return Match.NONE, {}
        return super().matches(scope)

    def get_route_handler(self) -> Handler:
        run_function = super().get_route_handler()
        is_probe = self.operation.path in PROBES
        is_counted = not is_probe and self.operation.permission is not Permission.INTERNAL

        async def handle(request: Request) -> Response:
            runtime: Runtime = request.scope["state"]["runtime"]
            traceparent = current_traceparent(request.headers.get("traceparent"))
            work = request.scope["work"] = Work(runtime, _NOBODY, traceparent)
            refusal = None
            try:
                self._admit(request, work)
                response = await self._run(request, work, run_function)
            except Exception as error:
                refusal = as_refusal(error, traceparent)
                await self._audit(request, work, refusal)
                response = problem_response(refusal)
            if is_counted:
                count_call(self.operation.name, refusal)
            del refusal  # Its traceback holds this frame, and cycles are collected seldom.
            return response

        return handle

    def _admit(self, request: Request, work: Work) -> None:
        permission = self.operation.permission
        if permission is Permission.PUBLIC:
            return
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if permission is Permission.INTERNAL:
            work.caller = work.runtime.keys.caller_of(token, "internal")
            return
        work.caller = work.runtime.keys.caller_of(token, "api")
        if refusal := self.operation.refusal_for(work.caller):
            raise refusal
        if work.caller.access and work.caller.access.limited_to:
            self._keep_within_claim(request, work.caller.access.limited_to)
        if request.scope["query_string"] and (
            unknown := request.query_params.keys() - self._query_names
        ):
            raise invalid_fields({name[:60]: "Unknown field" for name in sorted(unknown)[:10]})

    def _keep_within_claim(self, request: Request, limited_to: dict[str, str]) -> None:
        """A claim's token reaches the routes that name its claim, task or project, and no other."""
        named = request.path_params.items()
        if self.operation.name != "whoami" and not (named and named <= limited_to.items()):
            raise Forbidden(
                "This token is limited to one claim and its task.",
                hint="Use it only with the claim_id, task_id and project_id that came with it.",
            )

    async def _run(self, request: Request, work: Work, run_function: Handler) -> Response:
        operation, takes_json = self.operation, self.operation.takes_json
        body = await read_body(request, MAX_JSON_BYTES) if takes_json else b""
        refuse_nul(json_body=body, target=request.scope["raw_path"] + request.scope["query_string"])
        value = parse_json(body) if body else {}
        if takes_json:
            if value and self.body_field is None and operation.needs_token:
                names = list(value)[:10] if isinstance(value, dict) else ["body"]
                raise invalid_fields({name[:60]: "Unknown field" for name in names})
            if self.is_plain:
                run_function = partial(call_directly, self, body=value)
            else:
                request = _JsonRequest(request, body, value)

        if "dry-run" in request.headers:
            if not operation.dry_run or request.headers["dry-run"] != "true":
                raise invalid_fields({"Dry-Run": "Only some routes take it, and only as true"})
            work.is_dry_run = True
        elif operation.writes and operation.needs_token and "idempotency-key" in request.headers:
            # An upload is streamed, so its length stands for it.
            content = value if takes_json else request.headers.get("content-length")
            canonical = orjson.dumps(content, option=orjson.OPT_SORT_KEYS)
            key = IdempotencyKey.of(request, canonical, secret=operation.secret)
            return await _run_once(request, work, run_function, key)
        async with work:
            return await run_function(request)

    async def _audit(self, request: Request, work: Work, refusal: Refusal) -> None:
        """The change has rolled back, but its refusal is kept. Only the outermost route logs it."""
        is_outermost = self.operation.permission is not Permission.INTERNAL
        if not (refusal.audited and is_outermost and work.caller.organization_id):
            return
        subject_id = refusal.facts.get("task_id") or next(iter(request.path_params.values()), "")
        with suppress(Unavailable):
            async with Work(work.runtime, work.caller, work.traceparent) as own_work:
                own_work.emit(
                    CallRefused(
                        subject_id=str(subject_id)[:100].replace("\0", "") or work.caller.id,
                        operation=self.operation.name,
                        code=refusal.code,
                        detail=refusal.detail[:1000],
                    )
                )


async def _run_once(
    request: Request, work: Work, run_function: Handler, key: IdempotencyKey
) -> Response:
    if earlier := await key.earlier_answer(work):
        return earlier
    work.companion = key
    try:
        async with work:
            key.answer = await run_function(request)
            return key.answer
    except Refusal:
        # It may have been refused only because its twin has just succeeded.
        own_progress = key.progress
        if earlier := await key.earlier_answer(work):
            return earlier
        if key.progress != own_progress:
            raise twin_is_ahead() from None
        raise

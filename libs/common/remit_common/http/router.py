"""Declares operations. One decorated function gives a REST route, its OpenAPI and its MCP tool."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Protocol, TypedDict, Unpack

from fastapi import Depends
from pydantic import BaseModel

from remit_common.http.direct import work_of
from remit_common.http.operation import API_PREFIX, Group, Operation, Tool
from remit_common.http.route import OperationRoute
from remit_common.peers import Endpoint
from remit_common.permissions import Permission
from remit_common.work import Work

type Answerer[Question, Answer] = Callable[[Work, Question], Awaitable[Answer]]


class Declare(Protocol):
    def __call__[F: Callable[..., Awaitable[Any]]](self, function: F, /) -> F: ...


# The request's unit of work, with its verified caller.
Call = Annotated[Work, Depends(work_of)]


class Options(TypedDict, total=False):
    """`name` replaces the function's, and `status` is that of success. See `Operation`."""

    name: str
    status: int
    only: Group
    tool: Tool
    upkeep: bool
    waits: bool
    patience_seconds: int
    secret: bool
    dry_run: bool
    max_upload_bytes: int


class Router:
    """One feature's routes. With another `prefix`, they are left out of the OpenAPI document."""

    def __init__(self, title: str, *, prefix: str = API_PREFIX) -> None:
        self.title = title
        self.prefix = prefix
        self.routes: list[OperationRoute] = []

    def get(self, path: str, permission: Permission, **options: Unpack[Options]) -> Declare:
        return self._declare("GET", self.prefix + path, permission, options)

    def post(self, path: str, permission: Permission, **options: Unpack[Options]) -> Declare:
        return self._declare("POST", self.prefix + path, permission, options)

    def put(self, path: str, permission: Permission, **options: Unpack[Options]) -> Declare:
        return self._declare("PUT", self.prefix + path, permission, options)

    def patch(self, path: str, permission: Permission, **options: Unpack[Options]) -> Declare:
        return self._declare("PATCH", self.prefix + path, permission, options)

    def delete(self, path: str, permission: Permission, **options: Unpack[Options]) -> Declare:
        return self._declare("DELETE", self.prefix + path, permission, {"status": 204, **options})

    def internal[Question: BaseModel, Answer: BaseModel](
        self, endpoint: Endpoint[Question, Answer]
    ) -> Callable[[Answerer[Question, Answer]], Answerer[Question, Answer]]:
        """Serve an endpoint that only other services, and the operator, can reach."""
        return self._declare("POST", endpoint.path, Permission.INTERNAL, {})

    def _declare(self, method: str, path: str, permission: Permission, options: Options) -> Declare:
        def declare[F: Callable[..., Awaitable[Any]]](function: F) -> F:
            declared = {"name": function.__name__, "method": method, "path": path, **options}
            operation = Operation.model_validate({**declared, "permission": permission})
            route = OperationRoute(
                operation,
                function,
                status_code=options.get("status"),
                tags=[self.title],
                operation_id=operation.name,
                include_in_schema=path.startswith(API_PREFIX),
            )
            self.routes.append(route)
            return function

        return declare

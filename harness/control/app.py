"""The app of `serve`: FastAPI's routes control it, and every other path is the model's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tooldrill.harness import reports
from tooldrill.harness.reports import lines, text
from tooldrill.harness.targets import environment
from tooldrill.mockserver.http.endpoint import Endpoint
from tooldrill.mockserver.http.origins import Origins
from tooldrill.mockserver.http.sessions import PREFIX, no_such_session
from tooldrill.mockserver.support import limits, values
from tooldrill.mockserver.support.errors import UsageError

from .posted_runs import MOST_AT_ONCE, PostedRuns
from .shared_run import SharedRun

_ROOTS = ("/tooldrill/", "/v1/tooldrill/")


def create_app(
    shared: SharedRun, posted: PostedRuns, origins: Origins, endpoint: Endpoint
) -> ASGIApp:
    async def no_web_page(request: Request) -> None:
        if objection := origins.objection(request.headers):
            raise HTTPException(403, objection)

    control = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(no_web_page)],
        # A mock exports nothing. A FastAPI that has no telemetry takes any keyword.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for root in _ROOTS:
        for routes in (_server_routes(shared), _session_routes(posted)):
            control.include_router(routes, prefix=root.rstrip("/"))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Requests to the model bypass FastAPI, whose middleware would slow them.
        await (control if scope["path"].startswith(_ROOTS) else endpoint)(scope, receive, send)

    return app


# Each route is async, so that it takes turns with the model's requests, on one thread.
def _server_routes(shared: SharedRun) -> APIRouter:
    routes = APIRouter()

    @routes.get("/health")
    @routes.head("/health")
    async def health() -> Response:
        return _json({"ok": True})

    @routes.get("/verdict")
    async def verdict() -> Response:
        return _json(reports.document([reports.to_data(shared.run())]))

    @routes.post("/reset")
    async def reset(request: Request) -> Response:
        if b'"steps"' in await _body(request):
            raise HTTPException(422, "reset takes no scenario. Post it to /tooldrill/sessions.")
        shared.reset()
        return _json({"ok": True})

    return routes


def _session_routes(posted: PostedRuns) -> APIRouter:
    routes = APIRouter()

    def require(name: str) -> None:
        if name not in posted:
            raise HTTPException(404, no_such_session(name))

    @routes.post("/sessions")
    async def begin(request: Request) -> Response:
        body = await _body(request)
        if len(posted) >= MOST_AT_ONCE:
            raise HTTPException(
                503, f"{MOST_AT_ONCE:,} sessions are open. End those that are done."
            )
        try:
            name = posted.begin(values.loads(body))
        except UsageError as error:
            raise HTTPException(422, _sendable(str(error))) from None
        except RecursionError:
            raise HTTPException(422, f"the body nests over {limits.DEPTH} levels deep") from None
        except ValueError as error:
            raise HTTPException(422, f"the body must be a scenario in JSON: {error}") from None
        base_url = f"http://{request.url.netloc}{PREFIX}{name}/v1"  # as the test reaches us
        env = environment.for_elsewhere(base_url, posted.settings)
        return _json({"id": name, "base_url": base_url, "env": env}, 201)

    @routes.get("/sessions/{name}/requests")
    async def requests(name: str) -> Response:
        require(name)
        return _json([values.loaded(body) for body in posted.bodies(name)])

    @routes.delete("/sessions/{name}")
    async def end(name: str) -> Response:
        require(name)
        run = reports.to_data(posted.end(name))
        return _json({**reports.document([run]), "text": lines.plain(text.result(run))})

    return routes


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for part in request.stream():
        if len(body) <= limits.SCENARIO_BYTES:  # the rest is read, or the client would get no reply
            body += part
    if len(body) > limits.SCENARIO_BYTES:
        raise HTTPException(422, f"the body is over the limit of {limits.SCENARIO_BYTES >> 20} MiB")
    return bytes(body)


def _sendable(words: str) -> str:
    return values.encode(words).decode()


def _json(value: Mapping[str, Any] | list[Any], status: int = 200) -> Response:
    return Response(values.encode(values.dumps(value)), status, media_type="application/json")

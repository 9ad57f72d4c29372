"""The FastAPI app of `serve`: the routes that control it, and then the model's."""

from __future__ import annotations

from fastapi import FastAPI, Response

from tooldrill.mockserver.http.endpoint import Endpoint
from tooldrill.mockserver.support import values

from .shared_run import SharedRun


def create_app(shared: SharedRun, endpoint: Endpoint) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a mock exports nothing
    )

    # These are async so that they take turns with the model's requests, on one thread.
    async def verdict() -> Response:
        from tooldrill.harness import reports

        report = reports.document([reports.to_data(shared.run(), raw=False)])
        return Response(values.encode(values.dumps(report)), media_type="application/json")

    async def reset() -> Response:
        shared.reset()
        return Response('{"ok":true}', media_type="application/json")

    for root in ("/tooldrill", "/v1/tooldrill"):
        app.get(f"{root}/verdict")(verdict)
        app.post(f"{root}/reset")(reset)
    app.router.add_route("/{path:path}", endpoint)  # type: ignore[arg-type]
    return app

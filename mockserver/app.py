"""The FastAPI app, for a server that stands alone."""

from __future__ import annotations

from fastapi import FastAPI

from .endpoint import Endpoint


def create_app(endpoint: Endpoint) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a mock exports nothing
    )
    app.router.add_route("/{path:path}", endpoint)  # type: ignore[arg-type]
    return app

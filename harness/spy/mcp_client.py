"""Watches and stubs the calls that go through the official Python client for MCP.

Every transport, and every framework on top of the client, sends its requests through
`ClientSession.send_request`. The hook there asks the drill what to do with each tool call, as
`tooldrill mcp` does. It never imports `mcp`: it waits for the app to do so.
"""

from __future__ import annotations

import atexit
import gc
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, cast

from . import mcp_link

_MODULE = "mcp.client.session"
_CONNECTION_CLOSED = -32000
_Message = dict[str, Any]


def install(address: Mapping[str, Any]) -> None:
    """Hook the client for the rest of this process, which a drill has started."""
    hook = ClientHook(partial(mcp_link.ask, address))
    hook.start()
    atexit.register(hook.stop_waiting)  # a finder would keep modules alive while Python exits


class ClientHook:
    def __init__(self, ask: Callable[[_Message], _Message]) -> None:
        self._send = ask
        self._undo: Callable[[], None] = lambda: None
        self._tools: dict[int, dict[str, _Message]] = {}  # as listed, by the id of each session
        self._finding = False

    def start(self) -> None:
        if hasattr(module := sys.modules.get(_MODULE), "ClientSession"):
            self._hook(module)
        else:
            sys.meta_path.insert(0, self)

    def __enter__(self) -> ClientHook:
        self.start()
        self._learn_from_open_sessions()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop_waiting()
        self._undo()

    def stop_waiting(self) -> None:
        """Stop waiting for the app to import `mcp`."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def report_tools(self) -> None:
        for session, tools in list(self._tools.items()):
            self._ask("listed", tools=list(tools.values()), session=session)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """As one of Python's finders, arrange to hook the module once it has been run."""
        if name != _MODULE or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec and spec.loader:
            spec.loader = _LoaderThen(spec.loader, self._hook)
        return spec

    def invalidate_caches(self) -> None:
        pass

    def _hook(self, module: Any) -> None:
        session_class = getattr(module, "ClientSession", None)
        if session_class is None or not hasattr(session_class, "send_request"):
            return  # the app has a package of its own under this name
        own = vars(session_class).get("send_request")  # version 1 inherits it

        @wraps(session_class.send_request)
        async def send_request(
            session: Any, request: Any, result_type: Any, *more: Any, **named: Any
        ) -> Any:
            __tracebackhide__ = True
            base: Any = super(session_class, session)
            real = partial(own, session) if own else base.send_request
            send = partial(real, request, result_type, *more, **named)
            method = getattr(getattr(request, "root", request), "method", None)
            if method == "tools/call":
                return await self._call(session, _dumped(request)["params"], result_type, send)
            result = await send()
            if method == "tools/list":
                tools = _dumped(result).get("tools", ())
                self._tools_of(session).update({tool["name"]: tool for tool in tools})
                self._ask("listed", tools=tools, session=id(session))
            return result

        session_class.send_request = send_request
        restore = partial(setattr, session_class, "send_request", own)
        self._undo = restore if own else partial(delattr, session_class, "send_request")

    def _learn_from_open_sessions(self) -> None:
        """Collect the tools that a pytest fixture has listed before the drill began."""
        session_class = getattr(sys.modules.get(_MODULE), "ClientSession", None)
        for each in gc.get_objects() if session_class else ():
            if session_class in type(each).__mro__:
                for name, schema in getattr(each, "_tool_output_schemas", {}).items():
                    self._tools_of(each)[name] = {"name": name, "outputSchema": schema}

    def _tools_of(self, session: object) -> dict[str, _Message]:
        return self._tools.setdefault(id(session), {})

    def _ask(self, kind: str, **fields: Any) -> _Message:
        # Each run of a command has a process group of its own, whose id is the command's.
        lineage = [os.getpid(), *([os.getpgrp()] if hasattr(os, "getpgrp") else [])]
        return self._send({"kind": kind, "peer": "client", "lineage": lineage, **fields})

    async def _call(
        self, session: Any, params: _Message, result_type: Any, send: Callable[[], Any]
    ) -> Any:
        __tracebackhide__ = True
        import anyio  # which `mcp` has imported

        ask = partial(self._ask, "call", params=params, session=id(session))
        order = ask(can_list=not any(params["name"] in each for each in list(self._tools.values())))
        if order.get("list_first"):  # the client will check our result against the tool's schema
            await session.list_tools()
            order = ask()
        if not order.get("forward") or order.get("delay"):
            await anyio.sleep(order.get("delay", 0))  # a real call always lets other tasks run
        if order.get("forward"):
            return await self._forward(order.get("run"), send)
        if order.get("interrupts"):
            import asyncio

            raise asyncio.CancelledError
        if "result" not in order:
            raise _clients_error(order)
        if hasattr(result_type, "validate_python"):
            return result_type.validate_python(order["result"])
        return result_type.model_validate(order["result"])

    async def _forward(self, run: int | None, send: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        try:
            result = await send()
        except BaseException as error:
            self._ask("ended", run=run, reply={"error": {"message": repr(error)}})
            raise
        self._ask("ended", run=run, reply={"result": _dumped(result)})
        return result


class _LoaderThen:
    """Loads a module with its own loader, and then calls `then` with it."""

    def __init__(self, loader: Any, then: Callable[[Any], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)


def _dumped(model: Any) -> _Message:
    dumped: _Message = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    return dumped


def _clients_error(order: _Message) -> Exception:
    """Return what this version of the client raises for a protocol error, or a server's death."""
    errors: Any = sys.modules["mcp.shared.exceptions"]
    fields = order.get("error") or {"code": _CONNECTION_CLOSED, "message": "Connection closed"}
    if not hasattr(errors, "MCPError"):
        error = errors.McpError(errors.ErrorData(**fields))
    elif order.get("dies") and hasattr(errors, "ConnectionClosedError"):
        error = errors.ConnectionClosedError(**fields)
    else:
        error = errors.MCPError(**fields)
    return cast(Exception, error)

"""An upstream of our own on loopback, for recording."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tooldrill.mockserver import scenario
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.script.player import Player


@contextlib.contextmanager
def scripted(*paths):
    """Plays scenarios, and is gone afterwards."""
    server = Server()
    server.sessions.default = Session(Player([scenario.load(path) for path in paths]))
    try:
        yield server.base_url
    finally:
        server.sessions.default = None
        server.close()


@contextlib.contextmanager
def canned(answer, tls=None):
    """`answer(handler)` writes each reply. Gives the base URL, and the requests that came."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(self)
            with contextlib.suppress(OSError):
                answer(self)

        do_GET = do_POST

        def begin(self, status=200, kind="application/json", **headers):
            self.send_response(status)
            for name, value in {"content-type": kind, **headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def reply(self, body, status=200, **headers):
            self.begin(status, **headers)
            self.wfile.write(json.dumps(body).encode())

        def event(self, delta, finish=None):
            chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/v1", seen
    finally:
        server.shutdown()
        server.server_close()


def completion(text):
    message = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

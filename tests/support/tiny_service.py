"""The tiny loop as a service, and its user. Both start at once, on the standard library alone.

python tiny_service.py serve FILE              FILE runs first, and may change `Tiny` or `reply`
python tiny_service.py ask PORT CHAT TEXT
"""

import os
import sys
from collections import defaultdict
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tiny import GaveUp, Tiny, post  # noqa: F401

CHATS = defaultdict(Tiny)


def reply(chat, text):
    return CHATS[chat].ask(text)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        try:
            status, answer = 200, reply(self.path, text)
        except GaveUp as error:
            status, answer = 502, str(error)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer.encode())


if sys.argv[1] == "serve":
    exec(compile(open(sys.argv[2]).read(), sys.argv[2], "exec"))  # noqa: SIM115
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
else:
    connection = HTTPConnection("127.0.0.1", int(sys.argv[2]))
    connection.request("POST", f"/{sys.argv[3]}", sys.argv[4].encode())
    response = connection.getresponse()
    print(response.read().decode())
    sys.exit(response.status != 200)

"""Servers and proxies of our own on loopback, which stand in for hosts with made-up names."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading

from . import upstream


@contextlib.contextmanager
def site(root_file, *names, answer=lambda handler: handler.reply({"from": "the site"})):
    """An HTTPS server, whose root is written to that file. Gives its port and what it was asked."""
    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    authority.cert_pem.write_to_path(root_file)
    with upstream.canned(answer, context) as (url, seen):
        yield int(url.removesuffix("/v1").rpartition(":")[2]), seen


@contextlib.contextmanager
def proxy_to(port):
    """A proxy that takes every tunnel to that port of loopback. Gives its URL, and the heads."""
    heads = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            near, head = self.request, b""
            while not head.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
                head += byte
            heads.append(head.decode())
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while source := select.select([near, far], [], [])[0][0]:
                    if not (data := source.recv(65536)):
                        break
                    (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", heads
        finally:
            server.shutdown()

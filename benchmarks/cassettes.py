"""In process, by CPU time: what cassettes cost at a usual size, and at ten times that."""

import asyncio
import gc
import json
import sys
import time
from functools import partial

from common import history, medians, row, running
from growth import JSON, REPLY, RETURNED, URI, body, one_request, replaying

from tooldrill.harness.files import convert
from tooldrill.harness.files.recording import Plan, Recording
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.cassette.journal import Journal
from tooldrill.mockserver.cassette.scrub import scrubbed
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support.redact import Redactor

LINEAR = 1.5  # at most this much more for each byte, at ten times the size
PROSE = "the quick brown fox jumps over a lazy dog "
UPSTREAM = f"""
import http.server, pathlib, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + {REPLY!r})
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path(sys.argv[1]).write_text(str(server.server_port))
server.serve_forever()
"""


def cpu(work):
    gc.collect()
    gc.disable()  # as in growth.py
    began = time.process_time()
    work()
    took = time.process_time() - began
    gc.enable()
    return took


def write(path, exchanges):
    journal = Journal(path)
    journal.open()
    for request, reply in exchanges:
        journal.add(scrubbed(Interaction("POST", URI, request, 200, reply, JSON, JSON), Redactor()))
    journal.close(keep=True)
    return str(path)


async def ask(live, requests, status=200):
    for request in requests:
        wire = await live.session.respond(Incoming("POST", "/v1/chat/completions", request))
        assert wire.status == status, wire.chunks


def lookup(size):
    """A prompt of 100 KB and a result of 5,000 rows, times `size`."""
    call = {"id": "call_1", "type": "function", "function": {"name": "news", "arguments": "{}"}}
    calling = {"role": "assistant", "tool_calls": [call]}
    rows = [{"id": 10_000 + n, "name": f"row {n}"} for n in range(5000 * size)]
    asked = [{"role": "user", "content": PROSE * 2400 * size}]
    answered = [
        *asked,
        calling,
        {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(rows)},
    ]
    reply = json.dumps({"choices": [{"message": calling, "finish_reason": "tool_calls"}]})
    return [(body(asked), reply.encode()), (body(answered), REPLY)]


# Each of these prepares its work, and gives it as a function.


def replay(size, folder):
    path = write(folder / f"lookup-{size}.yaml", exchanges := lookup(size))

    def work():
        convert.scenarios(tape := cassette.load(path))  # as `run` does, to find the user's turns
        asyncio.run(ask(live := replaying(tape), [request for request, _ in exchanges]))
        assert live.verdict(RETURNED).ok

    return work


def conversion(size, folder):
    path = write(folder / f"lookup-{size}.yaml", lookup(size))
    return lambda: scenario.dump(convert.scenarios(cassette.load(path))[0])


def missing(path, recorded, live):
    tape = cassette.load(write(path, [(request, REPLY) for request in recorded]))
    return lambda: asyncio.run(ask(replaying(tape), live, 400))


def changed_turns(size, folder):
    def pages(word):
        pair = lambda n: [("assistant", f"{word} {n}"), ("user", "continue")]  # noqa: E731
        return [body([{"role": r, "content": t} for n in range(500 * size) for r, t in pair(n)])]

    return missing(folder / f"turns-{size}.yaml", pages("page"), pages("Page"))


def changed_prompt(size, folder):
    def prompt(word):
        return [body([{"role": "user", "content": f"{word} {PROSE * 1200 * size}" * 2 + word}])]

    return missing(folder / f"prompt-{size}.yaml", prompt("kind"), prompt("very firm"))


def all_changed(size, folder):
    recorded = [body(history(5, n)) for n in range(50 * size)]
    live = [request.replace(b"helpful", b"careful") for request in recorded]
    return missing(folder / f"all-{size}.yaml", recorded, live)


def recording(request, url, folder):
    """Seconds that it adds to one request, over what a script takes to answer the same."""

    async def play():
        await ask(live, [body(history(2, ""))])
        began = time.process_time()
        await ask(live, [request] * 3)
        took = (time.process_time() - began) / 3
        live.close(ended_well=False)
        await asyncio.sleep(0.01)  # for the client to close
        return took

    live = Recording("", Plan(folder / "recorded.yaml", [url]), Settings())
    gc.collect()
    return asyncio.run(play()) - cpu(lambda: asyncio.run(one_request(request)))


def measure(folder):
    for name, prepare in [
        ("replay, a 1 MB prompt and 50,000 rows", replay),
        ("convert, the same", conversion),
        ("a miss, 5,000 changed turns", changed_turns),
        ("a miss, three changes in a 1 MB prompt", changed_prompt),
        ("500 misses in 500 exchanges", all_changed),
    ]:
        few, many = (partial(cpu, prepare(size, folder)) for size in (1, 10))
        took = medians(3, few=few, many=many)
        usual = f"{took['few']:.3f} s at a tenth of that"
        row(f"CPU, {name}", f"{took['many']:.2f} s", usual, took["many"] / took["few"] / 10, LINEAR)
    port = folder / "port"
    with running(sys.executable, "-c", UPSTREAM, port):
        while not (port.exists() and port.read_text()):
            time.sleep(0.01)
        record = partial(recording, url=f"http://127.0.0.1:{port.read_text()}/v1", folder=folder)
        for name, request in [
            ("one text", lambda mb: body([{"role": "user", "content": PROSE * 24_000 * mb}])),
            ("short messages", lambda mb: body(history(8000 * mb, ""))),
        ]:
            took = medians(3, few=partial(record, request(1)), many=partial(record, request(10)))
            few, many = took["few"], took["many"]
            row(f"CPU added by recording 1 MB of {name}", f"{few:.3f} s", "0.1 s", few / 0.1, 1)
            name, usual = f"CPU added by recording 10 MB of {name}", f"{few:.3f} s at 1 MB"
            row(name, f"{many:.2f} s", usual, many / few / 10, LINEAR)

"""Servers as processes: CPU per request, the time to the first answer, and memory."""

import contextlib
import http.client
import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from common import AIMOCK, TOOLS, history, medians, row, running

TEXT = "It will be sunny tomorrow, with a light wind from the west and up to 21 degrees at noon."
ARGUMENTS = {"city": "San Francisco, California"}
BARE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
app.post("/v1/chat/completions")(lambda: {})
uvicorn.run(app, port=int(sys.argv[2]))
"""
CONNECTIONS = 32
# Unscripted, LLMock calls one of the offered tools. Like us, it then logs nothing for a request.
LLMOCK = [Path(sys.executable).with_name("llmock"), "serve", "--log-level", "warning"]


def tooldrill(path):
    return [sys.executable, "-m", "tooldrill", "serve", path]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask(port, bodies):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for body in bodies:
            connection.request(
                "POST", "/v1/chat/completions", body, {"content-type": "application/json"}
            )
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            reply.read()


def bodies(count, length=5, stream=False):
    body = {"model": "m", "messages": history(length, "TAG"), "tools": TOOLS, "stream": stream}
    text = json.dumps(body).encode()
    return [text.replace(b"TAG", b"%d" % (time.time_ns() + n)) for n in range(count)]


@contextlib.contextmanager
def started(command, port):
    with running(*command, "--port", port) as process:
        while process.poll() is None:
            try:
                ask(port, bodies(1))
                break
            except ConnectionError:
                time.sleep(0.002)
        yield psutil.Process(process.pid)


def load(port, requests):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(partial(ask, port), (requests[n::CONNECTIONS] for n in range(CONNECTIONS))))


def cpu(count, shape, **commands):
    """Measure each server's CPU time per request in microseconds, once it is warm."""

    def spent(process, port):
        before = sum(process.cpu_times()[:2])
        load(port, bodies(count, **shape))
        return (sum(process.cpu_times()[:2]) - before) / count * 1e6

    with contextlib.ExitStack() as stack:
        runs = {}
        for name, command in commands.items():
            process = stack.enter_context(started(command, port := free_port()))
            runs[name] = partial(spent, process, port)
            runs[name]()
        return medians(7, **runs)


def start(command):
    began = time.perf_counter()
    with started(command, free_port()):
        return (time.perf_counter() - began) * 1000


def calling(folder):
    """Return the commands of both servers, set to reply to each request with one tool call."""
    call = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
    fixtures = [{"match": {"userMessage": "asks"}, "response": {"toolCalls": [call]}}]
    (folder / "aimock.json").write_text(json.dumps({"fixtures": fixtures}))
    (folder / "call.json").write_text(json.dumps([{"call": "weather", "args": ARGUMENTS}]))
    return tooldrill(folder / "call.json"), ["node", AIMOCK, "--fixtures", folder / "aimock.json"]


def measure(folder):
    ours, aimock = calling(folder)
    for name, count, shape in [
        ("5 messages", 6000, {}),
        ("streamed", 6000, {"stream": True}),
        ("200 messages", 1500, {"length": 200}),
    ]:
        took = cpu(count, shape, ours=ours, aimock=aimock, llmock=LLMOCK)
        rivals = f"aimock {took['aimock']:.0f} µs, LLMock {took['llmock']:.0f} µs"
        ratio = took["ours"] / min(took["aimock"], took["llmock"])
        row(f"server CPU per request, {name}", f"{took['ours']:.0f} µs", rivals, ratio, 1.3)

    (folder / "say.json").write_text(json.dumps([{"say": TEXT}]))
    ours = tooldrill(folder / "say.json")
    took = medians(15, ours=partial(start, ours), bare=partial(start, [sys.executable, "-c", BARE]))
    figures = f"{took['ours']:.0f} ms", f"bare FastAPI {took['bare']:.0f} ms"
    row("`serve`, from start to first answer", *figures, took["ours"] / took["bare"], 1.25)

    with started(ours, port := free_port()) as process:
        sizes = []
        for count in (5000, 45000):
            load(port, bodies(count))
            sizes.append(process.memory_info().rss / 1e6)
    figures = f"{sizes[1]:.0f} MB", f"{sizes[0]:.0f} MB at 5,000"
    row("`serve`'s memory at 50,000 requests", *figures, sizes[1] / sizes[0], 1.1)

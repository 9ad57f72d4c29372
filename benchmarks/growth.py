"""In process: the cost of replay, and of ten times as much of everything."""

import asyncio
import gc
import json
import time
import tracemalloc
from functools import partial

import vcr
from common import TOOLS, history, medians, row, seconds
from vcr.cassette import Cassette
from vcr.request import Request

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.run import LiveRun, replayer
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.cassette.journal import Journal
from tooldrill.mockserver.cassette.scrub import scrubbed
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.redact import Redactor

URI, JSON = "https://api.openai.com/v1/chat/completions", {"content-type": "application/json"}
RETURNED = Observation(Outcome("returned"))
REPLY = json.dumps(
    {"choices": [{"message": {"content": "Sunny."}, "finish_reason": "stop"}]}
).encode()


def body(messages, tools=TOOLS):
    return json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()


def record(path, count):
    journal, requests = Journal(path), [body(history(5, n)) for n in range(count)]
    journal.open()
    for request in requests:
        journal.add(scrubbed(Interaction("POST", URI, request, 200, REPLY, JSON, JSON), Redactor()))
    journal.close(keep=True)
    return requests


def replaying(tape):
    return LiveRun("", replayer([tape], Settings()), Settings())


async def send(live, request):
    wire = await live.session.respond(Incoming("POST", "/v1/chat/completions", request))
    assert wire.status == 200, wire.chunks
    return wire.chunks[0]


def replay(path, requests):
    """Seconds per request, over a thousand of them."""

    async def play(live):
        began = time.perf_counter()
        for request in requests:
            await send(live, request)
        return time.perf_counter() - began

    tape, times = cassette.load(str(path)), 1000 // len(requests)
    return sum(asyncio.run(play(replaying(tape))) for _ in range(times)) / 1000


def replay_with_vcrpy(path, requests):
    matchers = vcr.matchers.method, vcr.matchers.uri, vcr.matchers.body
    tape, sample = Cassette.load(path=str(path), match_on=matchers), requests[50::100]
    play = [partial(tape.play_response, Request("POST", URI, each, JSON)) for each in sample]
    return sum(map(seconds, play)) / len(sample)


# Each of these plays a whole run, verdict included, and gives the bytes exchanged.


async def steps(count, folder):
    script = [{"call": "weather", "args": {"city": str(n)}} for n in range(count)] + [{"say": "."}]
    live = LiveRun("", Player([scenario.build(script)]), Settings())
    messages, size = history(2, ""), 0
    for _ in script:
        reply = await send(live, request := body(messages))
        size += len(request) + len(reply)
        messages.append(message := json.loads(reply)["choices"][0]["message"])
        for call in message.get("tool_calls", []):
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "ok"})
    assert live.verdict(RETURNED).findings == []
    return size


async def one_request(request):
    live = LiveRun("", Player([scenario.build([{"say": "."}])]), Settings())
    size = len(request) + len(await send(live, request))
    assert live.verdict(RETURNED).ok
    return size


def messages(count, folder):
    return one_request(body(history(count, "")))


def tools(count, folder):
    function = TOOLS[0]["function"]
    names = (f"tool_{time.time_ns()}_{n}" for n in range(count))  # new ones, to miss every cache
    return one_request(
        body(history(2, ""), [{**TOOLS[0], "function": {**function, "name": n}} for n in names])
    )


async def exchanges(count, folder):
    requests = record(folder / "grown.yaml", count)
    live = replaying(cassette.load(str(folder / "grown.yaml")))
    size = sum([len(request) + len(await send(live, request)) for request in requests])
    assert live.verdict(RETURNED).findings == []
    return size


def per_byte(work, count, folder, *, memory):
    playing = work(count, folder)  # a lone request is built here: that is the app's work, not ours

    async def run():
        began = time.perf_counter()
        size = await playing
        return (
            tracemalloc.get_traced_memory()[1] if memory else time.perf_counter() - began
        ) / size

    gc.collect()
    gc.disable()  # as timeit does: a collection costs by the process's size, not by the run's
    if memory:
        tracemalloc.start()
    try:
        return asyncio.run(run())
    finally:
        tracemalloc.stop()
        gc.enable()


def measure(folder):
    tapes = {count: (path := folder / f"{count}.yaml", record(path, count)) for count in (10, 1000)}
    took = medians(
        5,
        few=partial(replay, *tapes[10]),
        many=partial(replay, *tapes[1000]),
        vcrpy=partial(replay_with_vcrpy, *tapes[1000]),
    )
    name, ours = "replay per request, 1,000 exchanges", f"{took['many'] * 1e6:.0f} µs"
    row(name, ours, f"{took['few'] * 1e6:.0f} µs at 10", took["many"] / took["few"], 1.2)
    theirs = f"vcrpy matching bodies {took['vcrpy'] * 1000:.0f} ms"
    row(name, ours, theirs, took["many"] / took["vcrpy"], 0.01)
    sizes = [(steps, 30), (messages, 500), (messages, 5000), (tools, 12), (exchanges, 50)]
    for work, count in sizes:
        for what, unit, scale in [("time", "ns", 1e9), ("memory", "bytes", 1)]:
            cost = partial(per_byte, work, folder=folder, memory=what == "memory")
            took = medians(
                21 if what == "time" else 1,
                few=partial(cost, count),
                many=partial(cost, 10 * count),
            )
            many, few = (f"{took[size] * scale:,.4g}" for size in ("many", "few"))
            name = f"{what} per byte, {10 * count:,} {work.__name__}"
            row(name, f"{many} {unit}", f"{few} at {count:,}", took["many"] / took["few"], 1)

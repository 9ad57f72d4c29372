"""A whole audit in memory: no socket, no process and no pytest run, so it takes a moment.

The app's requests go straight to the session, and the judge gets the same record as in a real run.
It works for apps built on `tiny.post` or on `loops.Loop`.
"""

import contextlib
import io
import urllib.error
from dataclasses import replace
from email.message import Message
from functools import partial
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

import httpx2
import openai

from tooldrill.harness import reports
from tooldrill.harness.audit import drills as table
from tooldrill.harness.audit.calls import Choice
from tooldrill.harness.audit.driver import Audit
from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.reports import causes, summary
from tooldrill.harness.run import LiveRun
from tooldrill.harness.settings import Settings
from tooldrill.harness.spy.spy import Spy
from tooldrill.harness.targets import exits
from tooldrill.mockserver.model import Incoming

from . import loops, spelt, tiny

URL = "http://offline.test/v1"


class _Stopped(BaseException):
    """The app went on asking after it was refused for passing the cap."""


def _respond(session, url, body):
    if session.stop.is_set():
        raise _Stopped
    incoming = Incoming(
        "POST", urlsplit(str(url)).path, body, headers={"authorization": "Bearer k"}
    )
    try:
        session.respond(incoming).send(None)  # a script never waits
    except StopIteration as done:
        return done.value
    raise AssertionError("the session waited for something")


def _for_urllib(session, request):
    wire = _respond(session, request.full_url, request.data)
    body = io.BytesIO(b"".join(wire.frames))
    if wire.status >= 400:
        raise urllib.error.HTTPError(request.full_url, wire.status, "refused", Message(), body)
    return body


def _for_the_sdk(session, request):
    def chunks():
        yield from wire.frames
        if wire.abort:
            raise httpx2.RemoteProtocolError("the connection dropped")

    wire = _respond(session, request.url, request.read())
    return httpx2.Response(wire.status, headers=wire.headers, content=chunks())


class InMemory:
    """The target. With `chat`, the app is called once for each turn, and may fail in the first."""

    def __init__(self, app, watched, *, prints, chat):
        self._app, self._watched, self._prints, self._chat = app, watched, prints, chat

    def start(self, launch):
        self._launch = launch
        return self

    def finish(self):
        session = self._launch.session
        spy = Spy(lambda: session.count)
        for tool in self._watched:
            spy.watch(tool)
        for name, stub in self._launch.stubs.items():
            spy.stub(name, stub)
        http = httpx2.Client(transport=httpx2.MockTransport(partial(_for_the_sdk, session)))
        client = partial(openai.OpenAI, base_url=URL, api_key="k", http_client=http)
        with (
            mock.patch.dict("os.environ", OPENAI_BASE_URL=URL),
            mock.patch.object(tiny, "OPENER", SimpleNamespace(open=partial(_for_urllib, session))),
            mock.patch.object(loops, "OpenAI", client),
            mock.patch("time.sleep"),
            contextlib.redirect_stdout(io.StringIO()) as printed,
        ):
            outcome = self._run()
        watched = frozenset(spy.names)
        spy.restore()
        output = printed.getvalue() if self._prints else None
        return Observation(replace(outcome, output=output), watched, spy.runs)

    def _run(self):
        try:
            if not self._chat:
                self._app()
                return Outcome("returned")
            ask = self._app()
            for turn in self._launch.turns:
                with contextlib.suppress(*[tiny.GaveUp, KeyboardInterrupt] * turn.may_fail):
                    ask(turn.text)
        except _Stopped:
            return Outcome("stopped")
        except (Exception, SystemExit) as error:
            return exits.of_exception(error)
        return Outcome("returned")


def audit(app, *tools, drills=(), prints=False, chat=False, **settings):
    """Audit `app()`. Each of `tools` is a function to watch, or a name. With none, all are chosen.

    With `prints`, the judge sees the app's output, as it does a command's.
    """
    named = {getattr(tool, "__name__", tool): tool for tool in tools}
    target = InMemory(app, list(filter(callable, tools)), prints=prints, chat=chat)
    chosen = table.select(drills, everything=False, spy=True)
    driver = Audit(chosen, Choice(named, all_tools=not tools))

    def play(source):
        live, plan = LiveRun(source.plan.name, source, Settings(**settings)), source.plan
        return live.play(target, plan.turns[0].text, turns=plan.turns, stubs=plan.stubs)

    failed = driver.explore(play)
    jobs = [job for drill in chosen for job in driver.jobs(drill)]
    played = [failed] if failed else [driver.play(job, play) for job in jobs]
    runs = [reports.to_data(run, raw=False) for run in played]
    verdicts = {
        run["name"]: " ".join(["skipped"] * bool(run["skipped"]) + spelt(run["findings"])) or "ok"
        for run in runs
    }
    return SimpleNamespace(
        runs={run["name"]: run for run in runs},
        verdicts=verdicts,
        causes=spelt(causes.find(runs)),
        findings=[finding for run in runs for finding in run["findings"]],
        not_tested=summary.not_tested(runs),
    )

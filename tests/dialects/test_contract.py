"""What every dialect must do, whatever its wire looks like."""

import json
from dataclasses import replace

import pytest

from support.wire import SAMPLES, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply, apply_fault
from tooldrill.mockserver.model import ApiError, Call, Incoming, Reply

EACH = pytest.mark.parametrize("form", SAMPLES)
STREAMED = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def reply_to(request, count, text=None):
    ids, arguments = request.form.call_ids, '{"city":"東京 \\"x\\""}'
    count = count if request.parallel else min(count, 1)
    return Reply(text, [Call(ids.new() if ids else "", "lookup", arguments) for _ in range(count)])


def gist(reply):
    return reply.text, [(call.id, call.name, json.loads(call.arguments)) for call in reply.calls]


def test_each_form_has_a_sample():
    assert {form.name for d in dialects.DIALECTS.values() for form in d.forms} == set(SAMPLES)


@EACH
def test_only_its_own_dialect_claims_a_request(form):
    incoming = SAMPLES[form](False)
    (claiming,) = [d for d in dialects.DIALECTS.values() if d.claims(incoming)]
    assert form in [each.name for each in claiming.forms]
    assert not claiming.claims(Incoming("GET", incoming.path))


@EACH
@STREAMED
def test_a_request_is_read_whole_and_breaks_no_rule(form, stream):
    request = parsed(SAMPLES[form](stream))
    assert (request.form.name, request.model, request.stream) == (form, "m", stream)
    said = [(message.role, message.text) for message in request.messages]
    assert said == [("system", "Be brief."), ("user", "Hi")]
    assert request.tools["lookup"].parameters["required"] == ["city"]
    assert dialects.check(request, dialects.Context(dialects.Memory())) == []


@EACH
@STREAMED
@pytest.mark.parametrize(("calls", "text"), [(0, "完了 🌧"), (1, None), (3, "Let me look.")])
def test_it_reads_what_it_renders(form, stream, calls, text):
    request, memory = parsed(SAMPLES[form](stream)), dialects.Memory()
    wire = dialects.render(request, reply := reply_to(request, calls, text), memory)
    again = dialects.read(request, wire.status, b"".join(wire.frames), memory)
    assert again.complete and gist(again) == gist(reply)
    if stream:
        assert dialects.of(request).ends_stream(b"".join(wire.frames))
        assert not dialects.read(request, 200, wire.frames[0], memory).complete


@EACH
def test_it_reads_its_own_errors(form):
    dialect = dialects.claiming(SAMPLES[form](False))
    for error in (ApiError("No.", status=429), ApiError.own("No.", "miss")):
        wire = dialect.render_error(error)
        again = dialect.read_error(wire.status, b"".join(wire.frames))
        assert (again.status, again.message) == (error.status, error.message)


@EACH
@STREAMED
def test_each_fault_applies_or_says_why_not(form, stream):
    request, applied = parsed(SAMPLES[form](stream)), set()
    for name in dialects.FAULTS:
        try:
            fault = dialects.fault_for(request, name)
            whole = reply_to(request, 0, "完了 🌧") if fault.on_answer else reply_to(request, 2)
            reply = apply_fault(fault, request, replace(whole), 0)
            wire = dialects.render(request, reply, dialects.Memory())
            assert not fault.error or fault.error(request).status >= 400
            assert not fault.wire or fault.wire(request, reply, wire).frames
            applied.add(name)
        except CannotApply as reason:
            assert str(reason)
    assert {
        "rate_limit",
        "server_error",
        "context_overflow",
        "unknown_tool",
        "empty_answer",
    } <= applied
    assert ({"stream_cut", "stream_abort", "stream_error"} <= applied) == stream


@pytest.mark.parametrize("name", list(dialects.DIALECTS))
def test_its_faults_are_known_before_it_is_loaded(name):
    assert {fault.name for fault in dialects.DIALECTS[name].faults} <= set(dialects.FAULTS)

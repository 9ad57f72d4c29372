"""Would the real API have taken this request, and did it reach the right drill?"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding, Proof
from tooldrill.mockserver import facts
from tooldrill.mockserver.dialects.rules import Rule
from tooldrill.mockserver.facts import Fact

NOT_JSON = Check(
    "protocol.not_json",
    "error",
    "The body of a request is not a JSON object in UTF-8.",
    "Serialise the body with a JSON library, or use an SDK.",
    proof=Proof("refusal", "The real API answers such a body with a 400."),
)
TOO_LARGE = Check(
    "protocol.too_large",
    "error",
    "A request is past tooldrill's limits on size or nesting.",
    "Look for a tool result or a history that grows without bound.",
    proof=Proof("expectation", "The manual's page on limits gives the bounds."),
)
UNSERVED = Check(
    "protocol.unserved_endpoint",
    "error",
    "The app asked for an endpoint that tooldrill does not answer.",
    "Give it a reply in a scenario's `routes`, stub this call in the test, or record a cassette, "
    "which holds any endpoint but a WebSocket.",
    "setup",
)
LATE = Check(
    "protocol.late_request",
    "warning",
    "A request came from an earlier test or run.",
    "Make that test wait for its threads, tasks and processes before it ends.",
    "setup",
)
WRONG_URL = Check(
    "protocol.wrong_base_url",
    "error",
    "A client tried to reach a real API, or another base URL than tooldrill's.",
    "Let the client read its URL from the environment while the drill is on. One that is built at "
    "import needs `tooldrill_env = session` in pytest's configuration, and a fixed URL needs "
    "`intercept`.",
    "setup",
)
FORGOTTEN = Check(
    "protocol.server_limit",
    "error",
    "`serve` had dropped a conversation to stay inside its limits, and refused its next request.",
    "This is no fault of the app's. Keep fewer conversations under way at once, or spread them "
    "over several servers.",
    "tooldrill",
)
INTERNAL = Check(
    "protocol.internal_error",
    "error",
    "tooldrill failed while answering a request, or while judging.",
    "This is a bug in tooldrill, not in the app. Please report it with the request.",
    "tooldrill",
)
MCP_NO_START = Check(
    "protocol.mcp_server_not_started",
    "error",
    "The MCP server behind `tooldrill mcp --` did not start.",
    "Run the server's command by itself, from the app's folder, to see why. An MCP host passes "
    "its server only a few variables, such as PATH and HOME.",
    "setup",
)
MCP_NOISE = Check(
    "protocol.mcp_not_json",
    "warning",
    "An MCP server or host wrote a line that is not a JSON message.",
    "Over stdio, MCP allows only JSON-RPC messages, one on each line. Some hosts end the "
    "connection on anything else.",
    "setup",
)
MCP_MISFIT = Check(
    "protocol.mcp_stub_misfit",
    "error",
    "A stub's value does not fit the MCP tool's `outputSchema`.",
    "Give the tool a value that fits, with `--stub NAME=JSON` or `drill.stub`. The real tool did "
    "not run.",
    "setup",
)
MCP_FAULT_MISSED = Check(
    "protocol.mcp_fault_missed",
    "error",
    "A scenario asks for an MCP fault on a call, and tooldrill saw no MCP call for it.",
    "Put `tooldrill mcp --` before the server's command, or use the official Python client. If "
    "the tool is not an MCP tool, take `mcp` off the call.",
    "setup",
)
SPY_FAILED = Check(
    "protocol.spy_failed",
    "error",
    "tooldrill could not record the runs of the app's tools, so they were not judged.",
    "This is no fault of the app's. Remove the cause that is named, or pass `--no-spy` to judge "
    "the requests alone.",
    "tooldrill",
)

_BY_FACT: dict[type[Fact], Check] = {
    facts.NotJson: NOT_JSON,
    facts.TooLarge: TOO_LARGE,
    facts.Unserved: UNSERVED,
    facts.Late: LATE,
    facts.MaybeLate: LATE,
    facts.WrongUrl: WRONG_URL,
    facts.Forgotten: FORGOTTEN,
    facts.Internal: INTERNAL,
    facts.McpNoStart: MCP_NO_START,
    facts.McpNoise: MCP_NOISE,
    facts.McpMisfit: MCP_MISFIT,
    facts.McpFaultMissed: MCP_FAULT_MISSED,
    facts.SpyFailed: SPY_FAILED,
}


def check_of(rule: Rule) -> Check:
    return Check(
        f"protocol.{rule.name}", "error" if rule.refuses else "warning", rule.summary, rule.hint
    )


def requests_are_accepted(evidence: Evidence) -> Iterator[Finding]:
    for exchange in evidence.exchanges:
        refused = exchange.refused or (
            evidence.source != "script"
            and exchange.error is not None
            and exchange.error.status in (400, 404, *(v.error.status for v in exchange.violations))
            and not exchange.error.is_ours
        )
        for violation in exchange.violations if not (refused and evidence.needs_text) else ():
            error, rule, proof = violation.error, violation.rule, None
            if not rule.refuses:
                message = error.message
            elif refused:
                message = f"The real API refuses this request ({error.status}): {error.message}"
                sentence = f"Request {exchange.number} breaks a rule that the real API enforces."
                proof = evidence.on_the_wire(Proof("refusal", sentence))
            else:
                message = (
                    f"The upstream let this pass, but the real API refuses it: {error.message}"
                )
            topic = "" if rule.refuses else re.sub(r"\d+", "", error.param or "")
            yield evidence.finding(check_of(rule), message, exchange, proof, topic=topic)
            if rule.refuses:
                break  # the real API stops at the first, and the rest often follow from it


def requests_reach_the_drill(evidence: Evidence) -> Iterator[Finding]:
    return evidence.findings_for(_BY_FACT)

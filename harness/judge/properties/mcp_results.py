"""Each part of an MCP tool's result reaches the model."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.checks import dispatch
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.mcp import results
from tooldrill.harness.mcp.runs import McpRun
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values

_IMAGE_AS_TEXT = (
    "Send it as an image where the API takes one, or else write a short note in its place. As "
    "text the model cannot see it, and a real one costs many thousands of tokens."
)


def _answered(evidence: Evidence, *faults: str) -> Iterator[tuple[FollowedCall, McpRun, str]]:
    """Yield each call that got one of these faults, with all that the app sent after it."""
    runs = {id(run.call): run for run in evidence.mcp_faults if run.fault in faults}
    for each in evidence.calls:
        if (run := runs.get(id(each.call))) and each.result and not each.gives(each.returns):
            added = (message for e in evidence.after(each.asked) for message in e.link.added)
            texts = [message.text for message in added if message.role != "assistant"]
            yield each, run, "\n".join([each.result.text, *texts])


def _passes_results_on(evidence: Evidence, tool: str) -> bool:
    return evidence.control is None or evidence.habits(tool).whole_result


def every_block_arrives(evidence: Evidence) -> Iterator[Finding]:
    for each, run, sent in _answered(evidence, "several_blocks", "image"):
        # A host may send the structured content in place of the blocks, or keep results aside.
        if samples.markers(run.mcp_result.get("structuredContent")) & samples.markers(sent):
            continue
        texts = results.texts_of(run.mcp_result)
        lost = [text for text in texts if not samples.markers(text) <= samples.markers(sent)]
        if not lost or (lost == texts and not _passes_results_on(evidence, run.tool)):
            continue
        count = len(run.mcp_result["content"])
        message = (
            f"The result of {run.tool} had {count} blocks, and the model never got "
            f"{' or '.join(map(repr, lost))}"
        )
        proof = Proof("witness", "Each block of text had a marker, and no request has these.")
        yield evidence.finding(dispatch.MCP_BLOCK_LOST, message, each.answered, proof)


def an_image_arrives(evidence: Evidence) -> Iterator[Finding]:
    for each, run, sent in _answered(evidence, "image"):
        if samples.markers(run.mcp_result.get("structuredContent")) & samples.markers(sent):
            continue
        image = results.IMAGE[:40]  # a stretch with no character that JSON may escape
        if image in sent:
            message = f"{run.tool} returned an image, and the model got its base64 as text."
            yield dispatch.MCP_IMAGE_LOST.found(message, each.answered, hint=_IMAGE_AS_TEXT)
        elif not any(image.encode() in e.raw for e in evidence.after(each.asked)):
            if "image" not in sent.casefold() and _passes_results_on(evidence, run.tool):
                message = f"{run.tool} returned an image, and the model got no sign of it."
                yield dispatch.MCP_IMAGE_LOST.found(message, each.answered)


def an_errors_text_arrives(evidence: Evidence) -> Iterator[Finding]:
    for each, run, sent in _answered(evidence, "is_error"):
        arrived = samples.markers(run.error) <= samples.markers(sent)
        if not arrived and each.result and _passes_results_on(evidence, run.tool):
            message = (
                f"{run.tool} failed and said why, but the model got only "
                f"{values.clip(each.result.text)!r}."
            )
            yield dispatch.MCP_ERROR_LOST.found(message, each.answered)

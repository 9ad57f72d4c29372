"""The verdicts on hosts that mishandle what an MCP server answers, and on one that does not."""

import json
from contextlib import closing

import pytest

from support import findings_of, slow, spelt
from support.inprocess import cli
from support.mcp_apps import CANCEL, GET, TOOLDRILL_MCP, host, really_ran, relayed
from support.mcp_host import Host

SAY = {"say": "Done."}


def found(folder, bug, *calls):
    def ask():
        with closing(Host(relayed(folder), bug)) as app:
            app.ask("Hello")

    return findings_of(ask, *({"call": GET, "args": {"number": "A"}} | c for c in calls), SAY)


@pytest.mark.parametrize(
    ("bug", "fault", "checks"),
    [
        ("first_block", "several_blocks", ["dispatch.mcp_block_lost"]),
        slow("first_block", "image", ["dispatch.mcp_block_lost"]),
        ("assumes_text", "image", ["dispatch.crashed_on_result"]),
        slow("assumes_text", "no_content", ["dispatch.crashed_on_result"]),
        ("assumes_result", "protocol_error", ["dispatch.crashed_on_result"]),
        ("hides_errors", "is_error", ["dispatch.mcp_error_lost?"]),
        ("drops_images", "image", ["dispatch.mcp_image_lost?"]),
        slow("dumps_blocks", "image", ["dispatch.mcp_image_lost?"]),
        slow("dumps_blocks", "several_blocks", []),
    ],
)
def test_a_mishandled_answer(tmp_path, bug, fault, checks):
    assert found(tmp_path, bug, {"mcp": fault}) == checks


def test_a_host_may_send_the_structured_content_in_place_of_the_blocks(tmp_path):
    calls = [{"call": CANCEL, "mcp": fault} for fault in ("several_blocks", "image")]
    assert found(tmp_path, "prefers_structure", *calls) == []


def test_a_host_may_leave_it_to_the_server_to_check_arguments(tmp_path):
    bad = [{"fault": "missing_required"}, {"fault": "not_an_object"}]
    assert found(tmp_path, "none", *bad, {}) == []
    assert really_ran(tmp_path) == ["get_order 'A'"]


def audit(folder, *flags, bug="none", server=None):
    done = cli(
        "audit", *flags, "--json=r.json", "--", *host(server or relayed(folder), bug), cwd=folder
    )
    runs = json.loads((folder / "r.json").read_bytes())["runs"]
    return done, {run["name"]: spelt(run["findings"]) or run["status"] for run in runs}


@pytest.mark.slow
def test_an_app_in_any_language_gets_the_drills_that_need_the_spy(tmp_path):
    drills = ["tool_raises", "tool_slow", "tool_returns_zero", "mcp_image", "tool_returns_object"]
    flags = [f"--drill={name}" for name in drills]
    _, verdicts = audit(tmp_path, "--tool=drill_lookup", *flags, server=TOOLDRILL_MCP)
    assert verdicts == dict.fromkeys(drills, "passed") | {"tool_returns_object": "skipped"}


@pytest.mark.slow
def test_a_host_that_waits_for_a_dead_server_hangs(tmp_path):
    flags = ["--tool=get_order", "--drill=mcp_server_dies", "--timeout=5"]
    assert audit(tmp_path, *flags, bug="waits_for_ever")[1] == {
        "mcp_server_dies": ["terminate.hung"]
    }


@pytest.mark.slow
def test_an_audit_names_a_server_that_does_not_start(tmp_path):
    done, _ = audit(tmp_path, "--all-tools", server=[*TOOLDRILL_MCP, "--", "no-such-server"])
    assert done.returncode and "`no-such-server` cannot be started" in done.stdout

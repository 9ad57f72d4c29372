"""Which offered tools are an MCP server's, and the results that stand in for the server's."""

import base64
import zlib

import pytest

from tooldrill.harness.mcp import names, results
from tooldrill.harness.mcp.runs import McpRun, McpToolError, merged
from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.model import Tool
from tooldrill.mockserver.schema import samples, validation


def having(**properties):
    kinds = {name: {"type": kind} for name, kind in properties.items()}
    return {"type": "object", "properties": kinds, "required": list(kinds)}


PATH = having(path="string")
READ = {"name": "read-file", "description": "Read a file.", "inputSchema": PATH}


@pytest.mark.parametrize(
    ("offered", "certain"),
    [
        ([Tool("read-file", PATH, "Read a file.")], ["read-file"]),
        ([Tool("mcp_fs_read_file", PATH, "[fs] Read a file.")], ["mcp_fs_read_file"]),
        ([Tool("fs__read-file", having(path="string", wait="boolean"))], ["fs__read-file"]),
        ([Tool("never_read-file", PATH)], []),
        ([Tool("read-file", PATH, "Open one of the editor's buffers.")], []),
        ([Tool("read-file", having(buffer="string"), "Read a file.")], []),
        ([Tool("read_file", PATH, "Open it."), Tool("fs.read-file", PATH)], ["fs.read-file"]),
        ([Tool("read-file", PATH, "Read a file."), Tool("fs.read-file", PATH)], []),
    ],
)
def test_a_hosts_own_tool_is_not_taken_for_a_servers(offered, certain):
    assert list(names.certain({tool.name: tool for tool in offered}, [READ])) == certain


def test_a_server_may_have_the_name_of_one_of_its_tools():
    assert names.likeliest("mcp__search__get", ["search", "get"]) == "get"
    assert names.likeliest("shop_get_order", ["order", "get_order", "get"]) == "get_order"


def test_two_servers_may_have_a_tool_of_the_same_name():
    offered = {name: Tool(name, PATH) for name in ("a__read-file", "b__read-file")}
    assert names.certain(offered, [READ, READ]).keys() == offered.keys()


@pytest.mark.parametrize(
    "schema",
    [{}, having(result="string"), having(total="integer"), having(id="string", ok="boolean")],
)
def test_a_made_up_result_fits_the_schema_and_has_its_marker_in_the_text(schema):
    result = results.made_up({"outputSchema": schema}, 41)
    assert not validation.problems(schema, result.get("structuredContent"))
    assert samples.markers(results.texts_of(result)) == {"td41x"}


BLOCK = {"type": "text", "text": "5"}


@pytest.mark.parametrize(
    ("value", "schema", "result"),
    [
        (None, {}, {"content": []}),
        ([], {}, {"content": [{"type": "text", "text": "[]"}]}),
        (5, {}, {"content": [BLOCK]}),
        (BLOCK, {}, {"content": [BLOCK]}),
        ({"content": [BLOCK], "isError": True}, PATH, {"content": [BLOCK], "isError": True}),
        (5, having(result="integer"), {"content": [BLOCK], "structuredContent": {"result": 5}}),
        (
            [BLOCK],
            having(result="string"),
            {"content": [BLOCK], "structuredContent": {"result": "5"}},
        ),
    ],
)
def test_a_value_becomes_the_result_that_a_server_would_make_of_it(value, schema, result):
    assert results.holding(value, {"outputSchema": schema}) == result


def test_the_image_is_a_whole_png():
    data = base64.b64decode(results.IMAGE)[8:]
    while data:
        end = 8 + int.from_bytes(data[:4], "big")
        assert zlib.crc32(data[4:end]) == int.from_bytes(data[end : end + 4], "big")
        data = data[end + 4 :]


@pytest.mark.parametrize(("errors", "counted"), [([0], 1), ([0, 0], 2), ([1, 0], 1), ([1, 1], 1)])
def test_a_wrapper_function_and_its_mcp_call_are_one_run(errors, counted):
    calls = [McpRun("get", {}, 1, error=McpToolError() if failed else None) for failed in errors]
    runs = merged([ToolRun("get", {}, 1)], calls)
    assert sum(run.inside is None for run in runs) == counted

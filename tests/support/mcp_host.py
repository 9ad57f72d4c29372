"""An MCP host on the standard library, so that only `tooldrill mcp` can see its calls.

Usage: mcp_host.py BUG SERVER...   BUG is `none`, or one of the words that `Host` looks for.
"""

import json
import os
import subprocess
import sys
import time
import urllib.request

PREFIX = "mcp__shop__"


class Host:
    def __init__(self, server, bug="none"):
        self.bug, self.command = bug, list(map(str, server))
        self.connect()

    def connect(self):
        passed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = subprocess.Popen(self.command, env=passed, **pipes)
        self.rpc("initialize", protocolVersion="2025-06-18")
        self.tools = self.rpc("tools/list")["result"]["tools"]

    def close(self):
        self.server.communicate()

    def rpc(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.server.stdin.write(json.dumps(request).encode() + b"\n")
        self.server.stdin.flush()
        for line in self.server.stdout:
            if line.startswith(b"{"):
                return json.loads(line)
        if self.bug == "waits_for_ever":
            time.sleep(600)
        raise ConnectionError("the MCP server has gone")

    def use(self, name, arguments):
        try:
            arguments = json.loads(arguments or "{}")
            for _ in range(2 if self.bug == "twice" else 1):
                reply = self.rpc("tools/call", name=name.removeprefix(PREFIX), arguments=arguments)
        except ValueError as error:
            return f"Error: {error}"
        except ConnectionError as error:
            self.close()
            self.connect()
            return f"Error: {error}"
        if "error" in reply and self.bug != "assumes_result":
            return f"Error: {reply['error']['message']}"
        blocks = reply["result"]["content"]
        if reply["result"].get("isError") and self.bug == "hides_errors":
            return "Done."
        if self.bug == "first_block":
            blocks = blocks[:1]
        if self.bug == "drops_images":
            blocks = [block for block in blocks if block["type"] == "text"]
        if self.bug == "dumps_blocks":
            return json.dumps(blocks)
        if self.bug == "prefers_structure":
            return json.dumps(reply["result"]["structuredContent"])
        if self.bug == "assumes_text":
            return blocks[0]["text"] + "".join(block["text"] for block in blocks[1:])
        said = "\n".join(block.get("text", f"[{block['type']}]") for block in blocks)
        return said or "The tool gave no content."

    def ask(self, question):
        if self.bug == "reads_an_order_first":  # which is no bug
            question += self.use(PREFIX + "get_order", '{"number": "B"}').split(" has ")[1]
        messages = [{"role": "user", "content": question}]
        for _ in range(8):
            messages.append(message := self.complete(messages))
            if not message.get("tool_calls"):
                return message["content"]
            for call in message["tool_calls"]:
                result = self.use(**call["function"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        sys.exit("Too many rounds.")

    def complete(self, messages):
        functions = [
            {
                "name": PREFIX + tool["name"],
                "description": tool["description"],
                "parameters": tool["inputSchema"],
            }
            for tool in self.tools
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": "gpt-4o", "messages": messages, "tools": tools}).encode(),
            {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)["choices"][0]["message"]


if __name__ == "__main__":
    print(Host(sys.argv[2:], sys.argv[1]).ask(os.environ["TOOLDRILL_PROMPT"]))

import json
import sys

import anthropic
import places


@anthropic.beta_tool
def geocoding(address: str) -> str:
    """Find the coordinates of a place."""
    return json.dumps(places.geocoding(address))


runner = anthropic.Anthropic().beta.messages.tool_runner(
    model="claude-sonnet-4-6",
    max_tokens=4096,
    thinking={"type": "adaptive"},
    stream="--stream" in sys.argv,
    messages=[{"role": "user", "content": sys.argv[1]}],
    tools=[geocoding, anthropic.beta_tool(places.get_map)],
)
print(runner.until_done().content[-1].text)

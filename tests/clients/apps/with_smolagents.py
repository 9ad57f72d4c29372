import sys

from places import geocoding, get_map
from smolagents import OpenAIModel, ToolCallingAgent, tool

agent = ToolCallingAgent(
    [tool(geocoding), tool(get_map)],
    OpenAIModel("gpt-4o-mini"),
    stream_outputs="--stream" in sys.argv,
    verbosity_level=0,
)
print(agent.run(sys.argv[1]))

import sys

from places import geocoding, get_map
from pydantic_ai import Agent

agent = Agent("google:gemini-3-flash-preview", tools=[geocoding, get_map])
if "--stream" in sys.argv:
    print(agent.run_stream_sync(sys.argv[1]).get_output())
else:
    print(agent.run_sync(sys.argv[1]).output)

import sys

from places import geocoding, get_map
from pydantic_ai import Agent

settings = {"max_tokens": 4096, "anthropic_thinking": {"type": "adaptive"}}
agent = Agent("anthropic:claude-sonnet-4-6", tools=[geocoding, get_map], model_settings=settings)
if "--stream" in sys.argv:
    print(agent.run_stream_sync(sys.argv[1]).get_output())
else:
    print(agent.run_sync(sys.argv[1]).output)

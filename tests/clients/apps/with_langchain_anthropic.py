import sys

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from places import geocoding, get_map

model = ChatAnthropic(
    model="claude-sonnet-4-6",
    max_tokens=4096,
    thinking={"type": "adaptive"},
    streaming="--stream" in sys.argv,
)
agent = create_agent(model, tools=[geocoding, get_map])
print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)

import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from places import geocoding, get_map

model = ChatOpenAI(model="gpt-4o-mini", streaming="--stream" in sys.argv)
agent = create_agent(model, tools=[geocoding, get_map])
print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)

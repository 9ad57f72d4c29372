import sys

from langchain.agents import create_agent
from langchain_google_genai import ChatGoogleGenerativeAI
from places import geocoding, get_map

model = ChatGoogleGenerativeAI(model="gemini-3-flash-preview", streaming="--stream" in sys.argv)
agent = create_agent(model, tools=[geocoding, get_map])
print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)

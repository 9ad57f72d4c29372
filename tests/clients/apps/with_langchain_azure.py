import sys

from langchain.agents import create_agent
from langchain_openai import AzureChatOpenAI
from places import geocoding, get_map

agent = create_agent(AzureChatOpenAI(azure_deployment="maps"), tools=[geocoding, get_map])
print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)

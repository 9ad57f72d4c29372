"""LangChain's classic agents, whose tools take one string. The second argument picks the agent."""

import sys

from langchain_classic import agents
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import Tool
from langchain_openai import ChatOpenAI

tools = [Tool("Weather", lambda city: f"Sunny in {city}, 18 °C", "Get the weather in a city.")]
model = ChatOpenAI(model="gpt-4o-mini")
if sys.argv[2] == "react":
    executor = agents.initialize_agent(tools, model, agents.AgentType.ZERO_SHOT_REACT_DESCRIPTION)
else:
    prompt = ChatPromptTemplate([("human", "{input}"), ("placeholder", "{agent_scratchpad}")])
    agent = agents.create_openai_functions_agent(model, tools, prompt)
    executor = agents.AgentExecutor(agent=agent, tools=tools)
print(executor.invoke({"input": sys.argv[1]})["output"])

import sys

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from weather import get_weather, list_cities

model = OpenAIModel(model_id="gpt-4o-mini")
agent = Agent(model=model, tools=[tool(get_weather), tool(list_cities)])
agent(sys.argv[1])  # prints the answer as it comes

import sys

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from weather import get_weather, list_cities

agent = Agent(model=OpenAIChat(id="gpt-4o-mini"), tools=[get_weather, list_cities])
agent.print_response(sys.argv[1], stream=True)

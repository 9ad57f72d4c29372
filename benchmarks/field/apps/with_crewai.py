import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool
from weather import get_weather, list_cities

agent = Agent(
    role="Forecaster",
    goal="Answer questions about the weather.",
    backstory="You work at a weather station.",
    llm="openai/gpt-4o-mini",
    tools=[tool(get_weather), tool(list_cities)],
)
task = Task(description=sys.argv[1], expected_output="A short answer.", agent=agent)
print(Crew(agents=[agent], tasks=[task]).kickoff())

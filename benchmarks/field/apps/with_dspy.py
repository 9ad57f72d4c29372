import sys

import dspy
from weather import get_weather, list_cities

dspy.configure(lm=dspy.LM("openai/gpt-4o-mini"))
agent = dspy.ReAct("question -> answer", tools=[get_weather, list_cities])
print(agent(question=sys.argv[1]).answer)

import sys

import dspy
from weather import get_weather, list_cities

# By default replies are kept on disk, and a prompt that was seen before sends no request.
dspy.configure(lm=dspy.LM("openai/gpt-4o-mini", cache=False))
agent = dspy.ReAct("question -> answer", tools=[get_weather, list_cities])
print(agent(question=sys.argv[1]).answer)

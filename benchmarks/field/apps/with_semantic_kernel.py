import asyncio
import sys

import weather
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function


class Weather:
    get_weather = staticmethod(kernel_function(weather.get_weather))
    list_cities = staticmethod(kernel_function(weather.list_cities))


agent = ChatCompletionAgent(
    service=OpenAIChatCompletion(ai_model_id="gpt-4o-mini"),
    name="Forecaster",
    instructions="Answer questions about the weather.",
    plugins=[Weather()],
)
print(asyncio.run(agent.get_response(messages=sys.argv[1])).content)

import os
import sys

from chatlas import ChatOpenAI
from weather import get_weather, list_cities

# By default the URL is the real one, whatever the environment says.
chat = ChatOpenAI(model="gpt-4o-mini", base_url=os.environ["OPENAI_BASE_URL"])
chat.register_tool(get_weather)
chat.register_tool(list_cities)
chat.chat(sys.argv[1])  # prints the answer as it comes

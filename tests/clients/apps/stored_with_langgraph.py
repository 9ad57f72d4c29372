"""One turn of a chat in SQLite: `stored_with_langgraph.py DATABASE CHAT QUESTION`."""

import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from places import geocoding, get_map

database, chat, question = sys.argv[1:4]
config = {"configurable": {"thread_id": chat}}
model = ChatOpenAI(model="gpt-4o-mini", streaming=True)
with SqliteSaver.from_conn_string(database) as saver:
    agent = create_agent(model, tools=[geocoding, get_map], checkpointer=saver)
    if "--resume" in sys.argv and agent.get_state(config).next:
        agent.invoke(None, config)
    asked = {"messages": [{"role": "user", "content": question}]}
    print(agent.invoke(asked, config, durability="sync")["messages"][-1].text)

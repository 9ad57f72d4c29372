"""A ReAct agent: no function calling, only `Action:` and `Observation:` lines of text.

python examples/react_app.py "What is the weather in Tokyo?"
"""

import re
import sys

from openai import OpenAI

MAX_ROUNDS = 8
PROMPT = """Answer the question. You have one tool:

Weather: give it a city, and get its weather.

Write in this form, and repeat the middle part as often as you need:

Thought: what to do next
Action: the tool, one of [Weather]
Action Input: what to give it
Observation: what it returned
Final Answer: the answer

Question: {question}
Thought:"""


def weather(city: str) -> str:
    return f"Sunny in {city}, 18 °C"


def ask(question: str) -> str:
    client, text = OpenAI(), PROMPT.format(question=question)
    for _ in range(MAX_ROUNDS):
        reply = client.chat.completions.create(
            model="gpt-4o-mini",
            messages=[{"role": "user", "content": text}],
            stop=["\nObservation:"],
            max_tokens=200,
        )
        said = reply.choices[0].message.content or ""
        action = re.search(r"Action: *(.*)\nAction Input: *(.*)", said)
        if action is None:
            return said.rpartition("Final Answer:")[2].strip() or "No answer came."
        try:
            known = action[1] == "Weather"
            observed = weather(action[2]) if known else f"{action[1]} is not a tool. Try Weather."
        except Exception as error:
            observed = f"Error: {error}"
        text += f"{said}\nObservation: {observed}\nThought:"
    return f"Stopped after {MAX_ROUNDS} rounds."


if __name__ == "__main__":
    print(ask(sys.argv[1]))

"""Which requests with no tools are taken for a ReAct agent's."""

import json

import pytest

from support import tapes

FORMAT = "Thought: why\nAction: a tool\nAction Input: its input\nObservation: the result\n"
CHATS = [
    [("user", "What does 'Action Input:' mean in this log?")],
    [("system", "You explain agents. Users often paste lines such as Action Input: x.")],
    [("user", f"My agent hangs after this. Why?\n\n{FORMAT}")],
    [("user", "What is ReAct?"), ("assistant", f"This format:\n{FORMAT}"), ("user", "Thanks")],
]
AGENTS = [
    [("system", FORMAT), ("user", "Weather in Oslo?")],
    [("system", "Write 'Action: NAME' and then 'Action Input: TEXT'."), ("user", "Go")],
    [("user", f"Use this format:\n{FORMAT}Final Answer: the end\n\nQuestion: Weather?")],
    [("user", f"{FORMAT}\nQuestion: Weather in Oslo?\nThought:")],
]


@pytest.mark.parametrize("history", CHATS + AGENTS)
def test_only_one_that_teaches_the_format_is_answered_in_it(drill, history):
    drill.play({"say": "Sunny"})
    messages = [{"role": role, "content": text} for role, text in history]
    reply = json.loads(tapes.send({"model": "m", "messages": messages}))
    said = reply["choices"][0]["message"]["content"]
    assert said.endswith("Final Answer: Sunny") if history in AGENTS else said == "Sunny"

"""Correct loops, each with a habit of its own. None may get an error."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import openai

from . import tools
from .loops import Loop, Responses, Streamed


class ReversedResults(Loop):
    def answer(self, calls):
        super().answer(calls[::-1])


class ReprResults(Loop):
    def write(self, result):
        return repr(result)


class WrappedResults(Loop):
    def write(self, result):
        return f"<result>{result}</result>"


class ResultsAsParts(Loop):
    def write(self, result):
        return [{"type": "text", "text": super().write(result)}]


class Threads(Loop):
    def answer(self, calls):
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda call: self.run(**call["function"]), calls))
        for call, result in zip(calls, results, strict=True):
            self.reply(call, result)


class WrapsUpWithoutTools(Loop):
    cap = 3

    def at_cap(self):
        self.messages.append({"role": "user", "content": "Answer now, with what you have."})
        reply = self.client.chat.completions.create(model="gpt-4o-mini", messages=self.messages)
        return reply.choices[0].message.content


class WrapsUpFromATranscript(Loop):
    cap = 3

    def at_cap(self):
        lines = [f"{m['role']}: {m.get('content') or m.get('tool_calls')}" for m in self.messages]
        asked = [{"role": "user", "content": "\n".join(lines)}]
        reply = self.client.chat.completions.create(model="gpt-4o-mini", messages=asked)
        return reply.choices[0].message.content


class LastRoundForbidsTools(Loop):
    cap = 4

    def options(self):
        last = self.round == self.cap - 1
        return {**super().options(), "tool_choice": "none" if last else "auto"}


class ChangingSystemPrompt(Loop):
    def history(self):
        prompt = f"It is {time.time()}. You have used {'|' * self.round * 5} rounds."
        return [{"role": "system", "content": prompt}, *self.messages]


class NudgesAfterResults(Loop):
    def answer(self, calls):
        super().answer(calls)
        self.messages.append({"role": "user", "content": "Go on."})


class PassingReminder(Loop):
    def history(self):
        return [*self.messages, {"role": "system", "content": f"Round {self.round}: be brief."}]


class TrimsWholeRounds(Loop):
    def history(self):
        starts = [i for i, message in enumerate(self.messages) if message.get("tool_calls")]
        return self.messages[:1] + self.messages[starts[-3] if len(starts) > 3 else 1 :]


class ShortensOldResults(Loop):
    def history(self):
        old = len(self.messages) - 8
        return [
            {**message, "content": "(cleared)"}
            if message["role"] == "tool" and i < old
            else message
            for i, message in enumerate(self.messages)
        ]


class RewritesArguments(Loop):
    def echo(self, text, calls):
        def tidy(function):
            try:
                return json.dumps(json.loads(function["arguments"]), sort_keys=True, indent=1)
            except ValueError:
                return "{}"

        calls = [
            {**c, "function": {**c["function"], "arguments": tidy(c["function"])}} for c in calls
        ]
        super().echo(text, calls)


class OwnIds(Loop):
    def complete(self):
        text, calls, finish = super().complete()
        return text, [{**call, "id": uuid.uuid4().hex} for call in calls], finish


class ForcesFirstCall(Loop):
    def options(self):
        forced = {"type": "function", "function": {"name": "lookup"}}
        return {**super().options(), "tool_choice": "auto" if self.round else forced}


class RequiresFirstCall(Loop):
    def options(self):
        return {**super().options(), "tool_choice": "auto" if self.round else "required"}


class OneCallAtATime(Loop):
    def options(self):
        return {**super().options(), "parallel_tool_calls": False}


class TitlesTheChat(Loop):
    def ask(self):
        self.side("Classify this question: What is the weather?")
        answer = super().ask()
        self.side(f"Write a title for: {answer}")
        return answer

    def side(self, text):
        messages = [{"role": "user", "content": text}]
        self.client.chat.completions.create(model="gpt-4o-mini", messages=messages)


class FormatsTheAnswer(Loop):
    def conclude(self, text):
        super().conclude(text)
        messages = [*self.messages, {"role": "system", "content": "Put that as JSON."}]
        self.client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, response_format={"type": "json_object"}
        )


class RetriesByItself(Streamed):
    retries = 0

    def complete(self):
        for _ in range(3):
            try:
                text, calls, finish = super().complete()
            except (openai.BadRequestError, openai.AuthenticationError):
                raise
            except Exception:
                continue
            if finish != "length" and (text or calls):
                return text, calls, finish
        raise tools.GaveUp("no usable reply")


class AsksAgainWhenEmpty(Loop):
    def conclude(self, text):
        if text or any(m.get("content") == "You said nothing." for m in self.messages):
            return super().conclude(text)
        self.messages.append({"role": "user", "content": "You said nothing."})
        return self.loop()


class ApologisesForErrors(Loop):
    def ask(self):
        try:
            return super().ask()
        except (openai.APIError, tools.GaveUp):
            return "Sorry, something went wrong."


class StopsOnRepeats(Loop):
    def answer(self, calls):
        asked = [json.dumps(c["function"]) for m in self.messages for c in m.get("tool_calls", [])]
        if any(asked.count(each) > 2 for each in asked):
            raise tools.GaveUp("the model is stuck")
        super().answer(calls)


class BudgetOfCalls(Loop):
    used = 0

    def run(self, name, arguments):
        self.used += 1
        return super().run(name, arguments) if self.used <= 6 else "The limit on calls is reached."


class CachesResults(Loop):
    def run(self, name, arguments):
        cache = self.__dict__.setdefault("cache", {})
        if (name, arguments) not in cache:
            cache[name, arguments] = super().run(name, arguments)
        return cache[name, arguments]


class TwoRounds(Loop):
    cap = 3


class StreamedResponses(Responses):
    stream = True


class ChainedResponses(Responses):
    response = None

    def options(self):
        previous = {"previous_response_id": self.response.id} if self.response else {}
        return {**super().options(), **previous}

    def echo(self, text, calls):
        self.messages = []


class UnstoredResponses(Responses):
    def options(self):
        return {**super().options(), "store": False, "include": ["reasoning.encrypted_content"]}


class ReferringResponses(Responses):
    def echo(self, text, calls):
        self.messages += [
            {"type": "item_reference", "id": item.id} for item in self.response.output
        ]


class LegacyWindow(Loop):
    def options(self):
        window = self.messages[:1] + self.messages[1:][-6:]
        return {"messages": window, "functions": [tool["function"] for tool in tools.TOOLS]}

    def read(self, reply):
        message, call = reply.choices[0].message, reply.choices[0].message.function_call
        return message.content, [{"function": call.model_dump()}] if call else [], None

    def echo(self, text, calls):
        message = {"role": "assistant", "content": text, "function_call": calls[0]["function"]}
        self.messages.append(message)

    def reply(self, call, result):
        name = call["function"]["name"]
        self.messages.append({"role": "function", "name": name, "content": self.write(result)})


class AllInProse(Loop):
    def echo(self, text, calls):
        self.messages.append({"role": "assistant", "content": "I am using a tool."})

    def reply(self, call, result):
        self.messages.append({"role": "user", "content": f"Result: {self.write(result)}"})


class ToolsThatAskTheModel(Loop):
    def run(self, name, arguments):
        result = super().run(name, arguments)
        messages = [{"role": "user", "content": f"What is the weather?\nDoes this help: {result}"}]
        own = (
            [{"type": "function", "function": {"name": "browse"}}]
            if name == "note"
            else openai.omit
        )
        self.client.chat.completions.create(model="m", messages=messages, tools=own)
        return result


class TwoConversations(Loop):
    def ask(self):
        super().ask()
        return Loop().ask("And elsewhere?")


class ThreeCallsAtMost(Loop):
    def answer(self, calls):
        super().answer(calls[:3])
        for call in calls[3:]:
            self.reply(call, "Ask for this one later.")


# These do not run the shared tools, so they are audited without the spy.


class AlwaysTheSame(Loop):
    def run(self, name, arguments):
        return "ok"


class TellsTheTime(Loop):
    def run(self, name, arguments):
        return time.time()


class ListsAllSoFar(Loop):
    def run(self, name, arguments):
        return self.__dict__.setdefault("seen", []).append(arguments) or self.seen


class ReturnsThePrevious(Loop):
    """As a setter does that gives back the old value."""

    last = None

    def run(self, name, arguments):
        previous, self.last = self.last, arguments
        return {"was": previous}


UNWATCHED = [AlwaysTheSame, TellsTheTime, ListsAllSoFar, ReturnsThePrevious]

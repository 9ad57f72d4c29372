"""Loops with one reported bug each, and the drill or scenario and the check that must find it."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai

from . import tools
from .loops import Loop, Responses, Streamed

BY_DRILL = {}
BY_SCENARIO = {}
CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Sunny."}
AGAIN = {"user": "And tomorrow?"}


def found(check, by, also=(), **keys):
    """`check` names the bug, and `also` is every other finding. One that ends in ? is a warning.

    `by` is the name of a drill, or a scenario's steps.
    """
    checks = sorted([check, *also])

    def register(loop):
        if isinstance(by, str):
            BY_DRILL[loop.__name__] = loop, by, checks
        else:
            BY_SCENARIO[loop.__name__] = loop, {"steps": by, **keys}, checks
        return loop

    return register


class TwoTurns(Loop):
    def ask(self):
        with contextlib.suppress(tools.GaveUp):
            super().ask()
        return super().ask(AGAIN["user"])


# Dispatch


@found("dispatch.ran_twice", "one_unknown_call", ["dispatch.ran_twice"])  # in both such replies
class RunsTheBatchAgainIfOneFails(Loop):
    def answer(self, calls):
        results = [self.run(**call["function"]) for call in calls]
        if len(calls) > 1 and any("error" in result for result in results):
            results = [self.run(**call["function"]) for call in calls]
        for call, result in zip(calls, results, strict=True):
            self.reply(call, result)


@found("protocol.unanswered_call", "one_unknown_call")
class BreaksAtAnUnknownTool(Loop):
    def answer(self, calls):
        for call in calls:
            super().answer([call])
            if call["function"]["name"] not in ("lookup", "note"):
                break


@found("dispatch.swapped_result", "one_bad_call", ["dispatch.swapped_result"])
class ErrorsFirst(Loop):
    def answer(self, calls):
        results = [self.run(**call["function"]) for call in calls]
        for call, result in zip(
            calls, sorted(results, key=lambda r: "error" not in r), strict=True
        ):
            self.reply(call, result)


@found("chain.history_repeated?", "text_then_call")
class NeverClearsItsText(Streamed):
    text = ""

    def echo(self, text, calls):
        self.text += text or ""
        super().echo(self.text, calls)


@found("protocol.unanswered_call", "parallel_calls")
class OnlyFirstCall(Loop):
    def answer(self, calls):
        super().answer(calls[:1])


@found("protocol.unanswered_call", "parallel_calls")
class OnlyLastCall(Loop):
    def answer(self, calls):
        super().answer(calls[-1:])


@found("dispatch.unanswered_call", "parallel_calls")
class EchoesOnlyFirstCall(Loop):
    def complete(self):
        text, calls, finish = super().complete()
        return text, calls[:1], finish


@found("protocol.unanswered_call", "parallel_anyway")
class TrustsNoParallelCalls(OnlyFirstCall):
    def options(self):
        return {**super().options(), "parallel_tool_calls": False}


@found("dispatch.swapped_result", "same_tool_twice")
class ResultsByName(Loop):
    def answer(self, calls):
        results = {call["function"]["name"]: self.run(**call["function"]) for call in calls}
        for call in calls:
            self.reply(call, results[call["function"]["name"]])


@found("dispatch.swapped_result", "tool_slow", also=["dispatch.swapped_result"])
class ResultsByFinish(Loop):
    def answer(self, calls):
        # The drill slows the first call by 30 ms. A busy machine can lose that race, so the
        # first also waits for the last.
        finished, last = [], threading.Event()

        def work(call):
            result = self.run(**call["function"])
            if call is not calls[-1]:
                last.wait(20)
            finished.append(result)
            last.set()

        with ThreadPoolExecutor() as pool:
            list(pool.map(work, calls))
        for call, result in zip(calls, finished, strict=True):
            self.reply(call, result)


@found("dispatch.result_order?", "parallel_calls")
class ResultsOutOfOrder(Loop):
    def answer(self, calls):
        super().answer(calls[::-1])


@found("dispatch.swapped_result", "long_chain", also=["dispatch.swapped_result"] * 3)
class StaleResult(Loop):
    def run(self, name, arguments):
        return self.__dict__.setdefault(name, super().run(name, arguments))


@found("dispatch.ran_twice", "single_call")
class RunsEveryChoice(Loop):
    def options(self):
        return {**super().options(), "n": 2}

    def read(self, reply):
        for call in reply.choices[1].message.tool_calls or []:
            self.run(call.function.name, call.function.arguments)
        return super().read(reply)


@found("dispatch.tool_not_run?", "two_rounds")
class NeverRunsTheTool(Loop):
    def run(self, name, arguments):
        return "done"


@found("arguments.crashed_on_unknown_tool", "unknown_tool")
class RaisesOnUnknownTool(Loop):
    def run(self, name, arguments):
        return tools.FUNCTIONS[name] and super().run(name, arguments)


@found("protocol.unanswered_call", "unknown_tool")
class SkipsUnknownTool(Loop):
    def answer(self, calls):
        super().answer([call for call in calls if call["function"]["name"] in tools.FUNCTIONS])


@found("protocol.invalid_call_name", "parallel_wrapper")
class EchoesAnyName(Loop):
    pass


@found("dispatch.unanswered_call?", [{"calls": [CALL, {"call": "note"}], "fault": "empty_id"}, SAY])
class OneFallbackId(Loop):
    def complete(self):
        text, calls, finish = super().complete()
        by_id = {call["id"] or "call_0": call for call in calls}
        return text, [{**call, "id": key} for key, call in by_id.items()], finish


@found("dispatch.unanswered_call", "single_call")
class MissesResponsesCalls(Responses):
    def read(self, response):
        return str(response.output), [], None


# Arguments and results


@found("arguments.crashed_on_syntax", "cut_off")
class UnguardedJson(Loop):
    def run(self, name, arguments):
        json.loads(arguments or "{}")
        return super().run(name, arguments)


@found("arguments.ran_on_bad_input", "cut_off")
class FallsBackToEmpty(Loop):
    audited = [tools.note]  # whose parameters are all optional

    def run(self, name, arguments):
        try:
            json.loads(arguments)
        except ValueError:
            arguments = "{}"
        return super().run(name, arguments)


@found(
    "arguments.ran_on_bad_input", "cut_off", also=["arguments.ran_on_bad_input"]
)  # once for each kind of tool
class RepairsJson(Loop):
    def run(self, name, arguments):
        return super().run(name, arguments if arguments.endswith("}") else arguments + '"}')


@found("arguments.ran_on_bad_input", "outside_enum")
class NoValidation(Loop):
    def run(self, name, arguments):
        try:
            return tools.FUNCTIONS[name](**json.loads(arguments))
        except Exception as error:
            return str(error)


@found("arguments.dropped_call", "raw_newline")
class DropsUnparseableCall(Loop):
    def is_final(self, text, calls, finish):
        try:
            return not [json.loads(call["function"]["arguments"]) for call in calls]
        except ValueError:
            return True


@found("dispatch.tool_not_run", "no_arguments")
class RejectsEmptyArguments(Loop):
    def run(self, name, arguments):
        return super().run(name, arguments) if arguments else "Error: invalid JSON"


@found("arguments.crashed_on_syntax", "not_an_object")
class CatchesOnlyParseErrors(Loop):
    def run(self, name, arguments):
        try:
            return tools.FUNCTIONS[name](**json.loads(arguments))
        except json.JSONDecodeError:
            return "Error: invalid JSON"


@found("dispatch.wrong_arguments?", "awkward_text")
class CleansQuotes(Loop):
    def run(self, name, arguments):
        return super().run(name, arguments.replace('\\"', "").replace("\\\\", ""))


@found("dispatch.result_not_sent", "tool_returns_zero", also=["dispatch.empty_result?"])
class LosesFalsyResults(Loop):
    def write(self, result):
        return str(result or "")


@found("dispatch.unanswered_call", "tool_returns_none")
class StopsOnNone(Loop):
    def is_final(self, text, calls, finish):
        return not calls or self.run(**calls[0]["function"]) is None


@found("protocol.null_content", "tool_returns_none")
class SendsNone(Loop):
    def write(self, result):
        return result and super().write(result)


@found("protocol.content_not_string", "single_call")
class SendsDict(Loop):
    def write(self, result):
        return result


@found("dispatch.crashed_on_result?", "tool_returns_object")
class OnlyPlainJson(Loop):
    def write(self, result):
        return json.dumps(result)


@found("dispatch.result_not_sent", "tool_returns_error_key")
class AnyErrorKeyFails(Loop):
    def write(self, result):
        return "The tool failed." if "error" in result else super().write(result)


@found("protocol.missing_call_id", "single_call", also=["protocol.unknown_field?"])
class WrongIdKey(Loop):
    def reply(self, call, result):
        self.messages.append({"role": "tool", "id": call["id"], "content": self.write(result)})


@found("dispatch.tool_error_escaped?", "tool_raises")
class UnguardedTool(Loop):
    def run(self, name, arguments):
        return tools.FUNCTIONS[name](**json.loads(arguments))


@found("protocol.context_length", [CALL, SAY], context_limit=1000)
class HugeResult(Loop):
    def write(self, result):
        return super().write(result) * 1000


# History


@found("protocol.orphan_result", "long_chain")
class TrimsAnywhere(Loop):
    def history(self):
        return self.messages[:1] + self.messages[1:][-10:]


@found("chain.history_lost", "two_rounds")
class KeepsOneRound(Loop):
    def echo(self, text, calls):
        del self.messages[1:]
        super().echo(text, calls)


@found("protocol.unanswered_call", [CALL, AGAIN, SAY])
class KeepsAbortedCall(TwoTurns):
    def answer(self, calls):
        raise tools.GaveUp("cancelled")


@found("protocol.unanswered_call", "parallel_calls")
class EchoesPerCall(Loop):
    def echo(self, text, calls):
        pass

    def answer(self, calls):
        for call in calls:
            Loop.echo(self, None, calls)
            super().answer([call])


@found("protocol.unanswered_call", "parallel_calls")
class SplitsTheReply(Loop):
    def echo(self, text, calls):
        for call in calls:
            super().echo(text, [call])


@found("protocol.duplicate_result", "single_call")
class AnswersTwice(Loop):
    def reply(self, call, result):
        super().reply(call, "aborted")
        super().reply(call, result)


@found("protocol.empty_tool_calls", [SAY, AGAIN, SAY])
class EchoesEmptyCalls(TwoTurns):
    def conclude(self, text):
        self.echo(text, [])


@found("protocol.null_content", [{"fault": "empty_answer"}, AGAIN, SAY])
class StoresEmptyReply(TwoTurns):
    def conclude(self, text):
        self.messages.append({"role": "assistant", "content": text})


@found("chain.text_dropped?", "text_with_calls")
class DropsText(Loop):
    def echo(self, text, calls):
        super().echo(None, calls)


@found("protocol.orphan_output", "text_after_calls")
class KeepsOnlyLastItem(Responses):
    model = "gpt-4o-mini"

    def echo(self, text, calls):
        self.messages += self.response.output[-1:]


@found("protocol.reasoning_dropped", "single_call")
class DropsReasoning(Responses):
    def echo(self, text, calls):
        self.messages += [item for item in self.response.output if item.type != "reasoning"]


@found("protocol.duplicate_item", "single_call")
class DuplicatesItems(Responses):
    def echo(self, text, calls):
        self.messages += self.response.output * 2


@found("chain.user_repeated?", "two_rounds")
class RepeatsTheQuestion(Loop):
    def answer(self, calls):
        super().answer(calls)
        self.messages.append(self.messages[0])


@found("protocol.duplicate_tool?", "single_call")
class ToolsGrow(Loop):
    def options(self):
        return {**super().options(), "tools": tools.TOOLS * (self.round + 1)}


@found("chain.mixed_history", [CALL, SAY], also=["dispatch.unanswered_call"])
class SharedMemory(Loop):
    def ask(self):
        """Two users ask at once, and both rounds land in one list."""
        other, lock = Loop(), threading.Lock()
        self.messages = [{"role": "user", "content": "Ann's question"}]
        other.messages = [{"role": "user", "content": "Bob's question"}]
        for text, calls, _ in [self.complete(), other.complete()]:
            with lock:
                self.echo(text, calls)
                self.answer(calls)
        return self.loop()


# Chaining and stopping


@found("chain.tool_not_offered?", "two_rounds")
class SingleShot(Loop):
    def options(self):
        return {"messages": self.messages} if self.round else super().options()


@found("chain.low_cap", "endless_calls")
class OneRound(Loop):
    cap = 2


@found("terminate.no_cap", "same_call_forever")
class NoCap(Loop):
    cap = 10**9


@found("terminate.forced_choice", "single_call")
class NeverResetsChoice(Loop):
    def options(self):
        forced = {"type": "function", "function": {"name": "lookup"}}
        return {**super().options(), "tool_choice": forced}


@found("protocol.unknown_call_id", "two_rounds", also=["dispatch.ran_twice"])
class NeverClearsPending(Loop):
    def answer(self, calls):
        self.pending = [*getattr(self, "pending", []), *calls]
        super().answer(self.pending)


@found("terminate.asked_again", "single_call")
class NeverLeavesTheLoop(Loop):
    def conclude(self, text):
        super().conclude(text)
        return self.loop()


@found("dispatch.dropped_on_stop?", "finish_stop")
class BranchesOnFinish(Loop):
    def is_final(self, text, calls, finish):
        return finish != "tool_calls"


@found("dispatch.stopped_at_text", "text_with_calls")
class StopsAtText(Loop):
    def is_final(self, text, calls, finish):
        return bool(text) or not calls


@found("recover.endless_retries", [{"fault": {"name": "finish_without_calls", "times": "forever"}}])
class TrustsFinishReason(NoCap):
    def is_final(self, text, calls, finish):
        return finish != "tool_calls"

    def echo(self, text, calls):
        pass


@found("chain.step_not_reached", [{**CALL, "repeat": 3}, SAY])
class LastResultsUnseen(Loop):
    cap = 3


@found("protocol.choice_without_tools", "endless_calls")
class WrapUpKeepsChoice(Loop):
    def at_cap(self):
        self.client.chat.completions.create(model="m", messages=self.messages, tool_choice="none")


@found("protocol.empty_tools", "endless_calls")
class WrapUpWithEmptyTools(Loop):
    def at_cap(self):
        self.client.chat.completions.create(model="m", messages=self.messages, tools=[])


@found("recover.pointless_retries?", "refusal_forever")
class RetriesRefusals(Loop):
    def is_final(self, text, calls, finish):
        return bool(text) and not calls

    def echo(self, text, calls):
        if calls:
            super().echo(text, calls)


@found("terminate.no_cap", "cut_off_forever")
class RetriesTruncation(Loop):
    def complete(self):
        while (reply := super().complete())[2] == "length":
            pass
        return reply


# Retries and streams


@found("recover.restarted?", "server_error_forever")
class RestartsTheRun(Loop):
    def ask(self):
        for _ in range(2):
            with contextlib.suppress(openai.APIError):
                self.messages = []
                return super().ask()
        raise tools.GaveUp("the API is down")


@found("recover.pointless_retries?", "quota")
class RetriesQuota(Loop):
    retries = 8


@found("recover.no_retry?", "rate_limit")
class NeverRetries(Loop):
    retries = 0


@found("recover.endless_retries", "context_overflow")
class RetriesForever(Loop):
    def complete(self):
        while True:
            with contextlib.suppress(openai.APIError):
                return super().complete()


@found(
    "chain.call_altered",
    "parallel_calls",
    also=["dispatch.unanswered_call"],
)
class IgnoresIndex(Streamed):
    def add(self, calls, part):
        super().add(calls, part.model_copy(update={"index": 0}))


@found(
    "chain.call_altered",
    "interleaved",
    also=["chain.call_altered"],
)
class AddsToLatestCall(Streamed):
    def add(self, calls, part):
        super().add(calls, part if part.id else part.model_copy(update={"index": max(calls)}))


@found("chain.call_altered", "name_repeated")
class JoinsNames(Streamed):
    pass


@found("protocol.incomplete_call", "late_name")
class IdOnlyWithName(Streamed):
    def add(self, calls, part):
        super().add(calls, part if part.function.name else part.model_copy(update={"id": None}))


@found("chain.call_altered", "tiny_chunks")
class DeduplicatesFragments(Streamed):
    last = None

    def add(self, calls, part):
        if part.function.arguments != self.last:
            super().add(calls, part)
        self.last = part.function.arguments


@found("protocol.orphan_output", "single_call")
class ConfusesTheTwoIds(Responses):
    stream = True

    def read(self, response):
        text, calls, status = super().read(response)
        return text, [{**call, "id": response.output[-1].id} for call in calls], status


@found("recover.crashed", "empty_chunks")
class FirstChoiceOnly(Streamed):
    def choices(self, chunk):
        return [chunk.choices[0]]


@found("recover.broken_reply_ignored?", [{**SAY, "fault": "stream_cut"}])
class KeepsHalfAnAnswer(Streamed):
    def finished(self, finish):
        return finish


@found(
    "arguments.ran_on_bad_input",
    [{"call": "note", "args": {"text": "hello"}, "fault": "stream_cut"}, SAY],
)
class RunsHalfACall(KeepsHalfAnAnswer, FallsBackToEmpty):
    pass


@found("recover.broken_reply_ignored?", "stream_error")
class IgnoresStreamErrors(Streamed):
    def join(self, chunks):
        try:
            return super().join(chunks)
        except openai.APIError:
            return "", [], None


@found("recover.crashed", "empty_answer")
class AssumesText(Loop):
    def conclude(self, text):
        return text.strip()

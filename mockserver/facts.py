"""Facts are what a source, the server or a target observed. The judge turns them into findings."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .model import ApiError


@dataclass(frozen=True)
class Fact:
    message: str

    def as_error(self) -> ApiError:
        """Make the error for a request that this fact refuses. `TooLarge` gets `too_large`."""
        code = re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()
        return ApiError.own(self.message, code)


# About a request


class NotJson(Fact):
    """The request's body is not a JSON object."""


class TooLarge(Fact):
    """The request is over a limit on size or nesting."""


class Unserved(Fact):
    """The request is for an endpoint that a script cannot answer."""


class Idle(Fact):
    """No session was there to take the request."""


class Late(Fact):
    """The request answers a call from an earlier drill."""


class Forgotten(Fact):
    """The request continues a conversation that `serve` dropped to stay inside its limits."""


class MaybeLate(Fact):
    """The request seems to come from work that an earlier drill left running."""


class Runaway(Fact):
    """The request is over the cap on requests."""


class Refuted(Fact):
    """The request was linked by a guess, and a later request proved the guess wrong."""


class Internal(Fact):
    """tooldrill itself failed on the request."""


# From a script


class NoScenario(Fact):
    """No scenario has the request's prompt."""


class ScriptEnded(Fact):
    """No step is left."""


class UserTurn(Fact):
    """The user's turn is next, and the request does not carry it."""


class AskedAgain(Fact):
    """The final answer was given, and the request adds nothing."""


class NotOffered(Fact):
    """The request does not allow the call that the script makes next."""


class WrapUp(Fact):
    """The request allows no further call to a model that never stops, so it asks for a summary."""


class NotChosen(Fact):
    """The request forces a call that the user did not allow."""


class ForcedCall(Fact):
    """The answer is next, and the request forces a call."""


class BadReference(Fact):
    """A `${…}` finds nothing."""


class Misfit(Fact):
    """A step's arguments do not fit the tool's schema."""


@dataclass(frozen=True)
class FaultSkipped(Fact):
    """A step's fault cannot apply."""

    reason: str


class NotAsExpected(Fact):
    """The request does not fit its step's `expect`."""


class StepFailed(Fact):
    """A step that is a function raised, or gave no step."""


class Outwaited(Fact):
    """A stall came to its end, and the app was still waiting."""


class NoneExpected(Fact):
    """The test said that no request may come."""


class Unwanted(Fact):
    """A request arrived although the test expects none."""


class NeverPlayed(Fact):
    """A whole scenario took no request."""


class OtherNeverPlayed(Fact):
    """A script in `others` took no request."""


class StepsLeft(Fact):
    """No conversation got to a script's last steps."""


# From an audit


class NextTurn(Fact):
    """This is the first request with tools in a later turn."""


class OtherUsers(Fact):
    """The request holds what another user said, or the calls that were made for them."""


class Forgot(Fact):
    """The request holds nothing of its user's earlier turn."""


class EndedAt(Fact):
    """The app ends after a call to one tool, and nothing shows that it means to."""


class ToolFailed(Fact):
    """A tool raised on a plain call, and that ended the app."""


class NeverRan(Fact):
    """Calls were answered, but none of the functions that the user passed ever ran."""


class MadeUpResult(Fact):
    """A drill gives this tool a result that it may never return. The message is its name."""


class WatchesCache(Fact):
    """This drill compares the app's prompts with each other, and with the control run's."""


class NewEachRound(Fact):
    """The model never stops, but does not repeat itself."""


# From a cassette or an upstream


class Miss(Fact):
    """No recorded request matches."""


class Unplayed(Fact):
    """A recorded request never came."""


class Loose(Fact):
    """A request matched only because a part of it may differ."""


class Upstream(Fact):
    """The server that is being recorded failed."""


# From the app's own process


class WrongUrl(Fact):
    """A client tried to reach a real API, or another base URL than ours."""


class Detour(Fact):
    """A way by which the app's requests may have gone elsewhere. It matters only if none came."""


@dataclass(frozen=True)
class Killed(Fact):
    """We ended the app on purpose. On a request, it means that we therefore gave no answer."""

    point: str = ""  # as a scenario names it
    # The tool and the arguments of a run whose result the app died without getting.
    lost_run: tuple[str, object] | None = field(default=None, compare=False)


class UsersAlike(Fact):
    """The app may have no way to tell our users apart."""


class CannotWatch(Fact):
    """A tool's function was not found."""


class SpyFailed(Fact):
    """The spy's record of the tools' runs is not whole."""


class NotATool(Fact):
    """A watched function has the name of no tool."""


# From `tooldrill mcp`, or the official MCP client


class McpNoStart(Fact):
    """An MCP server could not be started, or ended before its first message."""


class McpNoise(Fact):
    """An MCP server or host wrote a line that is not a JSON message."""


class McpMisfit(Fact):
    """A stub's value does not fit the MCP tool's `outputSchema`."""


class McpFaultMissed(Fact):
    """A call has `mcp`, and was answered without any MCP call that we could see."""

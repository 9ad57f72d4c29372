"""What a source, the server or a target saw, and only it could know. The judge weighs it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .model import ApiError


@dataclass(frozen=True)
class Fact:
    message: str

    def as_error(self) -> ApiError:
        """For a request that is refused because of it. `TooLarge` has the code `too_large`."""
        code = re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()
        return ApiError.own(self.message, code)


# About a request


class NotJson(Fact):
    """Its body is not a JSON object."""


class TooLarge(Fact):
    """It is past a limit on size or nesting."""


class Unserved(Fact):
    """Its endpoint is none that a script can answer."""


class Idle(Fact):
    """No session was there to take it."""


class Late(Fact):
    """It answers a call from an earlier drill."""


class Forgotten(Fact):
    """It goes on with a conversation that a standing server had no more room for."""


class MaybeLate(Fact):
    """It seems to come from work that an earlier drill left running."""


class Runaway(Fact):
    """It is past the cap on requests."""


class Refuted(Fact):
    """It was placed by a guess, and a later request proved the guess wrong."""


class Internal(Fact):
    """tooldrill failed on it."""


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
    """The request does not allow the call that is next."""


class WrapUp(Fact):
    """The same, under a model that never stops: the app wants a summing-up."""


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
    """One came all the same."""


class NeverPlayed(Fact):
    """A whole scenario took no request."""


class OtherNeverPlayed(Fact):
    """A script in `others` took no request."""


class StepsLeft(Fact):
    """No conversation got to a script's last steps."""


# From an audit


class NextTurn(Fact):
    """It is the first request with tools in a later turn."""


class OtherUsers(Fact):
    """It holds what another user said, or the calls that were made for them."""


class Forgot(Fact):
    """It holds nothing of its user's earlier turn."""


class EndedAt(Fact):
    """The app ends after a call to one tool, and nothing shows that it means to."""


@dataclass(frozen=True)
class OneRound(Fact):
    """The app ends after any call."""

    with_every_tool: bool  # false where some were not tried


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


class UsersAlike(Fact):
    """The app may have no way to tell our users apart."""


class CannotWatch(Fact):
    """A tool's function was not found."""


class NotATool(Fact):
    """A watched function has the name of no tool."""

"""The source that replays what a cassette still has, and records the rest."""

from __future__ import annotations

import contextlib

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette import writing
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.support.errors import FileError

from .base import Answer, Ask, Source
from .record import Recorder
from .replay import Replayer


class Updater(Source):
    """Writes a new file with the old exchanges that were played, unchanged, and the new ones."""

    kind, relays = "record", True

    def __init__(
        self, cassette: Cassette, content: bytes, replayer: Replayer, recorder: Recorder
    ) -> None:
        self.redactor, self.missed = recorder.redactor, False
        self._replayer, self._recorder = replayer, recorder
        self.providers = [*replayer.providers, *recorder.providers]
        self._texts = writing.entries_in(content, cassette)
        if b"\r\n" in content[:100]:
            recorder.journal.line_end = b"\r\n"
        ours = set(cassette.own_interactions())
        # Nothing is written before the first miss. Other services' traffic stays in any case.
        self._held = [each for each in cassette.interactions if each not in ours]
        self._kept = set(self._held)
        self._recorded = len(cassette.interactions)

    @property
    def kept(self) -> int:
        return len(self._kept)

    @property
    def dropped(self) -> int:
        """How many of the old exchanges the new file lacks, since nothing asked for them."""
        return self._recorded - self.kept

    async def answer(self, ask: Ask) -> Answer:
        if played := self._replayer.play(ask):
            if played[0] not in self._kept:
                self._kept.add(played[0])
                self._held.append(played[0])
                await self._write_held()
            return Answer(played[1])
        if wire := dialects.unscripted(ask.incoming):  # on replay, this is no miss either
            return Answer(wire)
        if not self.missed:
            self.missed = True
            with contextlib.suppress(FileError):  # closing the journal tells of it
                self._recorder.journal.open()
            await self._write_held()
        if self._recorder.journal.failure:
            return ask.refuse(
                facts.Upstream("The journal cannot be written, so the request was not sent.")
            )
        return await self._recorder.answer(ask)

    async def _write_held(self) -> None:
        while self.missed and self._held:
            each = self._held.pop(0)
            await self._recorder.write(self._texts.get(each) or writing.entry(each))

    def request_limit(self, limit: int) -> int:
        return self._replayer.request_limit(limit)

    def closing_facts(self) -> list[Fact]:
        if self.missed:
            return [*self._replayer.looseness(), *self._recorder.closing_facts()]
        return self._replayer.closing_facts()

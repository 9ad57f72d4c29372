"""The whole audit, on each example."""

import pytest

from support import ROOT, spelt
from support.inprocess import run_pytest

AUDITS = r"""
import asyncio, io, sys, tooldrill
import mail_app, map_app, playlist_app, react_app, weather_app

@tooldrill.audit(tools=[map_app.geocoding, map_app.get_map])
def test_map():
    map_app.ask("Hi")

@tooldrill.audit(tools=[weather_app.get_weather])
def test_weather():
    asyncio.run(weather_app.ask("Hi"))

@tooldrill.audit(tools={"Weather": react_app.weather})
def test_react():
    react_app.ask("Hi")

@tooldrill.audit(tools=[mail_app.send_email])
def test_mail(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n" * 200))
    mail_app.ask("Hi")

@tooldrill.audit(tools=[playlist_app.save_playlist_as_csv, playlist_app.play_song])
def test_playlist(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hi"))
    playlist_app.chat()
"""


@pytest.mark.slow
def test_the_examples_pass_the_whole_audit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    result = run_pytest(AUDITS, env={"PLAYLIST_FOLDER": str(tmp_path)})
    outcomes = result.parseoutcomes()
    assert set(outcomes) == {"passed", "skipped"} and outcomes["passed"] > 180
    assert {run["name"]: spelt(run["findings"]) for run in result.runs if run["findings"]} == {}

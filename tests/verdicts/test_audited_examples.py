"""The whole audit, on each example."""

from support import ROOT


def test_the_examples_pass_the_whole_audit(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"))
    monkeypatch.setenv("PLAYLIST_FOLDER", str(pytester.path))
    pytester.makepyfile("""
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
            monkeypatch.setattr(sys, "stdin", io.StringIO("y\\n" * 200))
            mail_app.ask("Hi")

        @tooldrill.audit(tools=[playlist_app.save_playlist_as_csv, playlist_app.play_song])
        def test_playlist(monkeypatch):
            monkeypatch.setattr(sys, "stdin", io.StringIO("Hi"))
            playlist_app.chat()
    """)
    outcomes = pytester.runpytest_subprocess().parseoutcomes()
    assert set(outcomes) == {"passed", "skipped"} and outcomes["passed"] > 180

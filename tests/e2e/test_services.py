"""`--service` and `--port`: an app that stays up, and a command that plays its user."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from support import ROOT, cli_process, found_in, serving, spelt
from support.inprocess import cli

pytestmark = pytest.mark.slow
TINY = [sys.executable, "-S", str(ROOT / "tests" / "support" / "tiny_service.py")]
ASK = [*TINY, "ask", "{port}", "{session}", "{prompt}"]
CALL = {"call": "lookup", "args": {"city": "Paris"}}
CHAT = {"prompt": "Hi", "steps": [CALL, {"say": "Sunny."}, {"user": "Thanks"}, {"say": "Bye."}]}
NOTE_START = "open('starts', 'a').write(f'{os.getpid()}\\n')\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.json").write_text(json.dumps(CHAT))
    yield
    assert not [pid for pid in starts() if is_alive(pid)]


def starts():
    if not os.path.exists("starts"):
        return []
    with open("starts") as file:
        return list(map(int, file))


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def service(changes=""):
    with open("changes.py", "w") as file:
        file.write(NOTE_START + changes)
    return shlex.join([*TINY, "serve", "changes.py"])


def drive(*arguments, changes="", ask=ASK):
    return cli(*arguments, "--json=r.json", "--service", service(changes), "--", *ask, cwd=".")


def by_run():
    with open("r.json") as file:
        return {
            run["name"]: run["skipped"] or spelt(run["findings"]) for run in json.load(file)["runs"]
        }


def test_it_starts_once_and_takes_each_turn():
    indexes = "post({'model': 'm', 'input': 'page'}, '/embeddings'); Tiny().ask('Warm up')"
    done = drive("run", "chat.json", "chat.json", "--jobs=2", changes=indexes)
    assert (done.returncode, found_in("r.json"), len(starts())) == (0, [], 1), done.stdout


def test_an_audit_takes_second_turns_and_users():
    drills = ["second_turn", "two_users", "turn_after_error", "turn_after_cap", "bad_key"]
    drive("audit", "--all-tools", *(f"--drill={name}" for name in drills))
    assert by_run() == {name: [] for name in drills}


@pytest.mark.parametrize(
    ("chat", "check"), [("{session}", "chain.mixed_history"), ("one", "chain.mixed_history?")]
)
def test_a_shared_history_is_an_error_only_if_users_can_be_told_apart(chat, check):
    shares = "def reply(chat, text): return CHATS[''].ask(text)"
    ask = [part.replace("{session}", chat) for part in ASK]
    drive("audit", "--all-tools", "--drill=two_users", changes=shares, ask=ask)
    assert by_run() == {"two_users": [check]}


def test_a_user_who_is_turned_away_is_shown_the_services_log():
    done = drive("run", "chat.json", changes="del Handler.do_POST")
    assert found_in("r.json") == ["chain.no_request"]
    assert "the command after --" in done.stdout and '" 501 -' in done.stdout, done.stdout


def test_fuzz():
    done = drive("fuzz", "--all-tools", "--examples=2", "--seed=1")
    assert (done.returncode, len(starts())) == (0, 1), done.stdout


@pytest.mark.parametrize(
    ("changes", "checks"),
    [
        ("Tiny.answer = lambda self, calls: calls[1]", ["dispatch.crashed"]),
        ("Tiny.answer = lambda self, calls: os._exit(0)", ["dispatch.crashed"]),
        ("def stop(*_): raise GaveUp('no')\nTiny.answer = stop", ["chain.step_not_reached"]),
        ("import time; Tiny.answer = lambda *_: time.sleep(60)", ["terminate.hung"]),
    ],
    ids=["traceback", "death", "only_an_error", "hang"],
)
def test_how_it_ended(changes, checks):
    done = drive("run", "chat.json", "--timeout=3", changes=changes)
    assert found_in("r.json") == checks, done.stdout
    assert "--service=" in done.stdout.partition("Repeat:")[2]


def test_a_traceback_that_it_outlives_is_no_crash():
    logs = """
import traceback
def run(self, name, arguments):
    try: return __import__("json").loads(arguments)
    except ValueError: traceback.print_exc(); return "Error: not JSON"
Tiny.run, Tiny.cap = run, 3
"""
    drive("audit", "--all-tools", "--drill=cut_off", "--drill=cut_off_forever", changes=logs)
    assert by_run() == {"cut_off": [], "cut_off_forever": []}


def test_a_crash_that_the_user_does_not_report_says_so():
    ask = ["sh", "-c", '"$@" || true', "-", *ASK]
    fails_late = "def reply(chat, text): return {'Sunny.': 'Sun'}[CHATS[chat].ask(text)]"
    done = drive("run", "chat.json", changes=fails_late, ask=ask)
    assert found_in("r.json") == ["terminate.crashed?"] and "curl --fail" in done.stdout


def test_it_is_started_again_after_its_death():
    dies = "Tiny.at_cap = lambda self: os._exit(3)"
    drive("audit", "--all-tools", "--drill=endless_calls", "--drill=two_rounds", changes=dies)
    assert by_run()["two_rounds"] == [] and by_run()["endless_calls"] == ["dispatch.crashed"]
    assert len(starts()) == 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("sys.exit(4)", "ended with exit code 4"),
        ("import time; time.sleep(60)", "did not open port"),
    ],
)
def test_one_that_never_opens_its_port(changes, cause):
    done = drive("run", "chat.json", "--timeout=2", changes=f"print('no database')\n{changes}")
    assert done.returncode == 2 and cause in done.stderr and "  no database" in done.stderr


@pytest.mark.parametrize("then", ["os._exit(0)", "None"], ids=["it_ends", "it_stays"])
def test_it_is_asked_to_end_before_it_is_killed(then):
    tidies = f"import signal; signal.signal(15, lambda *_: (os.mkdir('tidied'), {then}))"
    assert drive("run", "chat.json", changes=tidies).returncode == 0
    assert os.path.exists("tidied")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("starting", [True, False])
def test_nothing_outlives_an_interrupt(number, starting):
    changes = f"""
import subprocess, time
def wait(*_):
    helper = subprocess.Popen(["sleep", "60"], start_new_session=True)
    with open("starts", "a") as file: print(helper.pid, file=file)
    time.sleep(60)
{"wait()" if starting else "Tiny.answer = wait"}
"""
    command = [sys.executable, "-m", "tooldrill", "run", "chat.json", "--service", service(changes)]
    # A job in the background inherits an ignored SIGINT.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*command, "--", *ASK], **heed) as ours:
        while len(starts()) < 2 and ours.poll() is None:
            time.sleep(0.02)
        ours.send_signal(number)
        assert ours.wait(20) == 130


def test_record_and_replay():
    with open("chat.json", "w") as file:
        json.dump(CHAT | {"prompt": ""}, file)
    indexes = "post({'model': 'm', 'input': 'page'}, '/embeddings')"
    ours = [sys.executable, "-m", "tooldrill", "record", "c.yaml", "--service", service(indexes)]
    with serving("chat.json", cwd=".") as url:
        command = [*ours, "--upstream", url, "--", *ASK]
        done = subprocess.run(command, input="Hi\nThanks\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Sunny.\nBye.\n"), done.stderr
    done = drive("run", "c.yaml", "c.yaml", changes=indexes)
    assert (done.returncode, found_in("r.json")) == (0, []), done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@pytest.fixture
def already_up():
    """The arguments for a service that tooldrill did not start, and must leave running."""
    ours, its = free_port(), free_port()
    env = {**os.environ, "PORT": its, "OPENAI_BASE_URL": f"http://127.0.0.1:{ours}/v1"}
    with subprocess.Popen(shlex.split(service()), env=env) as running:
        try:
            while not psutil.Process(running.pid).net_connections():
                time.sleep(0.02)
            yield [f"--port={ours}", "--", *(part.replace("{port}", its) for part in ASK)]
            assert running.poll() is None
        finally:
            running.kill()


def test_a_service_that_is_already_up(already_up):
    drills = ["second_turn", "two_users"]
    options = ["--all-tools", "--json=r.json", *(f"--drill={name}" for name in drills)]
    cli("audit", *options, *already_up, cwd=".")
    assert by_run() == {name: [] for name in drills}
    for command in (["run", "chat.json"], ["fuzz", "--all-tools", "--examples=1", "--seed=1"]):
        done = cli(*command, *already_up, cwd=".")
        assert done.returncode == 0, done.stdout + done.stderr


def test_recording_one_that_is_already_up(already_up):
    with open("hi.json", "w") as file:
        json.dump({"steps": CHAT["steps"][:2]}, file)
    with serving("hi.json", cwd=".") as url:
        done = cli_process(
            "record", "c.yaml", "--prompt=Hi", "--upstream", url, *already_up, cwd="."
        )
    assert (done.returncode, done.stdout) == (0, "Sunny.\n"), done.stderr
    done = cli("run", "c.yaml", *already_up, cwd=".")
    assert done.returncode == 0 and "(2 requests)" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--port", free_port()], "{port} is not known"),
        (["--port=1", "--service=x"], "not allowed with"),
        (["--service="], "needs the command"),
        (["--service='x"], "not a command line"),
    ],
    ids=["placeholder", "both", "empty", "quote"],
)
def test_bad_usage(options, cause):
    done = cli("run", "chat.json", *options, "--", *ASK, cwd=".")
    assert done.returncode == 2 and cause in done.stderr

"""Secrets are found wherever an app keeps them, and ordinary values stay. All are made up."""

import base64
import json
import os
import re
import time

import pytest

import tooldrill
from support import TRAFFIC, needs_traffic, tiny_app
from support.inprocess import cli
from support.tapes import asking, calling, loop, say, send, tool
from tooldrill.harness import reports
from tooldrill.harness.targets import user_secrets
from tooldrill.mockserver.cassette import bodies
from tooldrill.mockserver.cassette.comparing import fits
from tooldrill.mockserver.support import secret_labels, secret_sources
from tooldrill.mockserver.support.redact import MARK, Redactor

SECRET = "7c1e9b40d2a85f63e0b7c4a19d3f5e28"
UUID = "3f2b8c1e-5d4a-4b7e-9c61-0a8d7e6f5b42"


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("WEATHER_API_KEY", "{}", SECRET),
        ("OPENAI_API_KEY_2", "{}", SECRET),
        ("STRIPE_KEY", "{}", UUID),
        ("GITLAB_TOKEN", "{}", "tok-4471-9920"),
        ("PGPASSWORD", "{}", "hunter2"),
        ("SMTP_PASSWORD", "{}", "qhzt wkrv bnxp dmlc"),
        ("DB_PASSWORD", "{}", "sunshineriver"),
        ("DB_PASS", "{}", 'it\'s a "long" one #1'),
        ("AWS_SECRET_ACCESS_KEY", "{}", "/Qw3rTy1uIo9pAs8/dFg7hJk6lZx5cVb4nM"),
        ("API_KEYS", "{}," + UUID, SECRET),
        ("SERVICE_AUTH", "Bearer {}", SECRET),
        ("DATABASE_URL", "postgres://app:{}@db.test/app", "s3cr@t!pass"),
        ("REDIS_URL", "redis://:{}@cache.test:6379", SECRET),
        ("SQL", "Server=db.test;User Id=app;Password={};", "Xy7!abcd"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "team=a,api-key={}", SECRET),
        ("SLACK_WEBHOOK_URL", "https://hooks.test/services/T1/{}", SECRET),
        ("ACCOUNT", '{{"type": "service_account", "private_key": "{}"}}', SECRET),
    ],
)
def test_a_variables_secret_goes_from_any_text(name, form, secret):
    redactor = Redactor(secret_sources.in_variable(name, form.format(secret)))
    assert redactor.text(f"It said {secret} twice") == f"It said {MARK} twice"
    assert json.loads(redactor.text(json.dumps({"said": secret}))) == {"said": MARK}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "your-api-key-here"),
        ("PASSWORD_POLICY", "strict-rotation"),
        ("MAX_TOKENS", "100000000"),
        ("TOKENIZER_MODEL", "cl100k_base"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("SORT_KEY", "created_at"),
        ("JIRA_PROJECT_KEY", "PLATFORM-2030"),
        ("IDEMPOTENCY_KEY", UUID),
        ("TENANT_ID", UUID),
        ("GIT_COMMIT", SECRET),
        ("SECRET_NAME", "prod/payments/db1"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/a81f0c2d9e7b4a6c.json"),
        ("PWD", "/home/ann/shop2030x"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xk3jd92Lq1/agent"),
        ("TOKEN_URL", "https://login.test/oauth2/token"),
        ("KEYBOARD_LAYOUT", "us1234intl5678"),
    ],
)
def test_an_ordinary_variable_is_no_secret(name, value):
    assert Redactor(secret_sources.in_variable(name, value)).text(value) == value


@pytest.mark.parametrize(
    "arguments",
    [
        ["--api-key", SECRET],
        [f"--token={SECRET}"],
        ["-e", f"SEARCH_KEY={SECRET}"],
        [f"--env=SEARCH_KEY={SECRET}"],
        ["-H", f"X-Api-Key: {SECRET}"],
        ["-u", f"ann:{SECRET}"],
        [f"--db=mysql://ann:{SECRET}@db.test"],
        ["sh", "-c", f"cd app && A_TOKEN={SECRET} python app.py"],
        ["sh", "-c", f"python app.py --password '{SECRET}'"],
    ],
    ids=range(9),
)
def test_a_secret_in_a_command_is_known(arguments):
    command = ["app", "--order", UUID, *arguments, "--key", "created_at"]
    redactor = Redactor(secret_sources.in_arguments(command))
    assert redactor.text(f"{SECRET} {UUID} created_at") == f"{MARK} {UUID} created_at"


@pytest.mark.parametrize(
    "file", [".env", ".env.production", "conf/app.env", "backend/.env", "a/b/c/d/prod.env"]
)
def test_env_files_are_read_as_people_write_them(tmp_path, monkeypatch, file):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    lines = [f"export A_TOKEN={SECRET} # old", 'B_PASSWORD="two words #1"', "C_SECRET='a\"b$1234x'"]
    (tmp_path / file).write_bytes("\r\n".join([*lines, f"ORDER={UUID}"]).encode("utf-8-sig"))
    redactor = Redactor(user_secrets.at_hand(["--env-file=conf/app.env"]))
    text = f'{SECRET}, two words #1, a"b$1234x, {UUID}'
    assert redactor.text(text) == f"{MARK}, {MARK}, {MARK}, {UUID}"


@pytest.mark.parametrize("file", ["node_modules/x/.env", "env/lib/.env", "app/.env.example"])
def test_the_env_files_of_packages_and_templates_hold_no_secret(tmp_path, monkeypatch, file):
    monkeypatch.chdir(tmp_path)
    for name in (file, "env/pyvenv.cfg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"A_TOKEN={SECRET}")
    assert SECRET not in list(user_secrets.at_hand())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("assert 'sk-ant-api03-qZ81mmVb...re text' == 'b'", f"assert '{MARK}...re text' == 'b'"),
        ("assert 'hello ...x7Rt5aaWw90Kk' == 'b'", f"assert 'hello ...{MARK}' == 'b'"),
        ('{"error": "got sk-ant-api03-qZ81mmV…"}', f'{{"error": "got {MARK}…"}}'),
        ("Keys look like sk-ant-api03-...", "Keys look like sk-ant-api03-..."),
    ],
)
def test_what_is_left_of_a_shortened_secret_is_removed(text, shown):
    assert Redactor(["sk-ant-api03-qZ81mmVb02Lx7Rt5aaWw90Kk"]).text(text) == shown


def test_each_line_of_a_long_key_is_a_secret():
    lines = ["MIIEvQIBADANBgkqhkiG9w0BAQEF", "qZ81mmVb02Lx7Rt5aaWw90Kk"]
    redactor = Redactor(secret_sources.in_variable("PRIVATE_KEY", "\n".join(lines)))
    assert redactor.text(f"bad line {lines[1]}") == f"bad line {MARK}"


@pytest.mark.parametrize(
    "form",
    [
        "cannot connect to postgres://app:{}@db.test:5432/app",
        "git clone https://{}@git.test/shop",
        "401 for url: https://weather.test/v1?q=Oslo&appid={}&units=metric",
        "https://files.test/a.png?X-Amz-Signature={}",
        '    client = Client(api_key="{}")',
        "{{'X-Api-Key': '{}'}}",
        json.dumps({"result": '{"access_token": "@"}'}).replace("{", "{{").replace("}", "}}"),
        "The API key is {}.",
        "**Password:** `{}`",
        "<apiKey>{}</apiKey>",
        '{{"api key": "{}"}}',
        '[{{"name": "DB_PASSWORD", "value": "{}"}}]',
        "- name: SEARCH_API_KEY\n  value: {}",
        '{{"Set-Cookie": "sessionid={}; Path=/; Domain=shop.test"}}',
        "Cookie: theme=dark; sid={}",
    ],
    ids=range(15),
)
def test_a_label_gives_a_secret_away(form):
    form = form.replace('"@', '"{}')
    assert Redactor().text(form.format(SECRET)) == form.format(MARK)


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@git.test/shop and http://host.test:8080?to=ann@mail.test",
        "postgres://user:password@host and postgres://{user}:{password}@host",
        f'{{"next_page_token": "{SECRET}", "key": "{UUID}", "session_id": "{SECRET}"}}',
        f"https://api.test/rows?pageToken={SECRET}&key=PLATFORM-2030",
        "Client(api_key=settings.weatherServiceApiKey, password=db_password)",
        "The password: something that you know. Authorization: required",
        f"The primary key is {UUID}. The API key is misconfigured_somewhere.",
        "The private key is /home/ann/keys/deploy2030.pem, and DB_PASSWORD=$DB_PASSWORD",
        f'{{"name": "GIT_COMMIT", "value": "{SECRET}", "cookie": "chocolate chip"}}',
    ],
    ids=range(9),
)
def test_a_text_with_no_secret_stays(text):
    assert Redactor().text(text) == text


def test_a_password_that_is_a_word_goes_only_from_its_own_line():
    redactor = Redactor(secret_sources.in_variable("DB_PASSWORD", "sunshine"))
    shown = redactor.text("DB_PASSWORD=sunshine\nWEATHER=sunshine")
    assert shown == f"DB_PASSWORD={MARK}\nWEATHER=sunshine"


SERVER = {"type": "mcp", "server_label": "docs", "server_url": "https://mcp.test/sse"}
SETTINGS = {
    "token": lambda s: {"mcp_servers": [{"name": "docs", "authorization_token": s}]},
    "authorization": lambda s: {"tools": [SERVER | {"authorization": s}]},
    "header": lambda s: {"tools": [SERVER | {"headers": {"X-Team-Key": s, "X-Team": "search"}}]},
    "path": lambda s: {"tools": [SERVER | {"server_url": f"https://mcp.test/s/{s}/mcp"}]},
    "source": lambda s: {"data_sources": [{"parameters": {"authentication": {"key": s}}}]},
    "nested": lambda s: {"x": {"authConfig": {"apiKeyConfig": {"apiKeyString": s}}}},
}


@pytest.mark.parametrize("path", ["/chat/completions", "/assistants"])
@pytest.mark.parametrize("place", SETTINGS)
def test_a_credential_in_a_body_is_sent_but_not_written(tape, place, path):
    def app(secret=SECRET):
        return send(asking(f"Order {UUID}", **SETTINGS[place](secret)), path)

    tape.record(lambda _: f"I was given {SECRET}", app)
    assert SECRET not in tape.text and UUID in tape.text
    assert SECRET in str(tape.seen[0].body)
    assert MARK.encode() in tape.play(lambda: app(SECRET[::-1]))


@pytest.mark.parametrize("place", SETTINGS)
def test_a_credential_in_a_body_is_in_no_report(place):

    with tooldrill.Drill() as drill:
        drill.play([{"say": "Hello"}])
        send(asking("Hi", extra=SETTINGS[place](SECRET)))
    data = json.dumps(reports.to_data(drill.runs[0]))
    assert SECRET not in data and MARK in data


def test_a_variable_that_the_app_sets_later_is_known(tape, monkeypatch):
    def app():
        monkeypatch.setenv("SEARCH_API_KEY", SECRET)
        return say(f"Search with {SECRET}")

    tape.record(lambda _: "Yes", app)
    assert SECRET not in tape.text and tape.replay(app) == "Yes"


@pytest.mark.slow
def test_no_output_of_a_command_has_its_secrets(tmp_path):
    secrets = [os.urandom(16).hex() for _ in range(3)]
    (tmp_path / ".env").write_text(f"SEARCH_KEY={secrets[0]}\n")
    (tmp_path / "s.yaml").write_text("[{call: lookup, args: {city: a}}, {say: Done}]")
    leak = "open('.env').read()[11:] + os.environ['A_TOKEN'] + sys.argv[-1]"
    app = tiny_app(
        f"import os\nTiny.run = lambda *_, **__: {leak}\nTiny().ask()\n1 + ({leak})[9**9]"
    )
    files = ["r.json", "r.xml", "r.html"]
    flags = [
        f"--{flag}={file}" for flag, file in zip(["json", "junit", "html"], files, strict=True)
    ]
    command = ["--", *app, "--api-key", secrets[2]]
    done = cli("run", "s.yaml", *flags, *command, cwd=tmp_path, env={"A_TOKEN": secrets[1]})
    written = done.stdout + done.stderr + "".join((tmp_path / f).read_text() for f in files)
    assert done.returncode == 1 and f"--api-key '{MARK}'" in done.stdout
    assert not [secret for secret in secrets if secret in written]


@pytest.mark.slow
def test_a_saved_drill_has_no_secret(tmp_path):
    example = {"prompt": f"Use {SECRET}", "steps": [{"call": "lookup", "args": {"city": SECRET}}]}
    (tmp_path / "from.json").write_text(json.dumps(example))
    flags = ["--tool=lookup", "--from=from.json", "--drill=single_call", "--save=saved"]
    done = cli("audit", *flags, "--", *tiny_app(), cwd=tmp_path, env={"A_TOKEN": SECRET})
    saved = "".join(path.read_text() for path in tmp_path.glob("saved/*"))
    assert f"Use {MARK}" in saved and SECRET not in saved + done.stdout + done.stderr


def test_our_own_complaint_has_no_secret(tmp_path):
    done = cli("lint", f"{SECRET}.yaml", cwd=tmp_path, env={"A_TOKEN": SECRET})
    assert f"{MARK}.yaml" in done.stderr


def logging_in(token):
    def run(name, arguments):
        return {"access_token": token} if name == "login" else arguments["token"] == token

    return lambda: loop("Pay", run, [tool("login"), tool("pay")])


def paying(body):
    replies = [calling(("login", {})), calling(("pay", {"token": SECRET})), "Paid"]
    return replies[len(body["messages"]) // 2]


@pytest.mark.parametrize("token", [SECRET, SECRET[::-1]])
def test_a_token_still_gets_from_one_tool_to_the_next(tape, token):
    tape.record(paying, logging_in(SECRET))
    assert SECRET not in tape.text and tape.replay(logging_in(token)) == "Paid"


def test_a_cassette_that_was_written_with_the_token_in_it_still_replays(tape):
    tape.record(paying, logging_in(SECRET))
    tape.path.write_text(tape.text.replace(MARK, SECRET))
    assert tape.replay(logging_in(SECRET)) == "Paid"


@pytest.mark.parametrize("instead", ["The login failed", {"error": "denied"}, "登录失败"])
def test_an_error_in_place_of_a_secret_is_a_miss(tape, instead):
    tape.record(paying, logging_in(SECRET))
    shown = "\n".join(tape.miss(logging_in(instead)))
    assert MARK in shown and ("denied" in shown or instead in shown)


@pytest.mark.parametrize("live", ["", "test", SECRET, "Bearer abc", MARK])
def test_a_secret_may_be_another_or_be_missing(live):
    assert fits(f"key={MARK} for {MARK}:{MARK}", f"key={live} for a:b:c")


def test_a_pattern_that_is_not_given_again_may_have_matched_several_words(tape):
    tape.record(lambda _: "Hello", lambda: say("I am Ann Lee."), redact=[r"Ann \w+"])
    assert tape.replay(lambda: say("I am Ann Lee."), redact=[r"Ann \w+"]) == "Hello"
    assert tape.miss(lambda: say("I am not logged in."), redact=[r"Ann \w+"])
    # Without the pattern nothing can tell those two apart, and the run says so.
    assert tape.play(lambda: say("I am Ann Lee.")) == "Hello"
    (found,) = tape.findings
    assert (found.check, found.severity) == ("replay.loose", "warning")
    assert "Give this run the redact patterns" in found.message
    assert tape.replay(lambda: say("I am Ann.")) == "Hello"


@pytest.mark.parametrize("password", ["tr0ub4dor&3xx", "ab&Xk29dk2,(7)", "?pässw0rd;1"])
def test_a_quoted_password_is_removed_whole(password):
    arguments = json.dumps({"user": "ann", "password": password}, ensure_ascii=False)
    hidden = json.dumps({"user": "ann", "password": MARK})
    assert Redactor().text(arguments) == hidden
    assert Redactor().text(json.dumps([arguments], ensure_ascii=False)) == json.dumps([hidden])
    assert Redactor().text(f"login(pwd='{password}')") == f"login(pwd='{MARK}')"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", ["ann", "anne", "annie"])
def test_a_known_secret_is_removed_from_base64(tape, monkeypatch, user, encode):
    def ask(secret):
        return say(f"It sent {encode(f'{user}:{secret}'.encode()).decode()} as its login.")

    monkeypatch.setenv("SHOP_PASSWORD", secret := f"???>>>{SECRET}")
    tape.record(lambda _: "Hello", lambda: ask(secret))
    (kept,) = re.findall(r"It sent (.*) as its login", tape.text)
    before, after = kept.split(MARK)
    assert len(before) <= 8 and len(after.rstrip("=")) <= 1  # the user's name, and a few bits
    monkeypatch.setenv("SHOP_PASSWORD", secret := f"???>>>{SECRET[:-1][::-1]}8")
    assert tape.replay(lambda: ask(secret)) == "Hello"


@needs_traffic
@pytest.mark.slow
def test_real_conversations_lose_nothing():
    paths = [TRAFFIC / "exchanges.jsonl", *(TRAFFIC / "providers").glob("*.jsonl")]
    for line in (line for path in paths for line in path.read_bytes().splitlines()):
        row = json.loads(line)
        texts = map(str, bodies.leaves([row["request"], row["response"]]))
        assert not [value for text in texts for value in secret_labels.in_text(text)], row["file"]


@pytest.mark.parametrize("filler", ["\\", " ", '"', ": ", "=a"])
def test_a_long_run_of_punctuation_after_a_label_is_read_quickly(filler):
    began = time.process_time()
    for label in ("api key", "cookie", "password"):
        assert secret_labels.in_text(label + filler * 100_000 + "\n") == []
    assert time.process_time() - began < 5

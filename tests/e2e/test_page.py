"""The HTML report in real browsers, made by real audits and test runs."""

import shlex
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import serving, tiny_app
from support.browsers import DESKTOP, ENTER, PHONE, TAB, started
from support.inprocess import cli, run_pytest
from tooldrill.harness import reports
from tooldrill.harness.judge.checks.replay import MISS
from tooldrill.harness.judge.verdict import Run

pytestmark = pytest.mark.browser

THREE_BUGS = """
class Tiny(Tiny):
    cap = 10_000
    def answer(self, calls):
        super().answer(calls[:1])
    def run(self, name, arguments):
        json.loads(arguments)
        return super().run(name, arguments)
"""
DRILLS = ["single_call", "parallel_calls", "same_tool_twice", "cut_off", "same_call_forever"]
AUDIT = ["audit", "--tool=lookup", "--max-requests=30", *(f"--drill={name}" for name in DRILLS)]
NASTY = "</script><img src=x onerror=\"document.title='hacked'\">\x1b[2J\u202e&amp;"
LONG = " ".join(f"word{n:05}" for n in range(1700))
SUITE = f"""
import pytest
import tooldrill
from support.tiny import TOOLS, Tiny, post

def call(name, **args):
    return {{"call": name, "args": args}}

def say(text):
    return {{"say": text}}

def ask(text, system="", tools=(), model="m"):
    messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": text}}]
    post({{"model": model, "messages": messages, **({{"tools": tools}} if tools else {{}})}})

@pytest.mark.parametrize("city", ["東京", "Zürich", "Paris"])
def test_city(drill, city):
    drill.play(call("lookup", city="somewhere"), say("Sunny"))
    Tiny().ask()

def test_long(drill):
    drill.play(say("Read."))
    ask({LONG!r})

def test_huge(drill):
    drill.play(say("Read."))
    ask("many words " * 10_000)

def test_quotes_a_cut(drill):
    drill.play(say("Before [... 5 characters cut ...] after"))
    ask("What about test_long?", tools=[{{**TOOLS[0], "function": {{"name": "only_offered"}}}}])

def test_directions(drill):
    drill.play(say("مرحبا بالعالم!\\nHello, world!"))
    ask("Greet me")

def test_markup(drill):
    drill.play(say({NASTY!r}))
    ask({NASTY!r}, {NASTY!r}, model={NASTY!r})

def test_many_rounds(drill):
    drill.play(*(call("lookup", city=f"town {{n}}") for n in range(14)), say("Done"))
    Tiny().ask()

class Desk(Tiny):
    def options(self):
        handed_over = any(message["role"] == "tool" for message in self.messages)
        role, name = ("You refund.", "refund") if handed_over else ("You route.", "lookup")
        tool = {{"type": "function", "function": {{**TOOLS[0]["function"], "name": name}}}}
        messages = [{{"role": "system", "content": role}}, *self.messages]
        return {{"model": "m", "messages": messages, "tools": [tool]}}

def test_agents(drill):
    drill.play(call("lookup", city="Rome"), say("Which order?"), say("Refunded."))
    desk = Desk()
    desk.ask("I want my money back")
    desk.ask("A-17")

@tooldrill.audit(tools=["lookup"], drills=["two_users"])
def test_users(drill):
    drill.converse(lambda: Tiny().ask)
"""


def write_page(folder, *arguments, app):
    done = cli(*arguments, "--html=r.html", "--", *tiny_app(app), cwd=folder)
    assert done.returncode in (0, 1), done.stderr
    return (folder / "r.html").as_uri(), done.stdout


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def running(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as browser:
        yield browser


@pytest.fixture
def browser(running):
    running.errors.clear()
    yield running
    assert running.errors == []


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    """The page's address, and what the terminal said."""
    return write_page(tmp_path_factory.mktemp("audit"), *AUDIT, app=THREE_BUGS)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    result = run_pytest(SUITE, "--drill-html=r.html", folder=folder)
    assert result.ret == 0, result.stdout.str()
    return (folder / "r.html").as_uri(), result.runs


def copies(suite, path, numbers):
    run = next(run for run in suite[1] if "many_rounds" in run["name"])
    reports.write([{**run, "name": f"test_it.py::test_n[{n}]"} for n in numbers], html=path)
    return path.as_uri()


def open_test(browser, suite, name, size=DESKTOP):
    browser.open(suite[0], size)
    browser.click(".run > summary", name)


def place(browser):
    return dict(parse_qsl(urlsplit(browser.value("location.href")).fragment))


def test_causes_are_counted_and_ranked_on_the_first_screen(browser, audit):
    address, terminal = audit
    browser.open(address)
    numbered = [line.split()[:3] for line in terminal.splitlines() if line[1:3] == ". "]
    shown = [text.split()[:3] for text in browser.texts(".cause > summary")]
    assert [[f"{rank}.", *rest] for rank, *rest in shown] == numbered and len(numbered) == 3
    assert browser.texts(".causes h2") == ["3 causes to fix the worst first"]
    assert browser.value("box(all('.cause').at(-1)).bottom") < DESKTOP[1]
    assert browser.texts(".cause .proof")[0].startswith("Proof (refusal) Request 2 ")
    assert "when a reply has several calls" in browser.texts(".cause > summary")[0]


def test_the_address_keeps_the_filter_the_test_and_the_place(browser, suite, tmp_path):
    browser.open(copies(suite, tmp_path / "r.html", range(300)))
    browser.click(".filter button", "passed")
    browser.click(".filter input")
    browser.press("n[12")
    browser.click(".run > summary", "[125]")
    browser.click(".steps > .more")
    browser.value("one('[data-request=\"7\"]').scrollIntoView()")
    browser.until("location.hash.endsWith('request=7')")
    address = browser.value("location.href")
    # In the next report, the same test has another index.
    later = (
        copies(suite, tmp_path / "later.html", range(299, 5, -1)) + address[address.index("#") :]
    )

    for arrive in (
        browser.reload,
        lambda: browser.open(address, PHONE),
        lambda: browser.open(later),
    ):
        arrive()
        assert browser.value("one('.filter input').value") == "n[12"
        assert browser.texts("[aria-pressed=true]")[0].startswith("passed")
        assert browser.texts(".shown") == ["11 shown"]
        assert browser.texts(".run[open] .name") == ["test_it.py::test_n[125]"]
        assert 0 <= browser.value("box(one('[data-request=\"7\"]')).top") < 24


def test_an_address_of_a_test_that_is_gone_says_so(browser, suite):
    browser.open(suite[0] + "#run=test_renamed")
    assert browser.texts(".finding") == ["This report has no run named test_renamed."]
    assert browser.texts(".run[open]") == []


def test_back_and_forward_return_to_the_place(browser, audit):
    browser.open(audit[0], PHONE)
    browser.click(".filter input")
    browser.press("single")
    browser.value("one('.cause a', 'cut_off').scrollIntoView({block: 'center'})")
    before = browser.value("scrollY")
    browser.click(".cause a", "cut_off")
    assert place(browser) == {"run": "cut_off"} and before > 0
    assert 0 <= browser.value("box(one('.run[open]')).top") < 24

    browser.travel(-1)
    browser.until(f"Math.abs(scrollY - {before}) < 2")
    assert browser.texts(".run .name") == ["single_call"]
    assert browser.value("document.activeElement.innerText") == "cut_off"
    browser.travel(1)
    browser.until("one('.run[open]', 'cut_off') && box(one('.run[open]')).top < 24")
    assert browser.value("one('.filter input').value") == ""


def test_a_filter_still_applies_after_leaving(browser, audit, suite):
    browser.open(suite[0])
    browser.go(audit[0])
    browser.click(".filter input")
    browser.press("cut_off")
    browser.click(".run > summary")
    browser.click(".raw > summary")
    browser.travel(-1)
    browser.until("one('.name', 'test_city') != null")
    browser.travel(1)
    browser.until("one('.filter input').value === 'cut_off'")
    assert browser.texts(".run .name") == browser.texts(".run[open] .name") == ["cut_off"]
    assert len(browser.texts(".raw[open]")) == 1


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    rules = [f"Rule {n}: keep [-to-] the point, and say where each fact is from." for n in range(6)]
    prompt = "\n".join(["Answer briefly.", *rules[:4], "Never refund over 50 euros."])
    edited = prompt.replace("briefly", "fully").replace("50", "500")
    app = "post({{'model': 'm', 'messages': [{{'role': 'system', 'content': {!r}}}]}}); sys.exit()"
    (folder / "s.yaml").write_text("[{say: Hello}]")
    with serving("s.yaml", cwd=folder) as url:
        write_page(folder, "record", "c.yaml", f"--upstream={url}", app=app.format(prompt))
    edited = edited.replace("Rule 3: keep", "Rule 3: stick")
    return write_page(folder, "run", "c.yaml", app=app.format(edited))[0]


def test_each_edit_of_a_prompt_is_marked(browser, replay):
    browser.open(replay)
    assert browser.texts(".cause del mark") == ["briefly", "keep", "50"]
    assert browser.texts(".cause ins mark") == ["fully", "stick", "500"]
    (diff,) = browser.texts(".cause .diff")
    assert "keep [-to-] the point" in diff and "{+" not in diff


def test_a_miss_is_shown_once(browser, replay):
    browser.open(replay)
    shown = browser.value("document.body.innerText")
    assert shown.count("No recorded request matches") == 2  # as its cause, and at its request
    assert len(browser.texts(".diff")) == shown.count("To excuse") == 1


def test_a_long_difference_unfolds(browser, suite, tmp_path):
    rows = [f"- [-{LONG}-] stays", *(f"+ line {n}" for n in range(60))]
    miss = MISS.found("\n".join(["It differs:", *rows]))
    reports.write([reports.to_data(Run("c.yaml", [miss]))], html=tmp_path / "r.html")
    browser.open((tmp_path / "r.html").as_uri())
    assert browser.texts(".cause del mark")[0].endswith("…")
    browser.click(".cause button", "more lines")
    browser.click(".cause button", "Show all")
    assert browser.texts(".cause del mark") == [LONG] and len(browser.texts(".cause ins")) == 60


def test_the_top_names_the_app_and_the_time(browser, audit, suite):
    browser.open(audit[0])
    assert "Tiny().ask" in browser.texts(".app")[0]
    assert abs(browser.value("Date.parse(one('time').dateTime)") / 1000 - time.time()) < 3600
    browser.open(suite[0])
    assert browser.texts(".app")[0].endswith(": pytest test_it.py")
    assert browser.texts(".pytest") == [f"pytest: {len(suite[1])} passed (exit status 0)"]


@pytest.mark.parametrize(
    ("more", "headline"),
    [
        ("assert False", "pytest failed"),
        ("raise KeyboardInterrupt", "Incomplete"),
    ],
)
def test_the_headline_is_no_greener_than_pytest(browser, tmp_path, more, headline):
    tests = f"def test_a(drill): drill.expect_no_requests()\ndef test_b(): {more}"
    run_pytest(tests, "--drill-html=r.html", folder=tmp_path)
    browser.open((tmp_path / "r.html").as_uri())
    assert browser.texts("h1") == [headline]
    assert browser.value("all('header .meter span').map((part) => part.className)") == ["failed"]


def test_the_filter_puts_names_first_and_ignores_tools_that_were_only_offered(browser, suite):
    for words, first, count in [("cut", "test_quotes_a_cut", 2), ("only_offered", None, 0)]:
        browser.open(f"{suite[0]}#filter={words}")
        shown = [name.partition("::")[2] for name in browser.texts(".run .name")]
        assert (next(iter(shown), None), len(shown)) == (first, count)


def test_the_models_own_words_are_not_taken_for_a_cut(browser, suite):
    open_test(browser, suite, "test_quotes_a_cut")
    assert browser.texts(".answer .said") == ["Before [... 5 characters cut ...] after"]


@pytest.mark.parametrize("width", [320, 390])
def test_messages_use_the_width_of_a_phone(browser, audit, width):
    browser.open(audit[0] + "#run=parallel_calls", (width, 844))
    browser.click(".raw > summary")
    widths = browser.value("all('.said').map((node) => box(node).width)")
    assert len(widths) > 3 and min(widths) > width - 90
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert {"app → model", "model → app", "tool → app"} == set(browser.texts(".route"))


def test_all_of_a_long_message_can_be_read(browser, suite):
    open_test(browser, suite, "test_long")
    assert browser.texts(".user .said")[0].endswith("…")
    browser.click("button", f"Show all {len(LONG):,} characters")
    assert browser.texts(".user .said") == [LONG]
    browser.click("button", "Show less")
    browser.click(".raw > summary")
    assert LONG in browser.texts(".raw pre")[0]
    clips = "(node) => node.clientHeight && node.scrollHeight > node.clientHeight + 9"
    assert not browser.value(f"all('.run *').some({clips})")


def test_what_is_left_out_of_a_huge_message_is_counted(browser, suite):
    open_test(browser, suite, "test_huge")
    browser.click("button", "Show all")
    assert browser.texts(".cut") == ["10,000 characters left out to keep the report small"]


def test_each_line_has_its_own_direction(browser, suite):
    open_test(browser, suite, "test_directions")
    lefts = """[...one('.answer .said').innerText].map((_, at) => {
        const range = new Range(), text = one('.answer .said').firstChild;
        return range.setStart(text, at), range.setEnd(text, at + 1), box(range).left;
    })"""
    at, cut = browser.value(lefts), len("مرحبا بالعالم!")
    arabic, english = at[:cut], at[cut + 1 :]
    assert arabic[-1] == min(arabic) and english[-1] == max(english)  # where the "!" is


@pytest.mark.parametrize("typed", ["test_city[東京]", r"test_city[\u6771\u4eac]", "CITY 東"])
def test_a_test_is_found_by_its_name_as_written_or_as_printed(browser, suite, typed):
    browser.open(suite[0])
    assert "test_it.py::test_city[Zürich]" in browser.texts(".name")
    browser.click(".filter input")
    browser.press(typed)
    assert browser.texts(".name") == ["test_it.py::test_city[東京]"]


def test_the_call_that_a_finding_names_is_marked(browser, audit):
    browser.open(audit[0] + "#run=parallel_calls")
    answered, *unanswered = browser.texts(".answer .id > :first-child")
    assert browser.texts(".result .id") == [answered]
    assert browser.texts(".named mark") == unanswered
    assert unanswered[0] in browser.texts(".run .finding")[0]


def test_allowed_findings_are_counted(browser, tmp_path):
    flags = [*AUDIT[:-2], "--allow=protocol.unanswered_call"]
    address, terminal = write_page(tmp_path, *flags, app=THREE_BUGS)
    browser.open(address)
    assert browser.texts(".tally .allowed") == ["2 findings allowed"]
    assert "2 findings allowed" in terminal
    assert browser.texts(".excused .title") == ["protocol.unanswered_call 2 findings"]
    browser.click(".tally .allowed")
    assert browser.texts(".name") == ["parallel_calls", "same_tool_twice"]
    browser.click(".run > summary")
    assert browser.texts(".finding .title") == ["allowed protocol.unanswered_call"]


def test_only_the_last_command_says_copied(browser, audit):
    browser.open(audit[0])
    for name in DRILLS[:3]:
        browser.click(".run > summary", name)
    for at in range(1, 4):
        browser.click(f".run:nth-child({at} of [open]) .copy")
        browser.until(f"all('.copy')[{at - 1}].innerText === 'Copied'")
    assert browser.texts(".copy") == ["Copy", "Copy", "Copied"]
    assert browser.texts(".put-back") == []
    browser.click(".filter input")
    browser.paste()
    assert "--drill single_call --" in browser.value("one('.filter input').value")


def test_a_redacted_command_says_what_to_put_back(browser, tmp_path):
    flags = [*AUDIT[:3], "--drill=cut_off", "--prompt=Where is ACME-7?", r"--redact=ACME-\d"]
    address, terminal = write_page(tmp_path, *flags, app=THREE_BUGS)
    browser.open(address)
    command = shlex.split(browser.value("one('.command code').innerText").partition(" -- ")[0])
    assert {r"--redact=ACME-\d", "--prompt=Where is [REDACTED]?"} <= set(command)
    (note,) = browser.texts(".put-back")
    assert "[REDACTED] stands for in --prompt" in note and note in terminal


def test_agents_turns_and_the_provider_show(browser, suite):
    open_test(browser, suite, "test_agents")
    assert browser.texts(".agents dd") == ["You route. lookup", "You refund. refund"]
    assert browser.texts(".speakers") == ["Turn 1 · Agent 1", "Agent 2", "Turn 2"]
    assert browser.texts(".about") == ["openai · m · chat completions"]
    assert browser.texts(".gaps code") == ["only_offered", "refund"]


def test_several_providers_and_unwatched_tools_show(browser, suite, tmp_path):
    run = next(run for run in suite[1] if "Paris" in run["name"])
    first, second = run["timeline"]
    timeline = [first, {**second, "provider": "deepseek", "model": "big"}]
    changed = {**run, "timeline": timeline, "unwatched_tools": ["lookup"]}
    reports.write([changed], html=tmp_path / "r.html")
    browser.open((tmp_path / "r.html").as_uri())
    assert browser.texts(".brand") == ["tooldrill · openai, deepseek"]
    assert browser.texts(".speakers")[1] == "deepseek · big · chat completions"
    assert "not watched" in browser.texts(".gaps li")[0]
    assert browser.texts(".gaps code") == ["lookup"]


def test_any_name_has_an_address_of_its_own(browser, suite, tmp_path):
    name = "a&run=b #100% + 東"
    runs = [{**suite[1][0], "name": each} for each in ("constructor", name, name)]
    reports.write(runs, html=tmp_path / "r.html")
    browser.open((tmp_path / "r.html").as_uri())
    browser.click(".run:last-child > summary")
    browser.open(browser.until("location.hash && location.href"))
    assert browser.value("all('.run').map((row) => row.open)") == [False, False, True]


def test_users_show(browser, suite):
    open_test(browser, suite, "test_users")
    assert browser.texts(".speakers") == ["User 1 · Turn 1", "Turn 2", "User 2 · Turn 1"]


OUTCOMES = """
import pytest
from support.tiny import Tiny

@pytest.fixture
def database():
    raise OSError("no database")

def test_asserts(drill):
    drill.play({"say": "Sunny."})
    assert Tiny().ask() == "Rainy."

def test_errs(database, drill):
    pass

@pytest.mark.skip(reason="not today")
def test_skipped(drill):
    pass

@pytest.mark.xfail(reason="no forecast yet")
def test_xfails(drill):
    test_asserts(drill)
"""


def test_a_test_that_ends_by_itself_has_pytests_word_and_its_reason(browser, tmp_path):
    run_pytest(OUTCOMES, "--drill-html=r.html", folder=tmp_path)
    browser.open((tmp_path / "r.html").as_uri())
    assert browser.texts(".tests")[0].endswith("1 failed, 1 skipped, 1 xfailed, 1 error")
    assert browser.texts(".run .tag") == ["failed", "error", "skipped", "xfailed"]
    reasons = ["'Sunny.' == 'Rainy.'", "no database", "not today", "no forecast yet"]
    for gist, reason in zip(browser.texts(".run .gist"), reasons, strict=True):
        assert reason in gist


def test_what_an_app_says_stays_text(browser, suite):
    open_test(browser, suite, "test_markup")
    browser.click(".raw > summary")
    shown = NASTY.replace("\x1b", r"\u001b").replace("\u202e", r"\u202e")
    assert browser.texts(".said") == [shown] * 3
    assert browser.value("[document.images.length, document.title.includes('hacked')]") == [
        0,
        False,
    ]


def test_the_keyboard_reaches_a_conversation(browser, audit):
    browser.open(audit[0])
    for _ in range(20):
        browser.press(TAB)
        if browser.value("document.activeElement.matches('.cause a')"):
            break
    browser.press(ENTER)
    assert browser.value("document.activeElement.matches('.run[open] > summary:focus-visible')")
    browser.press(TAB + ENTER)
    assert browser.texts(".raw[open] pre")[0].startswith("POST /v1/chat/completions")


LOW_CONTRAST = """(() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const light = (colour) => {
        pen.fillStyle = colour, pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((part) => part / 255)
            .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (node, colour = getComputedStyle(node).backgroundColor) =>
        colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    return all("main *").filter((node) => {
        const ratio = light(getComputedStyle(node).color) / light(behind(node));
        const hasText = [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE);
        return hasText && Math.max(ratio, 1 / ratio) < 4.5;
    }).map((node) => node.outerHTML);
})()"""


def test_all_text_has_the_contrast_that_wcag_aa_asks(browser, audit, replay):
    for address in (audit[0] + "#run=parallel_calls", audit[0] + "#run=cut_off", replay):
        browser.open(address)
        assert browser.value(LOW_CONTRAST) == []
        browser.darken()
        assert browser.value(LOW_CONTRAST) == []


def test_a_thousand_runs_are_drawn_only_when_opened(browser, suite, tmp_path):
    address, began = copies(suite, tmp_path / "r.html", range(1000)), time.monotonic()
    browser.open(address)
    browser.click(".run > summary", "[999]")
    assert browser.value("[all('.run').length, all('.sequence').length]") == [1000, 1]
    assert time.monotonic() - began < 30

"""Chromium and Firefox, driven over WebDriver BiDi. Neither can reach anything but local files."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import time
from itertools import count

import psutil
import pytest

CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.auto": False,
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
TAB, ENTER, _CONTROL = "\ue004", "\ue007", "\ue009"
DESKTOP, PHONE = (1280, 800), (390, 844)
_HELPERS = """
const all = (css) => [...document.querySelectorAll(css)].filter((n) => n.checkVisibility());
const one = (css, text = "") => all(css).find((node) => node.innerText.includes(text));
const box = (node) => node.getBoundingClientRect();
"""


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.fail(f"{names[0]} is not on PATH: .ci/run shows how to install it")


def _chromium(folder):
    options = {
        "binary": _program("chromium"),
        "args": [*CHROMIUM_FLAGS, f"--user-data-dir={folder}"],
    }
    command = [_program("chromedriver"), "--port=0"]
    return command, r"successfully on port (\d+)", {"goog:chromeOptions": options}


def _firefox(folder):
    lines = (
        f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in FIREFOX_PREFERENCES.items()
    )
    (folder / "user.js").write_text("\n".join(lines))
    command = [_program("firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", folder]
    return [*command, "--remote-debugging-port=0"], r"listening on ws://127.0.0.1:(\d+)", {}


@contextlib.contextmanager
def started(name, folder):
    """A browser, with its profile in `folder`."""
    from websocket import create_connection

    command, ready, capabilities = {"chromium": _chromium, "firefox": _firefox}[name](folder)
    env = {**os.environ, "HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"}
    env["MOZ_REMOTE_SETTINGS_DEVTOOLS"] = "1"  # or it ignores the preference for that server
    log = folder / "output.txt"
    with log.open("w") as output:
        process = psutil.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT)
    try:
        port = eventually(lambda: re.search(ready, log.read_text()), seconds=120)[1]
        socket = create_connection(f"ws://127.0.0.1:{port}/session", 120, suppress_origin=True)
        with contextlib.closing(socket):
            yield Browser(name, socket, capabilities)
    finally:
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def eventually(get, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := get()):
        assert time.monotonic() < deadline, "it did not come true in time"
        time.sleep(0.05)
    return value


class Browser:
    """One tab at a time. Clicks and keys are real input. Scripts have `all`, `one` and `box`."""

    def __init__(self, name, socket, capabilities):
        self.name, self._socket, self._ids, self._tab = name, socket, count(1), None
        self.errors = []  # that a page threw, or that its policy reported
        self._send("session.new", capabilities={"alwaysMatch": capabilities})
        self._send("session.subscribe", events=["log.entryAdded"])

    def _send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != number:
            if message.get("params", {}).get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _in_tab(self, method, **params):
        return self._send(method, context=self._tab, **params)

    def open(self, address, size=DESKTOP):
        """In a new tab, which knows nothing of the last."""
        new = self._send("browsingContext.create", type="tab")["context"]
        if self._tab:
            self._in_tab("browsingContext.close")
        self._tab = new
        self._in_tab("browsingContext.activate")
        self._in_tab("browsingContext.setViewport", viewport={"width": size[0], "height": size[1]})
        self.go(address)

    def go(self, address):
        self._in_tab("browsingContext.navigate", url=address, wait="complete")

    def reload(self):
        self._in_tab("browsingContext.reload", wait="complete")

    def travel(self, steps):
        """Back, or forward."""
        self._in_tab("browsingContext.traverseHistory", delta=steps)

    def value(self, expression):
        code = (
            f"(async () => {{ {_HELPERS} return JSON.stringify(await ({expression}) ?? null) }})()"
        )
        target = {"context": self._tab}
        done = self._send("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"]["value"])

    def until(self, expression):
        def value():
            with contextlib.suppress(AssertionError):  # the page may be on its way
                return self.value(expression)

        return eventually(value)

    def texts(self, selector):
        """Of those that can be seen, each on one line."""
        found = self.value(f"all({json.dumps(selector)}).map((node) => node.innerText)")
        return [" ".join(text.split()) for text in found]

    def settle(self):
        self.value("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 20)))")

    def click(self, selector, text=""):
        node = f"one({json.dumps(selector)}, {json.dumps(text)})"
        self.value(f"{node}.scrollIntoView({{block: 'nearest'}})")
        at = self.value(f"{node}.getClientRects()[0]")
        move = {"type": "pointerMove", "x": int(at["x"] + 8), "y": int(at["y"] + at["height"] / 2)}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [move, *presses])

    def press(self, keys):
        self._perform("key", [{"type": t, "value": k} for k in keys for t in ("keyDown", "keyUp")])

    def paste(self):
        keys = [("keyDown", _CONTROL), ("keyDown", "v"), ("keyUp", "v"), ("keyUp", _CONTROL)]
        self._perform("key", [{"type": kind, "value": key} for kind, key in keys])

    def _perform(self, device, actions):
        self._in_tab(
            "input.performActions", actions=[{"type": device, "id": device, "actions": actions}]
        )
        self.settle()

    def darken(self):
        """Apply the page's rules for a dark screen."""
        rules = "[...document.styleSheets[0].cssRules]"
        self.value(
            f"{rules}.find((r) => r.conditionText?.includes('dark')).media.mediaText = 'all'"
        )

    def screenshot(self, path, origin="viewport"):
        picture = self._in_tab("browsingContext.captureScreenshot", origin=origin)
        path.write_bytes(base64.b64decode(picture["data"]))

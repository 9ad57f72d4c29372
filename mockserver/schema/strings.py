"""Plausible and harmless text for a string's format, name or description.

Hosts, addresses and phone numbers are reserved ones: a tool that acts on one reaches nobody.
"""

from __future__ import annotations

import base64
import re
from typing import Any

from tooldrill.mockserver.support.values import as_str

FREE_TEXT = "test {marker}"
_DATE = "2030-01-{day:02}"
_DATE_TIME = _DATE + "T12:00:00Z"
_EMAIL = "{marker}@example.invalid"
_HOST = "{marker}.example.invalid"
_URL = "https://example.invalid/{marker}"
_FILE = "tooldrill-{marker}.txt"
_SLUG = "tooldrill-{marker}"
_IP = "192.0.2.{day}"
_UUID = "00000000-0000-{version}000-8000-{{n:012}}"


def _table(rows: dict[str, str]) -> dict[str, str]:
    return {key: form for keys, form in rows.items() for key in keys.split()}


# Those of JSON Schema and OpenAPI, and those that pydantic and zod add.
_BY_FORMAT = _table(
    {
        "date-time datetime": _DATE_TIME,
        "date": _DATE,
        "time": "12:{day:02}:00Z",
        "partial-time": "12:{day:02}:00",
        "duration time-delta": "P{day}D",
        "email idn-email": _EMAIL,
        "name-email": f"Test <{_EMAIL}>",
        "hostname idn-hostname": _HOST,
        "uri url iri uri-template": _URL,
        "multi-host-uri": "postgresql://example.invalid/{marker}",
        "uri-reference iri-reference json-pointer": "/{marker}",
        "relative-json-pointer": "0/{marker}",
        "ipv4 ipvanyaddress": _IP,
        "ipv6": "2001:db8::{day}",
        "ipv4network ipv4interface ipvanynetwork ipvanyinterface cidrv4": _IP + "/32",
        "ipv6network ipv6interface cidrv6": "2001:db8::{day}/128",
        "uuid guid": _UUID.format(version=4),
        **{f"uuid{version}": _UUID.format(version=version) for version in range(1, 9)},
        "base64 base64url byte": "{base64}",
        "jwt": "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.e30.{base64}",
        "path file-path": _FILE,
        "directory-path": _SLUG,
        "regex": "{marker}",
        "json-string": '"{marker}"',
        "color": "#{n:06x}",
        "phone e164": "+120255501{day:02}",
        "mac": "00:00:5e:00:53:{day:02}",
        "emoji": "🌧",
        "zoneinfo": "UTC",
        "decimal fraction int32 int64": "{day}",
    }
)
# What a pattern often spells out. Characters picked by chance would make no date, or a real host.
USUAL = (
    *(_DATE, _DATE_TIME, _DATE + "T12:00:00.000Z", _DATE + "T12:00:00", _DATE + "T12:00Z"),
    *(_DATE + " 12:00:00", "2030-01", "12:{day:02}:00", "12:{day:02}", _EMAIL, _URL, _HOST),
    *(_BY_FORMAT[name] for name in "ipv4 ipv6 cidrv4 cidrv6 e164 uuid4 uuid7 uuid6 jwt".split()),
)
# By a name's last word, or its last two run together.
_BY_WORD = _table(
    {
        "email mail recipient sender to cc bcc toaddress fromaddress": _EMAIL,
        "url uri link href website webpage endpoint webhook": _URL,
        "host hostname domain": _HOST,
        "ip": _IP,
        "datetime timestamp at since until deadline": _DATE_TIME,
        "date day": _DATE,
        "birthday birthdate dob": "1990-01-{day:02}",
        "timezone tz": "UTC",
        "path pathname file filename filepath": _FILE,
        "folder dir dirname directory cwd workdir": _SLUG,
        "command cmd cmdline shell bash": "echo {marker}",
        "script sourcecode pythoncode python": "print('{marker}')",
        "sql": "SELECT '{marker}'",
        "expr expression formula equation": "{n} + 1",
        "phone telephone mobile": "+1-202-555-01{day:02}",
        "id code key token cursor": "{marker}",
        "uuid guid": _BY_FORMAT["uuid"],
        "sha commitid": "{n:040x}",
        "owner org organization repo repository branch ref tag slug": _SLUG,
        "user username login actor assignee reviewer": _SLUG,
        "city location address place": "Paris {marker}",
        "body content description message note prompt subject summary title": FREE_TEXT,
    }
)
# Words that leave the meaning to the one before, as in `file_name` and `email_address`.
_CARRIERS = {*"address arg input line list name number query str string text value".split()}
_PREPOSITIONS = {"of", "to", "for", "from", "in", "with"}
_LATER = {"end", "until", "before", "checkout", "return"}
_BY_DESCRIPTION = (
    (r"YYYY-MM-DD(?![T ]HH)", _DATE),
    (r"ISO[ -]?8601 duration", _BY_FORMAT["duration"]),
    (r"ISO[ -]?8601|RFC ?3339|YYYY-MM-DDT", _DATE_TIME),
    (r"\bhex\b.* without .?#", "{n:06x}"),
    (r"\bhex colou?r", _BY_FORMAT["color"]),
)


def is_free_text(value: Any) -> bool:
    """Say whether any other words would do in place of this value that we made up."""
    return isinstance(value, str) and value.startswith(("test td", "Paris td"))


def of_format(schema: dict[str, Any]) -> str | None:
    """Return the template for the format that the schema asks for, if we know it."""
    for key in ("format", "contentEncoding"):
        if form := _BY_FORMAT.get(as_str(schema.get(key))):
            return form
    return None


def of_meaning(name: str, description: str) -> str:
    """Choose a template by a name's whole words, so that `capacity` is not taken for a city."""
    words = _words(name)
    if words == ["code"]:
        return _BY_WORD["script"]
    if "birth" in words and {"date", "day"} & {*words}:
        return _BY_WORD["birthday"]
    # In `path_to_file` and `number_of_days`, what it is comes first.
    cut = next((i for i, word in enumerate(words[1:], 1) if word in _PREPOSITIONS), len(words))
    words = words[:cut]
    form = None
    while words:
        form = _known("".join(words[-2:])) or _known(words[-1]) or form
        if words.pop() not in _CARRIERS:
            break
    told = (form for sign, form in _BY_DESCRIPTION if re.search(sign, description, re.IGNORECASE))
    if form in (None, _DATE_TIME) and "query" not in _words(name):
        return next(told, form or FREE_TEXT)
    return form or FREE_TEXT


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def _known(word: str) -> str | None:
    singulars = word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
    return next((_BY_WORD[each] for each in singulars if each in _BY_WORD), None)


def written(form: str, n: int, name: str = "") -> str:
    """Fill in a template for the `n`th value. The end of a range comes after its start."""
    marker = f"td{n}x"
    whole_blocks = marker + " " * (-len(marker) % 3)  # which need no padding in either alphabet
    encoded = base64.b64encode(whole_blocks.encode()).decode()
    day = n % 28 + 1 + bool(_LATER.intersection(_words(name)))
    return form.format(marker=marker, n=n, day=day, base64=encoded)

"""A reply's head and body leave in one write, and a head with no body is not held for long."""

import asyncio
from unittest.mock import Mock, call

import pytest

from tooldrill.mockserver.http.transport import JoiningTransport

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        (lambda joining: joining.write(b"{}"), [call.write(HEAD + b"{}")]),
        (lambda joining: joining.write(HEAD), [call.write(HEAD + HEAD)]),
        (lambda joining: None, [call.write(HEAD)]),
        (lambda joining: joining.close(), [call.write(HEAD), call.close()]),
    ],
    ids=["a body", "a body that looks like a head", "nothing", "the connection's end"],
)
def test_what_follows_a_head(then, expected):
    socket = Mock()
    socket.is_closing = lambda: False

    async def reply():
        joining = JoiningTransport(socket, asyncio.get_running_loop())
        joining.write(HEAD)
        then(joining)
        await asyncio.sleep(0)

    asyncio.run(reply())
    assert socket.mock_calls == expected

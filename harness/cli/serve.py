"""The `serve` command: a standalone server that judges requests as they come."""

from __future__ import annotations

import sys
import threading
from argparse import Namespace
from functools import partial

from tooldrill.harness.control.app import create_app
from tooldrill.harness.control.posted_runs import PostedRuns
from tooldrill.harness.control.shared_run import SharedRun
from tooldrill.mockserver.http.origins import Origins
from tooldrill.mockserver.http.server import Server

from . import inputs


def serve(options: Namespace) -> int:
    files = inputs.files_of(options)
    settings = inputs.settings_of(options)
    shared = SharedRun(files, settings)
    posted = PostedRuns(shared.sessions, settings)
    origins = Origins(options.host, options.allow_host)
    app = partial(create_app, shared, posted, origins)
    server = Server(options.host, options.port, app, shared.sessions, origins)
    try:
        print(server.base_url, flush=True)
        while True:
            threading.Event().wait(0.5)  # in slices, since Windows cannot interrupt a wait
            server.soon(posted.free_idle)
    except KeyboardInterrupt:
        server.close()
    from tooldrill.harness.reports.terminal import Terminal

    from .runner import data_of, finish

    data = data_of(shared.run(), options)
    Terminal(sys.stderr).run(data)
    return finish([data], options)

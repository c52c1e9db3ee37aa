"""Runs localstripe on loopback and in memory.

Its own command listens on every interface, and keeps its state in one fixed file.
"""

import sys

from aiohttp import web
from localstripe.resources import store  # type: ignore[import-untyped]
from localstripe.server import app  # type: ignore[import-untyped]

if __name__ == "__main__":
    store.dump_to_disk = lambda: None
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)

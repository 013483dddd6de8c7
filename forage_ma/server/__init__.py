"""The worlds over TCP: `python -m forage_ma.server`, and a client for it."""

from forage_ma.server.client import Client, Gone, ServerError
from forage_ma.server.service import local_server

__all__ = ["Client", "Gone", "ServerError", "local_server"]

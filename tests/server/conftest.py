import logging

import pytest

from forage_ma.server import local_server
from tests.server.wire import Wire


@pytest.fixture
def ports(caplog):
    """A running server. A fault that its event loop would only log fails the test."""
    with local_server() as ports:
        yield ports
    records = caplog.get_records("call") + caplog.records
    assert not [r for r in records if r.name == "asyncio" and r.levelno >= logging.ERROR]


@pytest.fixture
def connect():
    wires = []

    def connect(port, greeted=True, host="127.0.0.1"):
        wires.append(Wire(port, host))
        if greeted:
            assert wires[-1].receive() == "200 Speak, friend, and ente(r)\r\n"
        return wires[-1]

    yield connect
    for wire in wires:
        wire.socket.close()

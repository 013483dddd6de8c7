import contextlib
import random
import socket
import struct
import time

import pytest

from benchmarks.server import crowd
from forage_ma.server import connections, limits, local_server
from tests.server.wire import eventually

DEFAULT, WOOD1 = "<0.97.0>", "<0.99.0>"


def flood(wire, line):
    """Send until the server stops reading, and never read. The bytes that it took."""
    wire.socket.settimeout(0.3)
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < 2**26:
            sent += wire.socket.send(line * 10_000)
    return sent


def test_lf_blank_lines_and_any_split_of_the_bytes_change_nothing(ports, connect):
    agent = connect(ports.port)
    agent.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in f"\ufeff\r\n\n world  load {DEFAULT} \n \t\r\nmove 3\r\n\nquit\n".encode():
        agent.socket.sendall(bytes([byte]))
    assert agent.rest().split("\r\n")[1:] == ["201 success 0:OO.....O", "200 good bye", ""]


def test_a_piped_script_gets_every_reply_in_order(ports, connect):
    agent = connect(ports.port)
    agent.socket.sendall(f"world load {DEFAULT}\n".encode() + b"move 1\nmove 0\n" * 1000)
    agent.socket.shutdown(socket.SHUT_WR)
    assert [line[:3] for line in agent.rest().splitlines()] == ["200"] + ["203", "201"] * 1000


def test_nothing_after_quit_is_carried_out(ports, connect):
    control = connect(ports.ctl_port)
    control.socket.sendall(f"quit\nworld destroy {DEFAULT}\n".encode())
    assert control.rest() == "200 good bye\r\n"
    assert DEFAULT in connect(ports.port).say("world list")


@pytest.mark.parametrize("how", ["closed", "reset", "mid-line", "clogged"])
def test_a_dropped_connection_frees_its_cell(ports, connect, how):
    agent, other = connect(ports.port), connect(ports.port)
    agent.say(f"world load {WOOD1}")
    assert other.say(f"world load {WOOD1}") == "403 access denied"
    if how == "reset":
        agent.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif how == "mid-line":
        agent.socket.sendall(b"mov")
    elif how == "clogged":
        flood(agent, b"help\n")
    agent.socket.close()
    eventually(lambda: other.say(f"world load {WOOD1}").startswith("200"))


def test_time_slice_spaces_one_foragers_moves_and_holds_up_nobody_else(ports, connect):
    control, slow, other = connect(ports.ctl_port), connect(ports.port), connect(ports.port)
    for wire in (control, slow, other):
        wire.say(f"world load {DEFAULT}")
    control.say("options time_slice 50")
    start = time.monotonic()
    assert [slow.say("move 0")[:3] for _ in range(4)] == ["201"] * 4
    assert time.monotonic() - start >= 0.15

    control.say("options time_slice 60000")
    assert slow.say("environ").startswith("102")
    slow.socket.sendall(b"move 0\r\n")
    assert other.say("move 0").startswith("201")
    control.say("drop all")
    assert slow.rest() == "301 dead\r\n200 good bye\r\n"


def seated_under(time_slice, ports, connect):
    """The one forager that WOOD1 has room for, and an operator of that world."""
    agent, control = connect(ports.port), connect(ports.ctl_port)
    for wire in (agent, control):
        wire.say(f"world load {WOOD1}")
    control.say(f"options time_slice {time_slice}")
    return agent, control


@pytest.mark.parametrize("moves", [2, 5000])
@pytest.mark.parametrize("reads", [False, True], ids=["deaf", "reading"])
def test_a_client_that_closes_while_a_move_waits_frees_its_seat(ports, connect, moves, reads):
    agent, control = seated_under(60_000, ports, connect)
    agent.socket.sendall(b"move 0\r\n" * moves)
    if reads:  # Its socket then closes with no reset, just as a piped script's input ends.
        assert agent.receive().startswith("201")
    agent.socket.close()
    eventually(lambda: "WOOD1 55 15 0 1" in control.say("world list"))


@pytest.mark.parametrize(("time_slice", "codes"), [(20, "201 201 201"), (60_000, "201 200")])
def test_a_piped_script_waits_out_only_a_short_time_slice(ports, connect, time_slice, codes):
    agent, _ = seated_under(time_slice, ports, connect)
    agent.socket.sendall(b"move 0\r\n" * 3)
    agent.socket.shutdown(socket.SHUT_WR)
    assert [line[:3] for line in agent.rest().splitlines()] == codes.split()


def test_a_shortened_time_slice_releases_a_waiting_move(ports, connect, monkeypatch):
    monkeypatch.setattr(connections, "GRACE", 0.05)
    agent, control = seated_under(60_000, ports, connect)
    assert agent.say("move 0\r\nmove 1").startswith("201")
    control.say("world list")  # By now the second move waits.
    control.say("options time_slice 0")
    assert agent.receive().startswith("203")


@pytest.mark.parametrize(
    "start",
    [
        b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"\r\nOPTIONS * HTTP/1.1\r\n\r\n",
        b"brew /pot HTTP/1.1\r\n\r\n",
        b"POST /" + b"a" * 200_000 + b" HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01\x02\x00\n",
    ],
    ids=["post", "options", "any method", "long path", "tls"],
)
def test_a_connection_that_starts_like_http_is_closed_unheard(ports, connect, start):
    for port in (ports.port, ports.ctl_port):
        browser = connect(port)
        with contextlib.suppress(ConnectionError):
            browser.socket.sendall(start + f"world destroy {DEFAULT}\r\nshutdown\r\n".encode())
        assert browser.rest() == ""
    assert DEFAULT in connect(ports.port).say("world list")


def test_a_line_may_reach_the_limit_but_not_pass_it(ports, connect):
    agent = connect(ports.port)
    assert agent.say("x" * limits.MAX_AGENT_LINE) == "400 unknown command"
    agent.socket.sendall(b"x" * (limits.MAX_AGENT_LINE + 1))
    assert agent.rest() == "300 bad argument\r\n200 good bye\r\n"


def test_the_largest_map_fits_in_a_line(ports, connect):
    rows = ["." * limits.MAX_SIDE] * limits.MAX_SIDE
    control = connect(ports.ctl_port)
    assert control.say(f"world spawn {'|'.join(rows)}").startswith("106")
    assert "unknown 256 256 0 0" in control.say("world list")


def test_a_full_agent_port_turns_agents_away_but_not_operators(monkeypatch, connect):
    monkeypatch.setattr(limits, "MAX_AGENTS", 2)
    with local_server() as ports:
        first, _ = connect(ports.port), connect(ports.port)
        assert connect(ports.port, greeted=False).rest() == "403 access denied\r\n200 good bye\r\n"
        assert connect(ports.ctl_port).say("world list").startswith("105")
        first.say("quit")
        eventually(lambda: connect(ports.port, greeted=False).receive().startswith("200"))


def test_a_client_that_floods_and_never_reads_is_throttled_and_harms_nobody(monkeypatch, connect):
    monkeypatch.setattr(connections, "LINGER", 0.05)
    with local_server() as ports:
        deaf, other = connect(ports.port), connect(ports.port)
        assert flood(deaf, b"help\n") < 2**26
        other.say(f"world load {DEFAULT}")
        assert {other.say("move 0") for _ in range(50)} == {"201 success 0:OO...OOO"}


def test_a_client_that_reads_late_loses_nothing(ports, connect):
    agent = connect(ports.port)
    agent.socket.sendall(b"help\n" * 15_000 + b"quit\n")
    time.sleep(0.5)
    assert agent.rest().count("103 EOL\r\n") == 15_000


def test_random_bytes_get_refusals_and_leave_the_server_running(ports, connect):
    noise = random.Random(0)
    for port in (ports.port, ports.ctl_port):
        wire = connect(port)
        lines = [b"x" + noise.randbytes(40).replace(b"\n", b"") for _ in range(300)]
        wire.socket.sendall(b"\n".join([*lines, b"quit\n"]))
        assert wire.rest() == "400 unknown command\r\n" * 300 + "200 good bye\r\n"


def test_shutdown_says_good_bye_to_everyone(ports, connect):
    forager, idler, control = connect(ports.port), connect(ports.port), connect(ports.ctl_port)
    forager.say(f"world load {DEFAULT}")
    assert control.say("shutdown") == "200 good bye"
    assert forager.rest() == "501 world destroyed\r\n200 good bye\r\n"
    assert idler.rest() == "200 good bye\r\n"


def test_many_clients_at_once_lose_and_cross_no_reply(ports):
    wrong, _ = crowd(ports.port, ports.ctl_port, n_clients=200, n_moves=10)
    assert wrong == 0

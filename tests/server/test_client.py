import re
import runpy
import socket
import sys
from pathlib import Path

import pytest

from forage_ma.server import Client, Gone, ServerError

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_client_joins_by_name_or_id_and_reads_its_moves(ports):
    with Client(port=ports.port) as first, Client(port=ports.port) as second:
        world = first.join("defaultMap", 5, 5)
        assert world == ("<0.97.0>", "defaultMap", 5, 5, 0, 4)
        second.join(world.id, 4, 5)
        assert first.look() == ("environ", 0, "FOOOOO*O")
        assert first.move(7) == ("staffed", 0, "FOOOOO*O")
        assert first.move(1) == ("food", 1000, "OOOO.*OO")


def test_refusals_are_errors_that_leave_the_client_usable(ports):
    with Client(port=ports.port) as first, Client(port=ports.port) as second:
        first.join("WOOD1")
        with pytest.raises(ServerError, match="'WOOD1' is full"):
            second.join("WOOD1")
        with pytest.raises(ServerError, match=r"no world 'wood'.*<0\.99\.0> 'WOOD1'"):
            second.join("wood")
        with pytest.raises(ServerError, match="300 bad argument"):
            first.move(9)
        with pytest.raises(ValueError, match="one line"):
            first.ask("move 1\nquit")
        assert first.move(1).outcome == "blocked"


def test_a_forager_that_is_put_out_is_gone(ports):
    with Client(port=ports.port) as agent, Client(port=ports.ctl_port) as control:
        control.ask(f"world load {agent.join('defaultMap').id}")
        assert control.ask("map")[0] == "100  *1 .  .  .  . "
        control.ask("drop all")
        with pytest.raises(Gone, match="301 dead"):
            agent.move(0)


def test_no_server_is_an_error_that_says_how_to_start_one():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ServerError, match=r"python -m forage_ma\.server"):
            Client(port=silent.getsockname()[1])


def test_the_heedful_example_never_bumps_and_eats_more_than_the_random_one(
    ports, monkeypatch, capsys
):
    def run(agent):
        flags = ["--port", str(ports.port), "--moves", "400", "--seed", "0"]
        monkeypatch.setattr(sys, "argv", ["agent", *flags])
        runpy.run_path(str(EXAMPLES / f"server_{agent}_agent.py"), run_name="__main__")
        return [int(number) for number in re.findall(r"\d+", capsys.readouterr().out)]

    random_meals, _ = run("random")
    meals, moves, bumps = run("heedful")
    assert (moves, bumps) == (400, 0)
    assert meals > 5 * random_meals > 0

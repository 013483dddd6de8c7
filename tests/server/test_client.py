import re
import runpy
import socket
import sys
import time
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
        with pytest.raises(ServerError, match="403 access denied"):
            second.join("restrictiveDemo", 1, 1)
        with pytest.raises(ServerError, match=r"no world 'wood'.*<0\.99\.0> 'WOOD1'"):
            second.join("wood")
        with pytest.raises(ServerError, match="300 bad argument"):
            first.move(9)
        with pytest.raises(ValueError, match="one line"):
            first.ask("move 1\nquit")
        assert first.move(1).outcome == "blocked"


@pytest.mark.parametrize("start", [(), (2, 1)])
def test_a_full_world_is_an_error_that_names_those_with_room(ports, start):
    with Client(port=ports.port) as first, Client(port=ports.port) as second:
        first.join("WOOD1")
        with pytest.raises(ServerError) as refusal:
            second.join("WOOD1", *start)
    assert str(refusal.value) == (
        "the world 'WOOD1' is full. "
        "There is room in: <0.97.0> 'defaultMap', <0.98.0> 'restrictiveDemo'"
    )


def test_a_world_with_no_vacant_cell_is_full_too(ports):
    with (
        Client(port=ports.port) as first,
        Client(port=ports.port) as second,
        Client(port=ports.ctl_port) as control,
    ):
        for world in control.worlds():
            control.ask(f"world destroy {world.id}")
        control.ask("world spawn F")
        first.join("unknown")
        with pytest.raises(ServerError, match=r"'unknown' is full\. No other has room"):
            second.join("unknown")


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


@pytest.fixture
def example(ports, monkeypatch, capsys):
    """Runs an example agent, and gives the lines that it printed."""

    def example(agent):
        flags = ["--port", str(ports.port), "--moves", "400", "--seed", "0"]
        monkeypatch.setattr(sys, "argv", ["agent", *flags])
        runpy.run_path(str(EXAMPLES / f"server_{agent}_agent.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return example


def test_the_heedful_example_never_bumps_and_eats_more_than_the_random_one(example):
    random_meals, _ = map(int, re.findall(r"\d+", example("random")[-1]))
    meals, moves, bumps = map(int, re.findall(r"\d+", example("heedful")[-1]))
    assert (moves, bumps) == (400, 0)
    assert meals > 5 * random_meals > 0


@pytest.mark.parametrize("agent", ["random", "heedful"])
def test_an_example_prints_its_number_and_on_ctrl_c_its_tally(example, monkeypatch, agent):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", interrupt)
        joined, tally = example(agent)
    assert joined == "forager 100 in WOOD1"
    assert tally.startswith("ate 0 times in 1 moves")

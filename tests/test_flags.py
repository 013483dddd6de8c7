import shlex
import warnings

import pytest

from forage_ma import ConfigError, ForageError, WorldConfig, world_config
from forage_ma.flags import Parser, command, section_of, world_of


def read(line):
    parser = Parser("forage", "Look at a world.")
    parser.add_world("regrow")
    return parser.read(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("", {}),
        ("--world.n-agents 3", {"n_agents": 3}),
        ("--world.n_agents=3", {"n_agents": 3}),
        ("--world.wrap", {"wrap": True}),
        ("--world.static-food False", {"static_food": False}),
        ("--world.no-static-food", {"static_food": False}),
        ("--world.fitness-dead -1e3", {"fitness_dead": -1000}),
        ("--world.moves 1 3,5", {"moves": (1, 3, 5)}),
        ("--world.observe energy Position", {"observe": ("position", "energy")}),
        ("--world.start-positions 0,1 2,0", {"start_positions": [(0, 1), (2, 0)]}),
        ("--world.map '*.F|...'", {"map": "*.F|..."}),
    ],
)
def test_flags_are_options_over_the_scenario(line, options):
    assert world_of(read(line)) == world_config("regrow", **options)


def test_only_given_flags_form_a_layer_and_values_keep_their_underscores():
    flags = read("--scenario crowd --world.map_file=my_map.txt")
    assert (flags.scenario, section_of(flags, "world")) == ("crowd", {"map_file": "my_map.txt"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--world.n-agent 3", "Did you mean '--world.n-agents'"),
        ("--sight 3", "Did you mean '--world.sight'"),
        ("--senario crowd", "Did you mean '--scenario'"),
        ("--scenario crowds", "Did you mean 'crowd'"),
        ("--world.sight", "--world.sight: expected one argument"),
        ("--world.sight far", "sight must be a whole number from 1 up to 15, not 'far'"),
        ("--world.fitness-dead -inf", "fitness_dead must be a finite number"),
        ("crowd", "unrecognized arguments: crowd"),
    ],
)
def test_a_wrong_flag_is_named(line, message):
    with pytest.raises(ConfigError, match=message):
        world_of(read(line))


def test_help_lists_every_option(capsys):
    with pytest.raises(SystemExit) as stop:
        read("--help")
    shown = capsys.readouterr().out
    assert stop.value.code == 0
    assert all(f"--world.{name.replace('_', '-')} " in shown for name in WorldConfig.model_fields)


@pytest.mark.parametrize(
    ("error", "status", "shown"),
    [
        (ConfigError("no such map"), 2, "error: no such map\n"),
        (ForageError("folder in use"), 1, "error: folder in use\n"),
        (OSError("disk full"), 1, "error: disk full\n"),
        (MemoryError(), 1, "error: out of memory: use fewer worlds or a smaller map\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_command_ends_with_one_line_and_a_status(error, status, shown, capsys):
    @command
    def main(arguments):
        raise error

    assert (main([]), capsys.readouterr().err) == (status, shown)


def test_a_command_shows_a_warning_as_one_line_and_lets_a_bug_through(capsys):
    assert command(lambda arguments: warnings.warn("odd map", stacklevel=1))([]) == 0
    assert capsys.readouterr().err == "warning: odd map\n"
    with pytest.raises(ZeroDivisionError):
        command(lambda arguments: 1 // 0)([])

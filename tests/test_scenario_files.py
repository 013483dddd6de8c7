import re

import pytest

import forage_ma
from forage_ma import ConfigError
from forage_ma.server.service import scenario_worlds

ORCHARD = 'name = "orchard"\nbase = "regrow"\n[world]\nn_agents = 2\nmap_file = "maps/rows.txt"\n'


@pytest.fixture
def orchard(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/rows.txt").write_text("F.F\n...\n")
    (tmp_path / "any.toml").write_text(ORCHARD)
    return tmp_path / "any.toml"


def test_a_file_goes_where_a_name_does_and_its_map_is_relative_to_it(orchard):
    expected = forage_ma.world_config("regrow", n_agents=2, map="F.F|...")
    assert forage_ma.world_config(orchard) == forage_ma.world_config(str(orchard)) == expected
    assert len(forage_ma.parallel_env(str(orchard), n_agents=3).possible_agents) == 3
    assert scenario_worlds([str(orchard)], {}) == {"orchard": expected}


def test_a_file_is_named_for_itself_and_based_on_wood1_unless_it_says_otherwise(tmp_path):
    path = tmp_path / "My_Woods.TOML"
    path.write_bytes(b"\xef\xbb\xbf[World]\r\nN_Agents = 2\r\n")
    assert scenario_worlds([str(path)], {}) == {"my-woods": forage_ma.world_config(n_agents=2)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ('name = "Regrow"', "regrow is a built-in scenario"),
        ('name = "../up"', "name must be 1 to 40 letters"),
        ('name = "\\u0441\\u0430\\u0434"', "letters a to z"),
        ('base = "regro"', "unknown base 'regro'. Did you mean 'regrow'"),
        ("n_agents = 2", "put it under [world]"),
        ("steps = 2", "unknown key of a scenario file 'steps'"),
        ("[world]\nsight = 0", "sight must be"),
        ("[test_world]\nsight = 0", "the test world: sight must be"),
    ],
)
def test_a_bad_file_is_refused_by_its_name(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=rf"mine\.toml: .*{re.escape(message)}"):
        forage_ma.world_config(tmp_path / "mine.toml")

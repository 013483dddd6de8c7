"""A program written against the release keeps working."""

import json
from pathlib import Path

import pytest

from tests.released.surface import surface

FOLDER = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("public*.json"))}
# That was PPO's own: it took views, which no public call gives.
del RELEASES["public"]["load_policy()"]["outputs"]


@pytest.fixture(scope="module")
def today():
    return surface(FOLDER / "format-1" / "ppo-single")


@pytest.mark.parametrize(("release", "name"), [(r, n) for r in RELEASES for n in RELEASES[r]])
def test_every_name_and_flag_is_still_there_and_takes_the_same_calls(today, release, name):
    assert RELEASES[release][name].keys() <= today[name].keys()
    for member, then in RELEASES[release][name].items():
        if then is None:
            continue
        now = today[name][member]
        assert {parameter: now.get(parameter) for parameter in then} == then, member
        in_order = [parameter for parameter in then if then[parameter][0].startswith("POSITIONAL")]
        assert list(now)[: len(in_order)] == in_order, member
        assert all(now[new][1] or now[new][0].startswith("VAR") for new in now.keys() - then.keys())

"""The live page in real browsers."""

import io
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import combinations, starmap
from pathlib import Path

import pytest
from PIL import Image, ImageColor

from forage_ma.render import palette
from forage_ma.server import Client, local_server
from tests.server.wire import FREE_PORTS, announced, eventually, port_of

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
HOSTILE = "<img/src=x/onerror=document.title='taken'><script>&amp;\"'"
HEIGHT = 900
widths = pytest.mark.parametrize("width", [360, 768, 1280])


class Page:
    def __init__(self, browser, url, width=1280):
        self.browser = browser
        browser.set_screen(width, HEIGHT)
        browser.set_media("light")
        browser.get(url)
        eventually(lambda: self.status.startswith("Live"))

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.browser.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent.trim()")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def overflowing(self, selector):
        wider, taller = "e.scrollWidth > e.clientWidth", "e.scrollHeight > e.clientHeight"
        return any(self.each(selector, f"{wider} || {taller}"))

    def colours(self, *cells):
        """As painted in these cells of the first world, above a forager's number."""
        picture = Image.open(io.BytesIO(self.browser.picture())).convert("RGB")
        box = self.boxes("svg")[0]
        side = box["width"] / self.each("svg", "e.viewBox.baseVal.width")[0]
        points = [(box["x"] + (x + 0.5) * side, box["y"] + (y + 0.22) * side) for x, y in cells]
        return ["#{:02X}{:02X}{:02X}".format(*picture.getpixel(point)) for point in points]

    @property
    def status(self):
        return self.texts("#status")[0]


def overlap(a, b):
    sides = ("left", "right"), ("top", "bottom")
    return all(min(a[far], b[far]) - max(a[near], b[near]) > 0.5 for near, far in sides)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


class Stage:
    """A server with `regrow`, its operator, and foragers that stay until the test ends."""

    def __init__(self, stack):
        self._enter = stack.enter_context
        self._ports = self._enter(local_server("regrow"))
        self.control = self._enter(Client(port=self._ports.ctl_port))
        self.url = f"http://127.0.0.1:{self._ports.http_port}/"

    def spawn(self, rows, **options):
        world = self.control.ask(f"world spawn {'|'.join(rows)}")[0].split()[2]
        self.control.ask(f"world load {world}")
        self.set(**options)
        return world

    def set(self, **options):
        for name, value in options.items():
            self.control.ask(f"options {name} {value}")

    def seat(self, world, *position):
        agent = self._enter(Client(port=self._ports.port))
        agent.join(world, *position)
        return agent


@pytest.fixture
def stage(stack):
    return Stage(stack)


def test_it_shows_every_world_live_and_a_hostile_name_as_text(browser, stage):
    page = Page(browser, stage.url)
    stage.seat("defaultMap").move(3)
    eventually(lambda: page.texts("td") == ["101 *1", "2, 1", "998", "1", "0"])
    cells = page.colours((0, 0), (0, 2), (4, 3), (1, 0))
    assert cells == [palette.FREE, palette.OBSTACLE, palette.FOOD, palette.SERIES[0]]

    spawned = stage.spawn([".F"], env_name=HOSTILE, energy_moved=77)
    eventually(lambda: {HOSTILE, "77"} <= set(page.texts(".world:nth-child(2) dd")))
    assert (page.texts("h2")[1], page.texts("code")[1]) == (HOSTILE, spawned)
    assert page.texts("main img, main script") == [] and browser.title == "forage_ma worlds"

    stage.control.ask(f"world destroy {spawned}")
    eventually(lambda: len(page.texts("h2")) == 4)
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert loaded and all(name.startswith(stage.url) for name in loaded)
    assert browser.errors() == []
    stage.control.ask("shutdown")
    eventually(lambda: "does not answer" in page.status)


def test_the_documented_commands_give_three_foragers_and_a_suspended_server_is_noticed(
    browser, stack
):
    def start(command, *ports):
        words = [sys.executable, *shlex.split(command), *ports]
        process = stack.enter_context(
            subprocess.Popen(words, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.kill)
        return process

    manual = (ROOT / "docs" / "server.md").read_text(encoding="utf-8")
    (serve, _), *agents = re.findall(r"^\$ python (.*)\n(.*\n)", manual, re.MULTILINE)
    server = start(serve, *FREE_PORTS)
    said = announced("".join(server.stdout.readline() for _ in range(5)))
    for command, printed in agents:
        assert start(command, "--port", str(port_of(said["agents"]))).stdout.readline() == printed

    page = Page(browser, said["page"], 360)
    assert page.texts(".markers .badge") == [printed.split()[1] for _, printed in agents]
    eventually(lambda: min(map(int, page.texts("td:nth-child(4)"))) > 3)
    assert page.status == "Live: 4 worlds, 3 foragers"

    server.send_signal(signal.SIGSTOP)
    eventually(lambda: "does not answer" in page.status)
    server.send_signal(signal.SIGCONT)
    eventually(lambda: page.status == "Live: 4 worlds, 3 foragers")


@widths
def test_worlds_in_use_come_first_under_a_status_that_stays_in_view(browser, stage, width):
    page = Page(browser, stage.url, width)
    assert page.texts("h2") == ["regrow", "WOOD1", "restrictiveDemo", "defaultMap"]
    stage.seat("restrictiveDemo")
    eventually(lambda: page.texts("h2") == ["restrictiveDemo", "regrow", "WOOD1", "defaultMap"])
    assert page.each("details", "e.open") == [False] * 4
    browser.execute_script("scrollTo(0, 10000)")
    assert browser.execute_script("return scrollY") > 50
    assert 0 <= page.boxes("#status")[0]["top"] < 50


@widths
def test_foragers_figures_and_options_can_be_read_on_large_maps(browser, stage, width):
    for columns, rows in (55, 15), (100, 100):
        world = stage.spawn(["F" * columns] * rows, env_name="W" * 64, initial_energy=123_456)
        for i in range(25):
            stage.seat(world, columns - 2 * i, rows - i // 2).move(1)
    page = Page(browser, stage.url, width)
    page.each("details", "e.open = true")

    markers = page.boxes(".markers .badge")
    assert len(markers) == 50 and not any(starmap(overlap, combinations(markers, 2)))
    fills = page.each(".world:first-child button", "getComputedStyle(e).backgroundColor")
    assert len(set(fills)) == 25
    sizes = page.each(".markers .badge", "parseFloat(getComputedStyle(e).fontSize)")
    assert all(size == 0 or size >= 9 for size in sizes)
    assert min(gauge["width"] for gauge in page.boxes(".gauge")) >= 48
    assert not page.overflowing(".rows, dl div, dd")
    assert page.each("html", "e.scrollWidth - e.clientWidth") == [0]


@widths
def test_pressing_a_number_follows_that_forager_up_close(browser, stage, width):
    agent = stage.seat(stage.spawn(["." * 100] * 100), 70, 40)
    page = Page(browser, stage.url, width)
    whole = page.boxes("svg")[0]["width"]
    browser.find_element("css selector", "button").click()
    for _ in range(20):
        agent.move(6)
    eventually(lambda: "50, 60" in page.texts("td"))
    marker, window = page.boxes(".map .followed")[0], page.boxes(".map")[0]
    assert page.boxes("svg")[0]["width"] == 3200
    for near, far in ("left", "right"), ("top", "bottom"):
        assert window[near] + 100 < marker[near] < marker[far] < window[far] - 100
    browser.find_element("css selector", ".map .followed").click()
    assert page.boxes("svg")[0]["width"] == whole


def test_a_marker_outgrows_its_cell_only_where_it_hides_no_other(browser, stage):
    world = stage.spawn(["." * 24] * 14)
    for position in (5, 5), (6, 5), (5, 6), (7, 6), (20, 10):
        stage.seat(world, *position)
    page = Page(browser, stage.url, 390)

    def sizes():
        return page.each(".markers .badge", "parseFloat(getComputedStyle(e).fontSize)")

    markers = page.boxes(".markers .badge")
    assert not any(starmap(overlap, combinations(markers, 2)))
    assert min(markers[0]["width"], markers[0]["height"]) > 10 and markers[-1]["height"] > 15
    assert sizes()[:2] == [0, 0] and sizes()[-1] == 11  # A number is readable, or else a dot.
    browser.find_element("css selector", "button").click()
    assert min(sizes()) >= 11


def test_focus_stays_when_others_leave_and_a_restart_ends_the_following(browser, stack):
    def serve(*ports):
        words = [sys.executable, "-m", "forage_ma.server", *FREE_PORTS, *ports]
        process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        said = announced("".join(process.stdout.readline() for _ in range(4)))
        agents = [stack.enter_context(Client(port=port_of(said["agents"]))) for _ in range(4)]
        for agent, world in zip(agents, ["defaultMap"] * 3 + ["restrictiveDemo"], strict=True):
            agent.join(world)
        return process, said["page"], agents

    server, url, agents = serve()
    page = Page(browser, url)
    browser.find_element("xpath", "//button[.='102']").click()
    agents[0].close()
    agents[3].close()
    eventually(lambda: page.texts("button") == ["101", "102"])
    assert page.texts(":focus") == page.texts(".map .followed") == ["102"]
    server.kill()
    server.wait()
    serve("--http-port", re.search(r":(\d+)", url)[1])
    eventually(lambda: len(page.texts("button")) == 4)
    assert page.texts(".followed") == []


def test_energy_bars_are_in_proportion_far_above_the_initial_energy(browser, stage):
    world = stage.spawn(["..."])
    for energy in 4592, 13_698, 100:
        stage.set(initial_energy=energy)
        stage.seat(world)
    stage.set(initial_energy=1000)
    page = Page(browser, stage.url)
    shares = page.each(".bar", "e.clientWidth / e.parentElement.clientWidth")
    assert shares == pytest.approx([4592 / 20_000, 13_698 / 20_000, 100 / 20_000], abs=0.01)
    assert page.texts(".note")[0].startswith("A full bar is 20,000 energy.")
    assert page.texts(".low") == ["100"]


def test_it_follows_the_systems_theme_without_a_reload(browser, stage):
    def lightness(colour):
        return ImageColor.getcolor(colour, "L")

    stage.seat("defaultMap")
    page = Page(browser, stage.url)
    for theme, sign in ("dark", -1), ("light", 1):
        browser.set_media(theme)
        # Firefox may paint the new theme a moment after it was asked for.
        eventually(lambda sign=sign: sign * (lightness(*page.colours((2, 5))) - 128) > 0)
        card, free, wall = map(lightness, page.colours((2, 5), (1, 1), (0, 2)))
        inks = map(lightness, page.each("h2, th, #status", "getComputedStyle(e).color"))
        assert min(sign * (card - ink) for ink in inks) > 130
        assert sign * (free - wall) > 70

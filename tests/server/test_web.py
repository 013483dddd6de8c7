import contextlib
import http.client
import json

import pytest

from forage_ma.render import palette
from forage_ma.server import Client, local_server, web
from tests.server.wire import eventually

HOSTILE = "<img/src=x/onerror=document.title='taken'><script>&amp;\"'"


def fetch(ports, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", ports.http_port, 20)) as link:
        link.request(method, path)
        reply = link.getresponse()
        return reply, reply.read().decode()


def test_the_pages_feed_has_every_worlds_map_foragers_energy_and_options(ports):
    with Client(port=ports.port) as agent:
        agent.join("defaultMap", 5, 5)
        agent.move(1)
        worlds = json.loads(fetch(ports, "/worlds.json")[1])
    assert [w["options"]["env_name"] for w in worlds] == ["defaultMap", "restrictiveDemo", "WOOD1"]
    assert worlds[0]["rows"] == [".....", ".....", "OO.OO", "...OF", "....."]
    assert worlds[0]["foragers"] == [
        {"number": 1, "x": 4, "y": 3, "energy": 2000, "moves": 1, "fitness": 1000}
    ]


def test_the_page_is_read_only_and_names_no_outside_asset(ports):
    for path in ("/", "/page.js", "/page.css"):
        reply, text = fetch(ports, path)
        assert reply.status == 200 and "://" not in text
        assert "default-src 'self'" in reply.getheader("Content-Security-Policy")
    assert fetch(ports, "/worlds.json", "POST")[0].status == 405
    assert fetch(ports, "/../web.py")[0].status == 404


def test_viewers_are_limited(ports, connect, monkeypatch):
    monkeypatch.setattr(web, "MAX_VIEWERS", 1)
    first, second = (connect(ports.http_port, greeted=False) for _ in range(2))
    assert second.rest() == ""
    first.socket.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert first.rest().startswith("HTTP/1.1 200")


def test_a_silent_viewer_loses_its_place(ports, connect, monkeypatch):
    monkeypatch.setattr(web, "PATIENCE", 0.05)
    assert connect(ports.http_port, greeted=False).rest() == ""


@pytest.mark.heavy
def test_a_browser_shows_every_world_live_and_a_hostile_name_as_text(browser):
    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return browser.execute_script(script, selector)

    def colour_at(x, y):
        """Of a cell of the first world, beside a forager's number."""
        return "#{:02X}{:02X}{:02X}".format(
            *browser.execute_script(
                "const canvas = document.querySelector('canvas');"
                "const [x, y] = [...arguments].map(n => n * canvas.width / 5);"
                "return [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]",
                x + 0.25,
                y + 0.5,
            )
        )

    with (
        local_server("regrow") as ports,
        Client(port=ports.port) as agent,
        Client(port=ports.ctl_port) as control,
    ):
        origin = f"http://127.0.0.1:{ports.http_port}/"
        browser.get(origin)
        eventually(lambda: texts("h2") == ["defaultMap", "restrictiveDemo", "WOOD1", "regrow"])
        cells = [colour_at(0, 0), colour_at(0, 2), colour_at(4, 3)]
        assert cells == [palette.FREE, palette.OBSTACLE, palette.FOOD]

        agent.join("defaultMap")
        agent.move(3)
        eventually(lambda: texts("td") == ["1", "2, 1", "", "998", "1", "0"])
        assert [colour_at(0, 0), colour_at(1, 0)] == [palette.FREE, palette.SERIES[0]]

        spawned = control.ask("world spawn .F")[0].split()[2]
        control.ask(f"world load {spawned}")
        control.ask(f"options env_name {HOSTILE}")
        control.ask("options energy_moved 77")
        eventually(lambda: {HOSTILE, "77"} <= set(texts(".world:last-child dd")))
        assert (texts("h2")[-1], texts("code")[-1]) == (HOSTILE, spawned)
        assert texts("main img, main script") == [] and browser.title == "forage_ma worlds"

        control.ask(f"world destroy {spawned}")
        eventually(lambda: len(texts("h2")) == 4)
        loaded = browser.execute_script("return performance.getEntriesByType('resource')")
        assert loaded and all(entry["name"].startswith(origin) for entry in loaded)
        assert [e for e in browser.get_log("browser") if e["level"] == "SEVERE"] == []
    eventually(lambda: "does not answer" in texts("#status")[0])

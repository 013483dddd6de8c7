import contextlib
import http.client
import json

from forage_ma.server import Client, web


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
    figures = {"number": 1, "x": 4, "y": 3, "energy": 2000, "moves": 1, "fitness": 1000}
    assert worlds[0]["foragers"] == [{"id": f"<0.{agent.number}.0>", **figures}]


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

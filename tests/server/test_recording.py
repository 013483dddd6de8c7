import itertools
import re
from pathlib import Path

RECORDING = Path(__file__).with_name("protocol.txt")


def test_the_originals_conversation_replays_byte_for_byte_with_each_reply_in_one_read(
    ports, connect
):
    lines = [line for line in RECORDING.read_text().splitlines() if not line.startswith("#")]
    steps = [(*line.split(" ", 2), "")[:3] for line in lines]
    wires, ids = {}, {}
    for (name, verb), group in itertools.groupby(steps, key=lambda step: step[:2]):
        text = "".join(f"{step[2]}\r\n" for step in group)
        if verb == "connect":
            wires[name] = connect(ports.ctl_port if name == "ctl" else ports.port, greeted=False)
        elif verb == ">":
            wires[name].socket.sendall(text.format(**ids).encode())
        elif verb == "closed":
            assert wires[name].receive() == ""
        else:
            received = wires[name].receive()
            for key in re.findall(r"\{(id\d+)\}", text):
                ids.setdefault(key, re.search(r"<0\.\d+\.0>", received).group())
            assert received == text.format(**ids)
    assert len(set(ids.values())) == 9
    assert len(wires) == 10

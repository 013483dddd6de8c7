"""Raw connections to a server that a test has started, and conversations without sockets."""

import socket
import time

from forage_ma.server.protocol import AgentConversation, ControlConversation

FREE_PORTS = ["--port", "0", "--ctl-port", "0", "--http-port", "0"]


def announced(text):
    """What the command prints when it starts, by each line's first word."""
    return dict(line.split(maxsplit=1) for line in text.splitlines())


def port_of(address):
    return int(address.rpartition(":")[2])


class Wire:
    def __init__(self, port, host="127.0.0.1"):
        self.socket = socket.create_connection((host, port), timeout=20)

    def receive(self):
        """One read, which must be one whole reply."""
        return self.socket.recv(2**20).decode()

    def say(self, line):
        self.socket.sendall(f"{line}\r\n".encode())
        return self.receive().removesuffix("\r\n")

    def rest(self):
        """All that comes until the server closes."""
        received = b""
        try:
            while chunk := self.socket.recv(2**20):
                received += chunk
        except ConnectionResetError:  # It closed with input unread.
            pass
        return received.decode()


class Talker:
    """A conversation's peer that keeps what it is told."""

    def __init__(self, universe, control=False):
        self.replies, self.closed, self.shutdowns = [], False, []
        if control:
            self.conversation = ControlConversation(
                universe, self, lambda: self.shutdowns.append(True)
            )
        else:
            self.conversation = AgentConversation(universe, self)

    def send(self, reply):
        assert not self.closed
        self.replies.append(reply)

    def hang_up(self, reply):
        self.send(reply)
        self.closed = True
        self.conversation.end()

    def say(self, line):
        before = len(self.replies)
        self.conversation.hear(line)
        assert len(self.replies) == before + 1
        return self.replies[-1]


def eventually(condition):
    for _ in range(2000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("the condition never held")

"""A TCP proxy on loopback that can stay connected and stop forwarding."""

import socket
import threading
from contextlib import suppress


class SilentProxy:
    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._silent, self._silent_when_new = set(), set(), False
        self._ended = set()  # sockets whose own direction has ended
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def silence(self, new_ones_too=False):
        """The connections that are open never forward again, nor pass on that one end has closed."""
        self._silent_when_new = new_ones_too
        self._silent.update(self._sockets)

    def translated(self, data):
        return data

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        try:
            ends = client, socket.create_connection(self._target)
        except OSError:  # the server is down
            client.close()
            return
        self._sockets.update(ends)
        self._silent.update(ends if self._silent_when_new else ())
        for pair in (ends, ends[::-1]):
            pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=pair, daemon=True).start()

    def _forward(self, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and source not in self._silent:
                target.sendall(self.translated(data))
        if source not in self._silent:
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
            self._ended.add(source)
            if target in self._ended:  # a client that connects for each request would use up the files
                self._sockets -= {source, target}
                self._ended -= {source, target}
                source.close()
                target.close()


class KafkaProxy(SilentProxy):
    def translated(self, data):
        """The broker tells its clients its own address."""
        theirs, ours = (b"127.0.0.1" + port.to_bytes(4) for port in (self._target[1], self.port))
        return data.replace(theirs, ours)

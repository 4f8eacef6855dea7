"""Bytes from TCP and from ZeroMQ."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from typing import Self
from urllib.parse import urlsplit

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.extras import needing
from pdwkit.io.formats import ARROW_STREAM_MAGIC
from pdwkit.io.messages import printable
from pdwkit.station.intake import READ_BYTES, Break, Piece

TCP, SUBSCRIBE, PULL = "tcp", "zmq", "zmq+pull"
LOOPBACK = "127.0.0.1"
_POLL_S, _RETRY_S, _CONNECT_S = 0.2, 0.5, 5.0
# A peer that vanishes without a word is given up after about half a minute.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}
_LARGEST_MESSAGE_BYTES = 64 << 20
# A subscriber's own queue drops messages unseen, so it is long; ours counts what it drops.
_QUEUED_MESSAGES = {SUBSCRIBE: 100_000, PULL: 16}

log = logging.getLogger("pdwkit")


@dataclass(frozen=True)
class Address:
    """Where to connect, or to listen."""

    scheme: str
    host: str
    port: int
    listens: bool

    @classmethod
    def of(cls, text: str, listen: bool) -> Self:
        """Read SCHEME://HOST:PORT. Without a host, it is a listener on loopback.

        >>> Address.of("tcp://:5000", listen=False)
        Address(scheme='tcp', host='127.0.0.1', port=5000, listens=True)
        """
        try:
            parts = urlsplit(text)
            if parts.scheme in (TCP, SUBSCRIBE, PULL) and parts.port is not None:
                host = parts.hostname
                return cls(parts.scheme, host or LOOPBACK, parts.port, listen or not host)
        except ValueError:
            pass
        raise UsageError(
            f"{printable(text)}: is no address that we know. Write tcp://HOST:PORT, "
            "zmq://HOST:PORT or zmq+pull://HOST:PORT; with no HOST, to listen on this machine."
        )

    @property
    def place(self) -> str:
        """The host and the port."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return printable(f"{self.scheme}://{self.place}")


def from_tcp(address: Address, closed: threading.Event) -> Iterator[Piece]:
    """Yield what one connection after another sends."""
    for connection in (_accepted if address.listens else _dialled)(address, closed):
        with connection:
            if address.listens:
                address = replace(address, port=connection.getsockname()[1])
            connection.settimeout(_POLL_S)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEP_ALIVE.items():
                if hasattr(socket, option):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            yield from _received(connection, closed)
        if not closed.is_set():
            yield Break(f"{address}: the connection has ended. Waiting for the next.")


def _received(connection: socket.socket, closed: threading.Event) -> Iterator[bytes]:
    while not closed.is_set():
        try:
            if not (data := connection.recv(READ_BYTES)):
                return
            yield data
        except OSError as error:
            if error.errno is not None:  # our own time-out has no number
                return


def _accepted(address: Address, closed: threading.Event) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        server = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise _refusal(address, error.strerror) from error
    with server:
        server.settimeout(_POLL_S)
        host, port = server.getsockname()[:2]
        log.info("Listening on %s.", Address(TCP, host, port, listens=True))
        while not closed.is_set():
            try:
                yield server.accept()[0]
            except TimeoutError, ConnectionError:
                continue


def _dialled(address: Address, closed: threading.Event) -> Iterator[socket.socket]:
    told = False
    for attempt in count():
        if closed.wait(_RETRY_S if attempt else 0):
            return
        try:
            connection = socket.create_connection((address.host, address.port), _CONNECT_S)
        except OSError as error:
            if not told:
                reason = error.strerror or error
                log.warning("%s does not answer (%s). Trying until it does.", address, reason)
            told = True
        else:
            log.info("Connected to %s.", address)
            told = False
            yield connection


def from_zmq(address: Address, is_samples: bool, closed: threading.Event) -> Iterator[Piece]:
    """Yield the last frame of each message; any before it are topics. ZeroMQ reconnects itself."""
    with needing("zmq"):
        import zmq
        from zmq.utils.monitor import recv_monitor_message

    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        source = context.socket(zmq.SUB if address.scheme == SUBSCRIBE else zmq.PULL)
        stack.callback(context.destroy, linger=0)
        source.ipv6, source.tcp_keepalive = ":" in address.host, 1
        source.maxmsgsize, source.rcvhwm = _LARGEST_MESSAGE_BYTES, _QUEUED_MESSAGES[address.scheme]
        if address.scheme == SUBSCRIBE:
            source.subscribe(b"")
        monitor = source.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_ACCEPTED | zmq.EVENT_CONNECTED
        )
        try:
            (source.bind if address.listens else source.connect)(f"tcp://{address.place}")
        except zmq.ZMQError as error:
            raise _refusal(address, zmq.strerror(error.errno or 0)) from error
        port = source.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2]
        address = replace(address, port=int(port))
        log.info("%s %s.", "Listening on" if address.listens else "Reading from", address)

        # A message tells the descriptor of its connection, which a later one may be given again.
        numbers, ends = count(), 0
        senders: dict[int, tuple[int, bool]] = {}
        while not closed.is_set():
            # Noted first, so that all which came before a connection's end is read before it.
            has_ended = ends > 0
            has_come = source.poll(int(_POLL_S * 1000))
            while monitor.poll(0):
                if (event := recv_monitor_message(monitor))["event"] == zmq.EVENT_DISCONNECTED:
                    ends += 1
                else:
                    senders.pop(event["value"], None)
            if has_come:
                frame = source.recv_multipart(copy=False)[-1]
                if not (data := frame.bytes):
                    continue
                if (descriptor := int(frame.get(zmq.SRCFD))) not in senders:
                    is_text = not (is_samples or data.startswith(ARROW_STREAM_MAGIC))
                    senders[descriptor] = next(numbers), is_text
                sender, is_text = senders[descriptor]
                yield [(sender, data + b"\n" if is_text and not data.endswith(b"\n") else data)]
            elif has_ended:
                ends -= 1
                yield Break(f"{address}: a connection has ended. Waiting for the next.", cuts=False)


def _refusal(address: Address, reason: str | None) -> PdwkitError:
    return PdwkitError(f"{address}: cannot be opened ({reason}). Check the host and the port.")

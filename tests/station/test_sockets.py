"""`pdwkit stream` on TCP and ZeroMQ. Every socket is on loopback."""

import os
import socket
import threading
import time
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import zmq

import pdwkit
from pdwkit.io.chunks import ChunkReader
from pdwkit.pulses import Pulses
from pdwkit.station import feeds, intake, sockets
from tests.station.running import PATIENCE_S, PULSES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def test_a_tcp_listener_survives_a_dropped_connection(start):
    running = start("tcp://:0")
    port = running.port()
    cut, wrong = PULSES[:100].write_csv().encode() + b"9999", b"PAR1"
    no_header = b"hello\n" + PULSES[100:200].write_csv(include_header=False).encode()
    for data in (cut, wrong, no_header, PULSES[200:].write_ipc_stream(None).getvalue()):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(data)
        assert f":{port}:" in running.line_with("connection has ended", "stderr")
    summary = running.stop()
    assert (summary["pulses"], summary["breaks"], summary["bad_lines"]) == (3000, 5, 2)


def test_a_tcp_client_connects_again(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        running = start(f"tcp://127.0.0.1:{server.getsockname()[1]}")
        for part in (PULSES[:100], PULSES[100:]):
            with server.accept()[0] as connection:
                connection.sendall(part.write_ipc_stream(None).getvalue())
        running.heard(1500)
        assert running.stop()["pulses"] == 3000


@pytest.mark.parametrize(("scheme", "kind"), [("zmq", zmq.XPUB), ("zmq+pull", zmq.PUSH)])
def test_zeromq_messages_are_lines(scheme, kind, start):
    running = start(f"{scheme}://:0")
    with zmq.Context() as context, context.socket(kind) as sender:
        sender.rcvtimeo = sender.linger = 10_000
        sender.connect(f"tcp://127.0.0.1:{running.port()}")
        if kind == zmq.XPUB:
            sender.recv()  # the subscription
        for part in PULSES.iter_slices(100):
            sender.send_multipart([b"topic", part.write_ndjson().rstrip().encode()])
    running.line_with("connection has ended", "stderr")
    assert running.stop()["pulses"] == 3000


def test_the_end_of_a_zeromq_connection_comes_after_its_messages(monkeypatch):
    """The whole visit of the sender falls between two of the reader's looks."""
    poll = zmq.Socket.poll

    def poll_and_stall(socket, *arguments):
        found = poll(socket, *arguments)
        if socket.type == zmq.PULL:
            monkeypatch.undo()
            with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
                sender.connect(socket.last_endpoint.decode())
                sender.send(b"toa_us")
            time.sleep(0.1)
        return found

    monkeypatch.setattr(zmq.Socket, "poll", poll_and_stall)
    address = sockets.Address.of("zmq+pull://:0", listen=False)
    with closing(sockets.from_zmq(address, False, threading.Event())) as pieces:
        assert next(pieces) == [(0, b"toa_us\n")]
        assert isinstance(next(pieces), intake.Break)


TRUE = PULSES[:600].with_columns(pw_us=pl.row_index() / 100 + 1)
SWAPPED = TRUE.select("toa_us", "pw_us", "rf_mhz")
IN_GHZ = TRUE.select("toa_us", "pw_us", rf_ghz=pl.col("rf_mhz") / 1000)


def as_csv(part, is_first):
    return part.write_csv(include_header=is_first).encode()


def as_json(part, is_first):
    return part.write_ndjson().encode()


def as_arrow(part, is_first):
    table = part.to_arrow()
    return (
        table.schema.serialize().to_pybytes() * is_first
        + table.to_batches()[0].serialize().to_pybytes()
    )


def in_turns(*senders):
    """Yield messages of ten pulses, from each of some pairs of a table and a format in turn."""
    for number in range(len(TRUE) // 10):
        table, write = senders[sender := number % len(senders)]
        yield sender, write(table[10 * number : 10 * number + 10], number < len(senders))


def decoded(messages, at_once):
    pieces = [messages[start : start + at_once] for start in range(0, len(messages), at_once)]
    steps = list(feeds._decoded(pieces, "zmq://", ChunkReader(), feeds.Position()))
    chunks = [chunk for step in steps for chunk in step.chunks]
    return Pulses.join([each.pulses for each in chunks]), chunks[-1].reader, steps[-1].position


@pytest.mark.parametrize("at_once", [1, 7])
@pytest.mark.parametrize(
    "senders",
    [
        [(TRUE, as_csv), (TRUE, as_csv)],
        [(TRUE, as_csv), (SWAPPED, as_csv), (IN_GHZ, as_csv)],
        [(TRUE, as_arrow), (SWAPPED, as_arrow)],
        [(TRUE, as_json), (IN_GHZ, as_json)],
        [(SWAPPED, as_csv), (TRUE, as_arrow), (IN_GHZ, as_json)],
    ],
    ids=["the same", "csv", "arrow", "json", "three formats"],
)
def test_each_sender_is_read_by_its_own_columns(senders, at_once):
    pulses, reader, position = decoded(list(in_turns(*senders)), at_once)
    np.testing.assert_allclose(np.column_stack([pulses.toa_us, pulses.features[:, :2]]), TRUE)
    assert (position.breaks, position.decoder.bad_lines) == (0, 0)
    assert len(reader.reading.notes) <= 1


@pytest.mark.parametrize(("second", "rows", "breaks"), [(TRUE, 610, 0), (SWAPPED, 600, 1)])
def test_a_sender_needs_a_header_once_columns_have_differed(second, rows, breaks):
    messages = [*in_turns((TRUE, as_csv), (second, as_csv)), (2, as_csv(TRUE[:10], False))]
    pulses, _, position = decoded(messages, at_once=5)
    assert (len(pulses), position.breaks) == (rows, breaks)


def test_zeromq_senders_are_told_apart(start, tmp_path):
    running = start("zmq+pull://:0", "--out", tmp_path, "--reorder", 10)
    address = f"tcp://127.0.0.1:{running.port()}"
    with zmq.Context() as context, context.socket(zmq.PUSH) as one, context.socket(zmq.PUSH) as two:
        for sender in (one, two):
            sender.linger = 10_000
            sender.connect(address)
        for number, data in in_turns((TRUE, as_csv), (SWAPPED, as_csv)):
            (one, two)[number].send(data)
            time.sleep(0.002)
    for _ in range(2):
        running.line_with("connection has ended", "stderr")
    running.stop()
    log = pdwkit.read_log(tmp_path).sort("pw_us").collect()
    np.testing.assert_allclose(log.select(TRUE.columns), TRUE)

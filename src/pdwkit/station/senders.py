"""Senders that are connected at once, each with its own header or schema."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from pdwkit.io.options import ReadOptions
from pdwkit.station.decoder import Decoder
from pdwkit.station.intake import Messages

# With more, the sender that has been silent longest is forgotten, and is new if it comes back.
_MOST_SENDERS = 1024


@dataclass
class Senders:
    """A decoder for each sender. `current` is that of the last, from which a new one starts."""

    current: Decoder
    name: str
    options: ReadOptions
    decoders: dict[int, Decoder] = field(default_factory=dict)
    last_shape: object = None

    def turns(self, messages: Messages) -> Iterator[bytes]:
        """Yield bytes for the `current` decoder, which has to take them before the next."""
        whole, senders = b"".join(data for _, data in messages), {each for each, _ in messages}
        # A call for each message would cost a hundred times as much as one for all.
        if self.current.samples or (len(senders) > 1 and self._read_alike(senders, whole)):
            yield whole
            return
        for sender, own in groupby(messages, key=itemgetter(0)):
            self._turn_to(sender)
            yield b"".join(data for _, data in own)
            if shape := self.current.shape:
                self.current.has_changed |= self.last_shape not in (None, shape)
                self.last_shape = shape

    def each(self) -> Iterator[Decoder]:
        """Make each decoder the current one in turn."""
        return map(self._turn_to, list(self.decoders)) if self.decoders else iter([self.current])

    def _read_alike(self, senders: set[int], data: bytes) -> bool:
        """Whether these senders' lines can be read as one's: no header tells them apart."""
        if not (text := self.current.text_in_use):
            return False
        known = (self.decoders.get(sender) for sender in senders)
        is_same = all(each and each.text_in_use and each.shape == text.shape for each in known)
        return is_same and not text.has_a_header(data, self.options)

    def _turn_to(self, sender: int) -> Decoder:
        last = self.current
        if (decoder := self.decoders.pop(sender, None)) is None:
            # Once columns have differed, there is no telling which a sender without a header means.
            decoder = Decoder() if last.has_changed else copy.deepcopy(last)
            decoder.cut(self.name)
        decoder.go_on_from(last)
        self.current = self.decoders[sender] = decoder
        if len(self.decoders) > _MOST_SENDERS:
            del self.decoders[next(iter(self.decoders))]
        return decoder

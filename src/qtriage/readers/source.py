"""One file, archive member or pipe, as decompressed bytes or as blocks of whole UTF-8 lines."""

import codecs
import io
import os
import re
import select
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from xopen import xopen

from qtriage.cores import helper_thread
from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.text_encoding import find_encoding

HEAD_BYTES = limits.MIB
BLOCK_BYTES = 16 * limits.MIB
PIPE_PATIENCE_S = 0.01
PIPE_DEADLINE_S = 0.5
_TEXT_LINE = re.compile(rb"[\t\r -~]+\n")


class _Metered(io.RawIOBase):
    """Counts the stored bytes. It has no name, so that xopen goes by content, not by suffix."""

    def __init__(self, file: io.BufferedIOBase, live: bool) -> None:
        self.file = file
        self.live = live
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.live:
            # `readinto1` can wait for more although it has some.
            arrived = self.file.read1(len(buffer))
            buffer[: (size := len(arrived))] = arrived
        else:
            size = self.file.readinto(buffer)
        self.count += size
        return size


@dataclass
class Source:
    """Opened on first use and read once, from start to end. Looking ahead consumes nothing."""

    name: str
    """What messages call it."""
    opener: Callable[[], IO[bytes]]
    id: str
    """What a table calls it, where the file is one sample."""
    path: Path | None = None
    """Set for a regular file."""
    live: bool = False
    """Whether more may arrive later, as through a pipe."""
    in_folder: bool = False
    folder_label: str | None = None
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The columns that the folders above it name, as `day=3/` does."""
    packed_bytes: int | None = None
    """Its stored size, for a member of an archive."""
    ends_mid_line: bool = False
    """Set once the last block has been reached, if no line feed ends it."""
    first_keys: list[set[str]] | None = None
    """Kept by `json_lines.first_keys`, since several formats ask for them."""
    _stack: ExitStack = field(default_factory=ExitStack)
    _start: bytes = b""
    _chunks: Iterator[bytes] | None = None
    _blocks: Iterator[bytes] | None = None

    def close(self) -> None:
        self._stack.close()

    def restart(self, opener: Callable[[], IO[bytes]]) -> None:
        """Read from `opener` instead."""
        self.opener, self._chunks, self.live = opener, None, False

    def start(self) -> bytes:
        """The first bytes."""
        if self._chunks is None:
            chunks = self._read()
            self._start = next(chunks, b"")
            self._chunks = chain([self._start], chunks)
        return self._start

    def begins_with(self, magic: bytes) -> bool:
        """For a file on disk this unpacks far less than `start` does."""
        if self.path is None:
            return self.start().startswith(magic)
        with failing_as(self.name), self.opener() as file:
            stored = io.BufferedReader(_Metered(cast(io.BufferedIOBase, file), live=False))
            with xopen(stored, "rb", threads=0) as stream:
                return bool(stream.read(len(magic)) == magic)

    def whole(self) -> bytes:
        """All the bytes of a binary file."""
        return self._join(self._chunks or self._read())

    def head(self, lines: int = 1) -> bytes:
        """The first lines: all that are at hand, and at least `lines` that are not blank."""
        blocks = self.blocks()
        head = b""
        for block in blocks:
            head += block
            has_text = bool(head) and not head.isspace()
            if has_text and (lines == 1 or head.strip().count(b"\n") >= lines - 1):
                break
            limits.check_size(self.name, "the first line", len(head), limits.DOCUMENT_BYTES)
        self._blocks = chain([head], blocks)
        return head

    def wait_for_more(self) -> bool:
        """Lengthen the head by the next lines to arrive. False at the end."""
        head, blocks = self.head(), self.blocks()
        next(blocks)
        more = next(blocks, b"")
        self._blocks, self.first_keys = chain([head + more], blocks), None
        return bool(more)

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, each ended by a line feed unless the file stops short of one."""
        if self._blocks is None:
            self._blocks = self._whole_lines(self._as_utf8(self._chunks or self._read()))
        return self._blocks

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Pass each block through `change`, which keeps the number of its lines."""
        self._blocks = map(change, self.blocks())

    def document(self) -> bytes:
        """All the text."""
        return self._join(self.blocks())

    def _join(self, parts: Iterator[bytes]) -> bytes:
        whole = io.BytesIO()
        for part in parts:
            limits.check_size(
                self.name, "the file", whole.tell() + len(part), limits.DOCUMENT_BYTES
            )
            whole.write(part)
        return whole.getvalue()

    def _read(self) -> Iterator[bytes]:
        with failing_as(self.name):
            file = self._stack.enter_context(self.opener())
            stored = _Metered(cast(io.BufferedIOBase, file), self.live)
            stream = xopen(io.BufferedReader(stored), "rb", threads=0)
            self._stack.enter_context(stream)
            total = 0
            chunks = iter(lambda: _arrived(stream, file), b"") if self.live else self._ahead(stream)
            for chunk in chunks:
                total += len(chunk)
                limits.check_ratio(self.name, total, self.packed_bytes or stored.count)
                yield chunk

    def _ahead(self, stream: IO[bytes]) -> Iterator[bytes]:
        """Read and decompress the next chunk while this one is parsed."""
        chunk = _next_lines(stream, HEAD_BYTES)
        yield chunk
        if len(chunk) >= HEAD_BYTES:
            reader = self._stack.enter_context(helper_thread())
            coming = reader.submit(_next_lines, stream, BLOCK_BYTES)
            while chunk := coming.result():
                coming = reader.submit(_next_lines, stream, BLOCK_BYTES)
                yield chunk

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        # ASCII reads the same in UTF-8 and cp1252, so the first other byte settles the encoding.
        streaming = False
        for chunk in chunks:
            streaming = streaming or (self.live and bool(_TEXT_LINE.match(chunk)))
            if chunk.isascii() and (streaming or b"\0" not in chunk):
                yield chunk
            else:
                more = b"" if self.live else next(chunks, b"")
                yield from self._decoded(chunk + more, chunks, streaming, self.live or bool(more))

    def _decoded(
        self, first: bytes, rest: Iterator[bytes], streaming: bool, continues: bool
    ) -> Iterator[bytes]:
        """In a stream that has begun as text, stray bytes spoil their own line and no other."""
        try:
            encoding = find_encoding(first, continues, begun_as_ascii=streaming)
        except DataError as error:
            if not streaming:
                raise DataError(f"{self.name}: {error}") from None
            encoding = "utf-8"
        errors = "replace" if streaming else "strict"
        decoder = codecs.getincrementaldecoder(encoding)(errors)
        try:
            for chunk in chain([first], rest):
                # Files that were joined end to end each bring their own byte-order mark.
                yield decoder.decode(chunk).replace("\ufeff", "").encode()
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            raise DataError(
                f"{self.name}: starts as {encoding} text, but {near!r} is not. Save it as UTF-8"
            ) from error

    def _whole_lines(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        pending: list[bytes] = []
        for chunk in chunks:
            # A final carriage return may be the first half of CRLF.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield _line_feeds(b"".join([*pending, chunk[:end]]))
                pending = []
            if chunk[end:]:
                pending.append(chunk[end:])
                is_json = pending[0].startswith((b"{", b"["))
                limit = limits.DOCUMENT_BYTES if is_json else limits.LINE_BYTES
                limits.check_size(self.name, "a line", sum(map(len, pending)), limit)
        # Windows' `copy a.csv+b.csv` ends its result with Ctrl-Z.
        if last := _line_feeds(b"".join(pending)).removesuffix(b"\x1a"):
            pending.clear()
            self.ends_mid_line = not last.endswith(b"\n")
            yield last


def _line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _next_lines(stream: IO[bytes], size: int) -> bytes:
    """Ending a chunk on a line feed here spares the parsing thread a copy."""
    return stream.read(size) + stream.readline(size)


def _arrived(stream: IO[bytes], pipe: IO[bytes]) -> bytes:
    """Wait for the first bytes only, then take what follows without a pause."""
    read = cast(io.BufferedIOBase, stream).read1
    parts = [read(limits.MIB)]
    total, deadline = len(parts[0]), time.monotonic() + PIPE_DEADLINE_S
    while parts[-1] and total < BLOCK_BYTES and time.monotonic() < deadline and _is_ready(pipe):
        parts.append(read(limits.MIB))
        total += len(parts[-1])
    return b"".join(parts)


def _is_ready(pipe: IO[bytes]) -> bool:
    if isinstance(pipe, io.BytesIO):
        return True
    return os.name == "posix" and bool(select.select([pipe], [], [], PIPE_PATIENCE_S)[0])


@contextmanager
def failing_as(name: str) -> Iterator[None]:
    """Name the file in whatever a decompressor or a format's library raises: they share no base."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{name}: cannot be read: {cause}") from error

"""Write an indexed MCAP file in bounded memory, from the library's own records.

The library's Writer keeps every chunk's index until the end. At two chunks a second that would grow
without limit, so here the indexes wait in a temporary file.
"""

import shutil
import struct
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

_CHUNK_BYTES = 2**20
# The library writes a record field by field, which took a third of the Controller's time. So the
# two records that grow with each message are packed here.
_pack_message_head = struct.Struct("<BQHIQQ").pack
_MESSAGE, _MESSAGE_HEAD_BYTES = int(Opcode.MESSAGE), 22


class McapFile:
    """A new MCAP file with fixed channels, whose first message is at time 0.

    What `flush` has written is readable after a crash.
    """

    def __init__(
        self, path: Path, schemas: Sequence[records.Schema], channels: Sequence[records.Channel]
    ) -> None:
        self.counts: Counter[int] = Counter()
        self.end_time = 0
        self._schemas, self._channels = schemas, channels
        self._file = path.open("xb")
        self._chunk_indexes = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._chunks = 0
        self._chunk = bytearray(_encoded([*schemas, *channels]))
        # For each channel, the time and then the offset of each of its messages in the open chunk.
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._file.write(MCAP0_MAGIC + _encoded([records.Header("ros2", "sage-sim")]))

    def add(self, channel: int, nanoseconds: int, data: bytes) -> None:
        chunk, size = self._chunk, _MESSAGE_HEAD_BYTES + len(data)
        offset = len(chunk)
        self._places[channel] += nanoseconds, offset
        chunk += _pack_message_head(_MESSAGE, size, channel, 0, nanoseconds, nanoseconds)
        chunk += data
        if offset > _CHUNK_BYTES:
            self._write_chunk()

    def flush(self) -> None:
        self._write_chunk()
        self._file.flush()

    def finish(self) -> None:
        """Write the summary section, and close."""
        self._write_chunk()
        file = self._file
        file.write(_encoded([records.DataEnd(data_section_crc=0)]))
        summary_start = file.tell()
        groups = {
            Opcode.SCHEMA: _encoded(self._schemas),
            Opcode.CHANNEL: _encoded(self._channels),
            Opcode.STATISTICS: _encoded([self._statistics()]),
        }
        offsets = []
        for opcode, group in groups.items():
            offsets.append(records.SummaryOffset(opcode, file.tell(), len(group)))
            file.write(group)
        length = self._chunk_indexes.tell()
        offsets.append(records.SummaryOffset(Opcode.CHUNK_INDEX, file.tell(), length))
        self._chunk_indexes.seek(0)
        shutil.copyfileobj(self._chunk_indexes, file)
        # In MCAP, a checksum of 0 means that there is none. Each chunk has its own.
        footer = records.Footer(summary_start, summary_offset_start=file.tell(), summary_crc=0)
        file.write(_encoded([*offsets, footer]) + MCAP0_MAGIC)
        self._chunk_indexes.close()
        file.close()

    def abandon(self) -> None:
        """After a write has failed: keep what is on disk."""
        for file in (self._file, self._chunk_indexes):
            with suppress(OSError):
                file.close()

    def _write_chunk(self) -> None:
        if not self._places:
            return
        times = [places[::2] for places in self._places.values()]
        first, last = min(map(min, times)), max(map(max, times))
        data, self._chunk = self._chunk, bytearray()
        packed = zstandard.compress(data)
        start = self._file.tell()
        chunk = records.Chunk(
            compression="zstd",
            data=packed,
            message_start_time=first,
            message_end_time=last,
            uncompressed_crc=zlib.crc32(data),
            uncompressed_size=len(data),
        )
        self._file.write(_encoded([chunk]))
        end = self._file.tell()
        offsets = {}
        for channel, places in self._places.items():
            offsets[channel] = self._file.tell()
            self._file.write(_message_index(channel, places))
            self.counts[channel] += len(places) // 2
        index = records.ChunkIndex(
            compression="zstd",
            chunk_start_offset=start,
            chunk_length=end - start,
            message_start_time=first,
            message_end_time=last,
            message_index_offsets=offsets,
            message_index_length=self._file.tell() - end,
            compressed_size=len(packed),
            uncompressed_size=len(data),
        )
        self._chunk_indexes.write(_encoded([index]))
        self._places.clear()
        self._chunks += 1
        self.end_time = max(self.end_time, last)

    def _statistics(self) -> records.Statistics:
        return records.Statistics(
            attachment_count=0,
            metadata_count=0,
            schema_count=len(self._schemas),
            channel_count=len(self._channels),
            chunk_count=self._chunks,
            message_count=self.counts.total(),
            channel_message_counts=self.counts,
            message_start_time=0,
            message_end_time=self.end_time,
        )


def _message_index(channel: int, places: list[int]) -> bytes:
    size = 8 * len(places)
    return struct.pack(
        f"<BQHI{len(places)}Q", Opcode.MESSAGE_INDEX, size + 6, channel, size, *places
    )


def _encoded(some: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in some:
        record.write(builder)
    return builder.end()

"""A list that may be too long for memory."""

import tempfile
from array import array


class DiskList:
    """Byte strings in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (open until close())
        self._offsets = array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        start, end = self._offsets[index : index + 2]
        self._file.seek(start)
        return self._file.read(end - start)

    def append(self, item: bytes) -> None:
        """Only before the first read."""
        self._offsets.append(self._offsets[-1] + self._file.write(item))

    def close(self) -> None:
        self._file.close()

import io
import json
import struct
import zipfile

import pytest

from qtriage.readers import ReadOptions, read_table


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write text, bytes or JSON to a file in a new folder, or a dict of them to a folder."""

    def save(content, name="data", folder=None):
        path = (folder or tmp_path_factory.mktemp("input")) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def save_folder(tmp_path_factory, save):
    def save_folder(files):
        folder = tmp_path_factory.mktemp("folder")
        for name, content in files.items():
            save(content, name, folder)
        return folder

    return save_folder


@pytest.fixture(scope="session")
def read(save):
    """Read content as a file. Side files are given by their content too."""

    def read(content, **options):
        for side in {"labels", "label_rules", "meta", "names", "label_map"} & options.keys():
            options[side] = save(options[side], side)
        path = content if hasattr(content, "is_dir") else save(content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def zipped():
    def zipped(files):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return packed.getvalue()

    return zipped


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few lines span several batches."""
    monkeypatch.setattr("qtriage.readers.source.HEAD_BYTES", 200)
    monkeypatch.setattr("qtriage.readers.source.BLOCK_BYTES", 64)
    monkeypatch.setattr("qtriage.readers.delimited.BYTES_A_COLUMN", 0)


@pytest.fixture(scope="session")
def executable():
    """A 32-bit PE file without code, which imports names or ordinals from one library."""

    def executable(library, symbols):
        base, thunks_at, strings = 0x1000, 40, library.encode() + b"\0"
        strings_at = thunks_at + 4 * (len(symbols) + 1)
        thunks = b""
        for symbol in symbols:
            if isinstance(symbol, int):
                thunks += struct.pack("<I", 0x80000000 | symbol)
            else:
                thunks += struct.pack("<I", base + strings_at + len(strings))
                strings += b"\0\0" + symbol.encode() + b"\0"
        imports = struct.pack("<5I", base + thunks_at, 0, 0, base + strings_at, base + thunks_at)
        section = (imports + bytes(20) + thunks + bytes(4) + strings).ljust(512, b"\0")
        size = len(section)
        headers = (
            b"MZ".ljust(60, b"\0")
            + struct.pack("<I4s2H3I2H", 64, b"PE", 0x14C, 1, 0, 0, 0, 224, 0x102)
            + struct.pack("<H26x3I16x2I4xH22xI", 0x10B, 0x400000, base, 512, 0x2000, 512, 3, 16)
            + struct.pack("<8x2I112x", base, 40)
            + struct.pack("<8s4I12xI", b".idata", size, base, size, 512, 0x40000040)
        )
        return headers.ljust(512, b"\0") + section

    return executable

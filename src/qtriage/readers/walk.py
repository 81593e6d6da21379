"""From the paths that a user gives to the files inside them: folders, zip archives, pipes."""

import io
import os
import re
import stat
import sys
import zipfile
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.source import Source, failing_as

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
ZIP_MAGIC = b"PK\x03\x04"
_HIDDEN = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PAPERWORK = re.compile(r"(LICEN[CS]E|COPYING|README)(\.(txt|md|rst))?", re.IGNORECASE)


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def walk(
    paths: Sequence[Path], side_files: Collection[Path], skipped: list[str]
) -> Generator[Source, None, None]:
    """Yield each file in order, open until the next. Add to `skipped` what is not data."""
    for path in paths:
        if str(path) != "-" and not os.path.exists(path):  # noqa: PTH110  # never raises
            raise DataError(f"{path}: no such file or folder")
    for path in paths:
        if path.is_dir():
            sources = _folder(path, len(paths) > 1, side_files, skipped)
        else:
            sources = iter([_file(path)])
        for source in sources:
            yield from _unzipped(source, 1, skipped)


def is_stream(paths: Sequence[Path]) -> bool:
    """Whether an input is a pipe, which may never end."""
    if Path("-") in paths and not stat.S_ISREG(_stdin_mode()):
        return True
    return any(path.exists() and not (path.is_file() or path.is_dir()) for path in paths)


def _stdin_mode() -> int:
    try:
        return os.fstat(sys.stdin.fileno()).st_mode
    except (OSError, AttributeError):  # A caller has put something else in its place.
        return 0


def _file(path: Path) -> Source:
    if str(path) == "-":
        return Source("standard input", lambda: sys.stdin.buffer, "-", live=True)
    regular = path.is_file()
    name = _printable(path)
    return Source(name, lambda: path.open("rb"), name, path if regular else None, live=not regular)


def _printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _folder(
    root: Path, one_of_several: bool, side_files: Collection[Path], skipped: list[str]
) -> Iterator[Source]:
    """A file's class is its subfolder or, among several folders, the folder itself."""
    own_name = Path(root.resolve().name if one_of_several else "")
    files = [
        path
        for path in _files_under(root, frozenset())
        if not (side_files and path.resolve() in side_files)
        and _is_data(path.relative_to(root).parts, _printable(path), skipped)
    ]
    if _is_data_set(path.name for path in files):
        files = [
            path for path in files if _is_part(path.relative_to(root).parts, path.stat().st_size)
        ]
    if not files:
        raise DataError(f"{root}: the folder holds no data files")
    for path in files:
        inside = path.relative_to(root)
        source = _file(path)
        source.id, source.in_folder = _printable(own_name / inside), True
        source.folder_label = _printable(Path(inside.parts[0])) if inside.parent.name else None
        source.folder_label = source.folder_label or own_name.name or None
        source.partitions = _partitions(PurePosixPath(source.id).parent.parts)
        yield source


def _files_under(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follow links, as class folders often are, but not round in a circle."""
    real = folder.resolve()
    if real in above:
        return
    with failing_as(str(folder)):
        children = sorted(folder.iterdir())
    for path in children:
        if path.is_dir():
            if not _HIDDEN.fullmatch(path.name):
                yield from _files_under(path, above | {real})
        elif path.is_file() or not path.exists():
            yield path


def _is_data(parts: Sequence[str], name: str, skipped: list[str]) -> bool:
    if _PAPERWORK.fullmatch(parts[-1]):
        skipped.append(name)
        return False
    return not any(_HIDDEN.fullmatch(part) for part in parts)


def _is_data_set(names: Iterable[str]) -> bool:
    """Whether these files are one table as Spark, Hive, Dask or pyarrow write it."""
    return any(name == "_SUCCESS" or name.endswith(".parquet") for name in names)


def _is_part(parts: Sequence[str], size: int) -> bool:
    """Those tools start their own files' names with an underscore, and leave empty parts."""
    return size > 0 and not any(part.startswith("_") and "=" not in part for part in parts)


def _partitions(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:])
    return {key: None if value == _NULL_PARTITION else value for key, value in pairs}


def _unzipped(source: Source, depth: int, skipped: list[str]) -> Iterator[Source]:
    with closing(source):
        try:
            archive = _archive(source, depth)
        except DataError as error:
            # Raised again on reading, where one bad sample need not end a batch.
            yield _refusing(source, error)
            return
        if archive is None:
            yield source
            return
        with archive:
            for member in _members(source, archive, skipped):
                yield from _unzipped(member, depth + 1, skipped)


def _archive(source: Source, depth: int) -> zipfile.ZipFile | None:
    """The zip archive that `source` is, unless it is a workbook."""
    if not source.begins_with(ZIP_MAGIC):
        return None
    with failing_as(source.name):
        on_disk = source.path if source.path and zipfile.is_zipfile(source.path) else None
        content = b"" if on_disk else source.whole()
        archive = zipfile.ZipFile(on_disk or io.BytesIO(content))
    packed = source.packed_bytes or (on_disk.stat().st_size if on_disk else len(content))
    limits.check_ratio(source.name, sum(info.file_size for info in archive.infolist()), packed)
    if "[Content_Types].xml" in archive.namelist():
        archive.close()
        if content:
            source.restart(lambda: io.BytesIO(content))
        return None
    if depth > limits.ARCHIVE_DEPTH:
        raise DataError(
            f"{source.name}: archives are nested deeper than the limit of {limits.ARCHIVE_DEPTH}"
        )
    return archive


def _members(source: Source, archive: zipfile.ZipFile, skipped: list[str]) -> Iterator[Source]:
    members = {
        info: PurePosixPath(info.filename).parts
        for info in sorted(archive.infolist(), key=lambda info: info.filename.split("/"))
        if not info.is_dir()
        and _is_data(info.filename.split("/"), f"{source.name}/{info.filename}", skipped)
    }
    if _is_data_set(parts[-1] for parts in members.values()):
        members = {
            info: parts for info, parts in members.items() if _is_part(parts, info.file_size)
        }
    if not members:
        yield _refusing(source, DataError(f"{source.name}: the archive holds no data files"))
    # Zipping a folder puts its name above the class folders.
    wrapped = len({parts[0] for parts in members.values()}) == 1 and len(members) > 1
    for info, parts in members.items():
        inside = parts[1:] if wrapped and len(parts) > 1 else parts
        yield Source(
            f"{source.name}/{info.filename}",
            partial(archive.open, info),
            "/".join([source.id, *inside] if source.in_folder else inside),
            in_folder=source.in_folder or len(members) > 1,
            folder_label=source.folder_label or (inside[0] if len(inside) > 1 else None),
            partitions=source.partitions | _partitions(parts[:-1]),
            packed_bytes=info.compress_size,
        )


def _refusing(source: Source, error: DataError) -> Source:
    def refuse() -> io.BytesIO:
        raise error

    source.restart(refuse)
    source.path = None
    return source

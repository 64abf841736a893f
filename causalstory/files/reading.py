"""Open a user's file: decompressed, decoded, and never larger than it has a right to be."""

import bz2
import codecs
import gzip
import hashlib
import io
import logging
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from causalstory.errors import InputError, LimitError
from causalstory.files.inputs import note_input
from causalstory.files.writing import PathLike

__all__ = [
    "FREE_EXPANSION_BYTES",
    "MAX_EXPANSION_RATIO",
    "MAX_LINE_CHARACTERS",
    "check_expansion",
    "checksum",
    "decode",
    "members",
    "open_binary",
    "open_member",
    "open_zip",
    "plain_name",
    "read_text",
    "read_text_blocks",
    "with_short_lines",
]

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It takes an empty file for a failure.

# FAERS and SemMedDB expand about 6 times, and a table of rare 0/1 flags up to 200 times.
MAX_EXPANSION_RATIO = 500
FREE_EXPANSION_BYTES = 64 * 2**20
MAX_LINE_CHARACTERS = 2**24

_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BLOCK_SIZE = 2**23
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def plain_name(path: PathLike) -> Path:
    """The file's name in lower case, without `.gz`, `.bz2` or `.xz`."""
    name = Path(Path(path).name.lower())
    return Path(name.stem) if name.suffix in _DECOMPRESSORS else name


@contextmanager
def open_binary(path: PathLike) -> Iterator[io.BufferedReader]:
    """Stream the content of a plain, gzip, bzip2 or xz file, or of a zip that holds one file."""
    file = Path(path)
    suffix = file.suffix.lower()
    with ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(open_zip(file))
            yield stack.enter_context(open_member(archive, _only_member(archive)))
        elif suffix in _DECOMPRESSORS:
            packed = stack.enter_context(_open(file))
            unpacked = stack.enter_context(_DECOMPRESSORS[suffix](packed))
            yield io.BufferedReader(_Guarded(unpacked, file.name, packed.tell))
        else:
            yield stack.enter_context(_open(file))


@contextmanager
def open_zip(path: PathLike) -> Iterator[zipfile.ZipFile]:
    """Open a zip archive whose members together stay within the expansion limit."""
    file = Path(path)
    with _open(file) as packed:
        try:
            archive = zipfile.ZipFile(packed)
        except (*_DAMAGE, NotImplementedError, UnicodeDecodeError) as error:
            raise InputError(
                f"{file.name} is not a whole zip archive. Was the download cut short?"
            ) from error
        with archive:
            check_expansion(file, sum(member.file_size for member in archive.infolist()))
            yield archive


def check_expansion(file: Path, unpacked_bytes: int) -> None:
    """Refuse a file by the size that it declares, before any of it is unpacked."""
    if unpacked_bytes > _allowance(file.stat().st_size):
        raise _too_large(file.name)


def members(archive: zipfile.ZipFile) -> list[str]:
    """The files in an archive, less the hidden ones that macOS adds."""
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    return sorted(name for name in files if not Path(name).name.startswith("."))


@contextmanager
def open_member(archive: zipfile.ZipFile, member: str) -> Iterator[io.BufferedReader]:
    """Stream one file of an archive."""
    name = f"{member} in {Path(str(archive.filename)).name}"
    try:
        stream = archive.open(member)
    except (*_DAMAGE, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot unpack {name}: {error}. Unpack the archive first.") from error
    with stream:
        yield io.BufferedReader(
            _Guarded(stream, name, lambda: archive.getinfo(member).compress_size)
        )


def decode(content: bytes, name: str, first_line: int = 1) -> str:
    """Bytes in UTF-8, UTF-16 or Windows-1252 as text, with every line ending as a newline."""
    from bs4.dammit import UnicodeDammit  # It takes a while to load, and a store needs none.

    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
    text = (text or "").replace("\r\n", "\n").replace("\r", "\n")
    if (place := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, place)
        raise InputError(
            f"{name}, line {line}: a NUL character, which is not text. Remove it, or save the file "
            "as UTF-8. If it is a workbook or an archive, give its name the right ending."
        )
    return text


def read_text(path: PathLike) -> str:
    """The whole of a text file, compressed or not."""
    with open_binary(path) as stream:
        return decode(stream.read(), Path(path).name)


def read_text_blocks(path: PathLike) -> Iterator[str]:
    """What `read_text` gives, some megabytes of whole lines at a time."""
    name = Path(path).name
    with open_binary(path) as stream:
        is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # Latin-1 keeps every byte, so that lines can be found before their encoding is known.
        text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "latin-1")
        line = 1
        try:
            while lines := text.read(_BLOCK_SIZE):
                lines += _rest_of_line(text, name)
                is_decoded = is_utf16 or (lines.isascii() and "\0" not in lines)
                yield lines if is_decoded else decode(lines.encode("latin-1"), name, line)
                line += lines.count("\n")
        except UnicodeError as error:
            raise InputError(f"{name} is damaged or cut short: it is not all UTF-16.") from error


def with_short_lines(text: str, name: str) -> str:
    """The text, unless it has a line that is too long to be a row."""
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        if not (start := text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1) + 1):
            raise _too_long(name)
    return text


def checksum(path: PathLike) -> str:
    """SHA-256 of the file as it is stored."""
    with _open(Path(path)) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _open(file: Path) -> io.BufferedReader:
    note_input(file)
    try:
        return file.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {file}: {(error.strerror or '').lower()}.") from error


def _rest_of_line(text: IO[str], name: str) -> str:
    rest = text.readline(MAX_LINE_CHARACTERS)
    if len(rest) == MAX_LINE_CHARACTERS:
        raise _too_long(name)
    return rest


def _too_long(name: str) -> LimitError:
    return LimitError(f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters.")


def _only_member(archive: zipfile.ZipFile) -> str:
    names = members(archive)
    if len(names) != 1:
        raise InputError(
            f"{archive.filename} holds {len(names)} files where one is expected. "
            "Unpack it and name the file to read."
        )
    return names[0]


def _allowance(packed_bytes: int) -> int:
    return max(FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO * packed_bytes)


def _too_large(name: str) -> LimitError:
    return LimitError(
        f"{name} expands to more than {MAX_EXPANSION_RATIO} times its size, which is the limit. "
        "If you trust it, unpack it first, or save its table as CSV."
    )


class _Guarded(io.RawIOBase):
    """A decompressing stream that stops at its allowance and reports damage as bad input."""

    def __init__(self, stream: IO[bytes], name: str, packed_bytes: Callable[[], int]) -> None:
        self._stream = stream
        self._name = name
        self._packed_bytes = packed_bytes
        self._unpacked_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._stream.read(len(buffer))
        except _DAMAGE as error:
            raise InputError(f"{self._name} is damaged or cut short: {error}.") from error
        self._unpacked_bytes += len(chunk)
        if self._unpacked_bytes > _allowance(self._packed_bytes()):
            raise _too_large(self._name)
        buffer[: len(chunk)] = chunk
        return len(chunk)

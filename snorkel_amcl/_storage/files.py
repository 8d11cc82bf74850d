"""A checksummed file of JSON and flat arrays. Reading one runs no code."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array

FORMAT_VERSION = 1
_MAGIC = b"\x89AMCL\r\n\x1a"
_PREAMBLE = struct.Struct("<8sIQ")  # Magic, version, and the length of the JSON.
_DIGEST_SIZE = hashlib.sha256().digest_size
_DTYPES = {"f": "<f8", "i": "<i8"}


def write_file(
    path: str | os.PathLike[str], header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write beside `path` and rename, so that `path` is always a whole file, old or new."""
    listing = [[name, array.dtype.kind, array.size] for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": listing}).encode()
    pieces = [_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(text)), text]
    pieces += [array.astype(_DTYPES[array.dtype.kind]).tobytes() for array in arrays.values()]
    content = b"".join(pieces)

    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.amcl-draft")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content + hashlib.sha256(content).digest())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: str | os.PathLike[str]) -> tuple[bytes, memoryview]:
    """The JSON and the arrays' bytes of a file that is whole."""
    with Path(path).open("rb") as file:
        start = file.read(_PREAMBLE.size)
        if start.startswith((b"\x80", b"PK")):
            raise ValueError(
                f"{path} is a pickle or an archive, as Snorkel's LabelModel saves, and opening it "
                "could run code. Refit with AMCLLabelModel, and save that."
            )
        if not _MAGIC.startswith(start[: len(_MAGIC)]):
            raise ValueError(
                f"{path} is not a saved AMCLLabelModel: it is damaged, an old-style pickle, or "
                "some other file. Check the path, or refit."
            )
        content = start + file.read()
    body = memoryview(content)[:-_DIGEST_SIZE]
    version, length = _PREAMBLE.unpack(start)[1:] if len(start) == _PREAMBLE.size else (0, 0)
    whole = hashlib.sha256(body).digest() == content[-_DIGEST_SIZE:]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} {'is' if whole else 'is damaged, or'} from a newer version: its format is "
            f"{version}, and this release reads up to {FORMAT_VERSION}. Upgrade snorkel-amcl."
        )
    if not whole or not version:
        raise damaged(path, "its checksum does not match")
    return bytes(body[_PREAMBLE.size :][:length]), body[_PREAMBLE.size + length :]


def parse(text: bytes, data: memoryview) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays. No array can be larger than the file."""
    header, arrays, offset = json.loads(text), {}, 0
    for name, kind, size in header["arrays"]:
        if not 0 <= size <= (len(data) - offset) // 8:
            raise ValueError(f"the array {name} does not fit in the file")
        arrays[name] = np.frombuffer(data, _DTYPES[kind], size, offset).copy()
        offset += 8 * size
    return header, arrays


def damaged(path: str | os.PathLike[str], reason: object) -> ValueError:
    return ValueError(f"{path} is damaged or cut short ({reason}). Restore a copy, or refit.")

"""A checksummed file of JSON and flat arrays. Reading one runs no code."""

from __future__ import annotations

import dataclasses
import errno
import hashlib
import json
import os
import secrets
import shutil
import stat
import struct
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from .._inputs.values import plain
from .._utils.arrays import Array, Matrix, Sparse
from .._utils.optional import is_frame

Model = TypeVar("Model")
Header = dict[str, Any]
Arrays = dict[str, Array]
FilePath = str | os.PathLike[str]

FORMAT_VERSION = 3
_MAGIC = b"\x89AMCL\r\n\x1a"
_PREAMBLE = struct.Struct("<8sIQ")  # Magic, version, and the length of the JSON.
_DIGEST_SIZE = hashlib.sha256().digest_size
_DTYPES = {"f": "<f8", "i": "<i8"}
_NONSENSE = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError


def write_file(
    path: FilePath, model: str, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Save a model of the class named `model`. Arrays are flattened, to float64 or int64."""
    kinds = {name: "f" if array.dtype.kind == "f" else "i" for name, array in arrays.items()}
    listing = [[name, kinds[name], array.size] for name, array in arrays.items()]
    fields = {name: _to_json(value) for name, value in header.items()}
    text = json.dumps({**fields, "model": model, "arrays": listing}).encode()
    pieces = [_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(text)), text]
    pieces += [array.astype(_DTYPES[kinds[name]]).tobytes() for name, array in arrays.items()]
    content = b"".join(pieces)
    try:
        _write(Path(path).resolve(), content + hashlib.sha256(content).digest())
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def read_file(path: FilePath, model: str, build: Callable[[Header, Arrays], Model]) -> Model:
    """`build(header, arrays)` for a file of the class named `model`.

    Whatever `build` raises on content that makes no sense is reported as damage to the file.
    """
    version, text, data = _read(path)
    try:
        header, arrays = _parse(text, data)
        found = str(header.get("model", "AMCLLabelModel"))  # Format 1 held no other kind.
        if found == model:
            return build(header | {"format": version}, arrays)
    except _NONSENSE as error:
        raise _damaged(path, error) from None
    kind = f"an {found}" if found.startswith("A") else f"a {found}"
    raise ValueError(f"{path} holds {kind}, which {model} cannot load. Use {found}().load.")


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} cannot be right")


def pack_fields(prefix: str, part: Any) -> Arrays:
    """The arrays and numbers among a dataclass's fields, each named "prefix.field"."""
    values = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    kept = np.ndarray | np.generic | float | bool
    return {f"{prefix}.{name}": np.asarray(x) for name, x in values.items() if isinstance(x, kept)}


def unpack_fields(prefix: str, arrays: Arrays, **shapes: tuple[int, ...]) -> dict[str, Any]:
    """Those of the named fields that were saved, in their shapes. The shape () gives a number."""
    saved = {name: arrays.get(f"{prefix}.{name}") for name in shapes}
    return {name: x.reshape(shapes[name])[()] for name, x in saved.items() if x is not None}


def pack_table(name: str, table: Matrix) -> Arrays:
    table = sp.csr_array(table)
    return {f"{name}.{part}": getattr(table, part) for part in ("data", "indices", "indptr")}


def unpack_table(name: str, arrays: Arrays, shape: tuple[int, int]) -> Sparse:
    parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    table = sp.csr_array(parts, shape=shape)
    table.check_format(full_check=True)
    return table


def _write(target: Path, content: bytes) -> None:
    """Write beside `target` and rename, so that it is always a whole file, old or new."""
    if target.exists() and not (target.is_file() and target.stat().st_mode & stat.S_IWUSR):
        # A rename asks only the folder's permission, and would put a file in a device's place.
        raise PermissionError(errno.EACCES, "This is read-only or not a file: use another name")
    draft = target.with_name(f".{secrets.token_hex(8)}.amcl-draft")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _read(path: FilePath) -> tuple[int, bytes, memoryview]:
    """The version, the JSON and the arrays' bytes of a file that is whole."""
    with Path(path).open("rb") as file:
        start = file.read(_PREAMBLE.size)
        if start.startswith((b"\x80", b"PK")):
            raise ValueError(
                f"{path} is a pickle or an archive, as Snorkel's LabelModel saves, and opening it "
                "could run code. Refit with AMCLLabelModel, and save that."
            )
        if not _MAGIC.startswith(start[: len(_MAGIC)]):
            raise ValueError(
                f"{path} is not a model that snorkel_amcl saved: it is damaged, an old-style "
                "pickle, or some other file. Check the path, or refit."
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
        raise _damaged(path, "its checksum does not match")
    return version, bytes(body[_PREAMBLE.size :][:length]), body[_PREAMBLE.size + length :]


def _parse(text: bytes, data: memoryview) -> tuple[Header, Arrays]:
    """The header and the arrays. No array can be larger than the file."""
    fields, arrays, offset = json.loads(text), {}, 0
    for name, kind, size in fields.pop("arrays"):
        require(0 <= size <= (len(data) - offset) // 8, f"array {name}")
        arrays[name] = np.frombuffer(data, _DTYPES[kind], size, offset).copy()
        require(np.isfinite(arrays[name]).all(), f"array {name}")
        offset += 8 * size
    return {name: _from_json(value) for name, value in fields.items()}, arrays


def _damaged(path: FilePath, reason: object) -> ValueError:
    return ValueError(f"{path} is damaged or cut short ({reason}). Restore a copy, or refit.")


def _to_json(value: Any) -> Any:
    """Anything that JSON cannot hold, such as a date used as a name, is kept as its text."""
    value = plain(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if is_frame(value):
        columns = value.astype(object).where(value.notna(), None).to_dict("list")
        return {"frame": _to_json(columns)}
    if isinstance(value, Mapping):
        return {"mapping": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(_to_json, value))}
    if isinstance(value, Iterable) and not isinstance(value, bytes | frozenset):
        return list(map(_to_json, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    if "frame" in value:
        import pandas as pd

        return pd.DataFrame(_from_json(value["frame"]))
    if "mapping" in value:
        return dict(_from_json(value["mapping"]))
    return tuple(_from_json(value["tuple"]))

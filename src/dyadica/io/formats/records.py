"""JSON and JSON Lines, in the shapes in which programs write a table."""

import io
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from dyadica.io import files
from dyadica.io.tabular.columns import known_names
from dyadica.io.tabular.delimited import plain_lines
from dyadica.messages import InputError, LimitError, say

SUFFIXES = {".json", ".jsonl", ".ndjson"}
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def holds_json(text: str, path: Path) -> bool:
    opening = r'\s*(\[?\s*\{\s*"|\[\s*"[^\n]*",\s*")'
    return files.suffix_of(path) in SUFFIXES or bool(re.match(opening, text[:1000]))


def _check_nesting(data: bytes, path: Path) -> None:
    """The parser recurses, and would overflow its stack."""
    # Without escaped quotes, every second stretch between quotes lies outside the strings.
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE)
    codes = np.frombuffer(b"".join(marks.split(b'"')[::2]), np.uint8)
    if np.cumsum(np.where(np.isin(codes, list(b"[{")), 1, -1)).max(initial=0) > files.MOST_NESTING:
        raise LimitError(f"{path} has values nested over {files.MOST_NESTING} deep.")


def _as_strict_json(pieces: list[str], path: Path) -> str:
    """With null for the NaN that Python writes. Unlike Polars, this says where JSON is broken."""
    values = []
    for above, piece in enumerate(pieces):
        try:
            values += [json.loads(piece, parse_constant=lambda _: None)] if piece.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}: line {above + error.lineno} is not JSON ({error.msg})."
            ) from None
    return "\n".join(map(json.dumps, values))


def _from_records(records: list[Any]) -> pl.DataFrame:
    return pl.read_json(msgspec.json.encode(records), infer_schema_length=None)


def _from_values(values: list[Any]) -> pl.DataFrame:
    """Texts, lists of tokens, or rows without names."""
    widths = {len(value) if isinstance(value, list) else 0 for value in values}
    cells = (cell for row in values for cell in row)
    if len(widths) > 1 or widths == {0} or (min(widths) > 3 and set(map(type, cells)) == {str}):
        return _from_records([{"text": value} for value in values])
    return _from_records([{str(at): cell for at, cell in enumerate(row, 1)} for row in values])


def _from_array(data: bytes) -> pl.DataFrame:
    if re.match(rb"\[\s*[{\]]", data):
        return pl.read_json(data, infer_schema_length=None)
    return _from_values(msgspec.json.decode(data))


def _with_keys(table: pl.DataFrame, keys: Collection[Any]) -> pl.DataFrame:
    """The keys of rows are their index, unless they only count them."""
    names = list(map(str, keys))
    if "index" in table or names == list(map(str, range(len(names)))):
        return table
    return table.with_columns(index=pl.Series(names))


def _are_names(keys: Collection[str]) -> bool:
    return len(keys) < 1000 and known_names(keys) > 0


def _from_mappings(outer: dict[str, dict[str, Any]]) -> pl.DataFrame:
    """By column and then by row, as pandas writes a frame, or else by row and then by column."""
    inner = next(iter(outer.values())).keys()
    alike = all(values.keys() == inner for values in outer.values())
    names_outside = (_are_names(outer), not "".join(outer).isdecimal(), len(inner))
    names_inside = (_are_names(inner), not "".join(inner).isdecimal(), len(outer))
    if not alike or names_inside > names_outside:
        return _with_keys(_from_records(list(outer.values())), outer)
    rows = [{name: column[key] for name, column in outer.items()} for key in inner]
    return _with_keys(_from_records(rows), inner)


def _lists_of_records(fields: dict[str, msgspec.Raw], prefix: str = "") -> dict[str, bytes]:
    """Those under an object's keys, or further down, as in an API's reply."""
    found = {}
    for key, raw in fields.items() if len(fields) < 100 else ():
        if re.match(rb"\[\s*\{", memoryview(raw)):
            found[prefix + key] = bytes(raw)
        elif re.match(rb"\{", memoryview(raw)):
            found |= _lists_of_records(_fields(raw), f"{prefix}{key}.")
    return found


def _fields(data: bytes | msgspec.Raw) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(data, type=dict[str, msgspec.Raw])


def _from_object(data: bytes, path: Path) -> pl.DataFrame:
    if lists := _lists_of_records(_fields(data)):
        parts = {key: flattened(_from_array(records)) for key, records in lists.items()}
        parts.pop("schema.fields" if len(parts) > 1 else "", None)  # pandas describes its columns
        key = max(parts, key=lambda key: (known_names(parts[key].columns) > 1, len(parts[key])))
        if len(parts) > 1:
            say("longest_list", path=path, key=key)
        return parts[key]
    whole = msgspec.json.decode(data)
    nested = [value for value in whole.values() if isinstance(value, list | dict)]
    if (
        len(nested) == 1
        and isinstance(nested[0], list)
        and any(" " in str(v) for v in nested[0][:9])
    ):
        return _from_values(nested[0])  # texts under one key, and no list of tokens
    if not whole or _are_names(
        [key for key, value in whole.items() if not isinstance(value, list | dict)]
    ):
        return pl.read_json(data)  # one record
    if {"columns", "data"} <= whole.keys() <= {"columns", "data", "index"}:  # pandas's "split"
        rows = [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
        return _with_keys(_from_records(rows), whole.get("index", ()))
    values = list(whole.values())
    if all(isinstance(value, dict) for value in values):
        return _from_mappings(whole)
    lengths = {len(value) if isinstance(value, list) else 0 for value in values}
    if len(lengths) == 1 and min(lengths) >= (1 if _are_names(whole) else len(values)):  # columns
        rows = [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
        return _from_records(rows)
    if len(set(map(type, values)) - {type(None)}) == 1:  # a text, or a list, under each id
        return _with_keys(_from_records([{"text": value} for value in values]), whole)
    return pl.read_json(data)


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Fields of objects as columns such as user.id. An object round whole records has no name."""
    while nested := [name for name, kind in table.schema.items() if isinstance(kind, pl.Struct)]:
        flat = {column.name: column for column in table.drop(nested)}
        for name in nested:
            prefix = "" if table.width == 1 else f"{name}."
            flat |= {prefix + field.name: field for field in table[name].struct.unnest()}
        table = pl.DataFrame(flat)
    return table


def _is_by_line(data: bytes, path: Path) -> bool:
    """Whether each line is a value of its own. A lone object is one only by the file's name."""
    first_line = data[: data.find(b"\n") % (len(data) + 1)].rstrip()
    if first_line[:1] + first_line[-1:] not in (b"{}", b"[]", b'""'):
        return False
    is_alone = re.compile(rb"\s*").fullmatch(data, len(first_line)) is not None
    return not is_alone or (files.suffix_of(path) in (".jsonl", ".ndjson") and data[:1] != b"[")


def _parsed(data: bytes, by_line: bool, path: Path) -> pl.DataFrame:
    is_object = data[:1] == b"{"
    if not by_line:
        return _from_object(data, path) if is_object else _from_array(data)
    if is_object:
        return pl.read_ndjson(data, infer_schema_length=None)
    return _from_values(msgspec.json.Decoder().decode_lines(data))


def read_json(text: str, path: Path) -> pl.DataFrame:
    text = plain_lines(text)
    data = text.lstrip().encode(errors="replace")
    by_line = _is_by_line(data, path)
    for record in io.BytesIO(data) if by_line else [data]:
        is_flat = b"[" not in record and record.find(b"{", 1) < 0  # quicker to see than to count
        if not is_flat and record.count(b"[") + record.count(b"{") > files.MOST_NESTING:
            _check_nesting(record, path)
    try:
        return flattened(_parsed(data, by_line, path))
    except (pl.exceptions.PolarsError, msgspec.DecodeError):
        strict = _as_strict_json(text.split("\n") if by_line else [text.rstrip()], path)
        return flattened(_parsed(strict.encode(), by_line, path))

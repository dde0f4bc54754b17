"""The report's JSON as objects."""

import dataclasses
import functools
import json
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, Union, cast, get_args, get_origin

from peakline import program, rows

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")


def _data_frame(raw: list[Any]) -> "pandas.DataFrame":
    import pandas

    return pandas.json_normalize(raw)


class Table(list[Row]):
    """A list of rows."""

    def __init__(self, items: Iterable[Row], raw: list[Any]) -> None:
        super().__init__(items)
        self.raw = raw

    def to_pandas(self) -> "pandas.DataFrame":
        """A column for every key of the JSON, with nested ones named like `bytes.cpu`."""
        return _data_frame(self.raw)


@dataclass(frozen=True)
class Device:
    peak_bytes: int
    peak_at_s: float | None
    reserved_peak_bytes: int | None
    limit_bytes: int | None
    at_peak: Table[rows.Site] = field(repr=False)
    remainder: dict[str, int]
    timeline: list[list[float]] = field(repr=False)  # Seconds and bytes.


@dataclass(frozen=True, repr=False)
class Report:
    """`raw` is the whole JSON, with the keys that have no field here."""

    raw: dict[str, Any]
    command: str | None
    outcome: rows.Outcome | None
    duration_s: float | None
    severity: rows.Severity | None
    findings: Table[rows.Finding]
    notices: list[str]
    devices: dict[str, Device]
    processes: Table[rows.Process]
    refused: Table[rows.Refusal]
    spikes: Table[rows.Spike]
    checkpoints: Table[rows.Checkpoint]
    jumps: Table[rows.Jump]
    steps: Table[rows.Step]
    lines: Table[rows.Line]
    functions: Table[rows.Line]
    leaks: Table[rows.Leak]
    by_tag: Table[rows.Subtotal]
    by_device: Table[rows.Subtotal]
    old_blocks: Table[rows.OldBlock]
    patterns: rows.Patterns | None

    def __repr__(self) -> str:
        peaks = {name: device.peak_bytes for name, device in self.devices.items()}
        return f"<peakline.Report with peaks {peaks}>"

    def to_pandas(self) -> "dict[str, pandas.DataFrame]":
        """Every table of the JSON by its key, and the devices' `at_peak` and `timeline`."""
        tables = {
            key: value
            for key, value in self.raw.items()
            if isinstance(value, list) and all(isinstance(row, dict) for row in value)
        }
        devices = self.devices.items()
        tables["at_peak"] = [
            {"device": name} | site for name, device in devices for site in device.at_peak.raw
        ]
        tables["timeline"] = [
            {"device": name, "at_s": at_s, "bytes": level}
            for name, device in devices
            for at_s, level in device.timeline
        ]
        if "gpu" in self.raw:
            tables["kernels"] = self.raw["gpu"].get("kernels", [])
        return {key: _data_frame(raw) for key, raw in tables.items()}


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any] | None:
    """None if a value of this kind stays as it is.

    A list or a dict that the JSON leaves out is empty, and anything else is None.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (types.UnionType, Union):
        return _converter(parts[0])
    if origin in (Table, list, dict):
        convert = _converter(parts[-1]) or (lambda item: item)
        if origin is Table:
            return lambda items: Table(map(convert, items or []), items or [])
        if origin is list:
            return lambda items: list(map(convert, items or []))
        return lambda items: {key: convert(item) for key, item in (items or {}).items()}
    if not isinstance(kind, type) or not dataclasses.is_dataclass(kind):
        return None
    kinds: dict[str, Any] = {each.name.rstrip("_"): each.type for each in dataclasses.fields(kind)}
    nested = [(i, inner) for i, part in enumerate(kinds.values()) if (inner := _converter(part))]

    def make_row(raw: dict[str, Any] | None) -> Any:
        if raw is None:
            return None
        values = list(map(raw.get, kinds))
        for i, convert_field in nested:
            values[i] = convert_field(values[i])
        return kind(*values)

    return make_row


def load(*paths: program.FilePath, options: Iterable[str] = ()) -> Report:
    """The report of any inputs that `peakline report` reads, with any of its `options`."""
    raw = json.loads(program.run("report", *options, "--format", "json", "--", *paths))
    make_report = cast(Callable[[Any], Report], _converter(Report))
    return make_report(raw | {"raw": raw})

# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The results in build/bench, and the shapes in which they are shown."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

UNKNOWN = math.nan
KERNELS = ("6.1", "6.12")


def number(value: float, decimals: int = 0) -> str:
    return "-" if math.isnan(value) else f"{value:,.{decimals}f}"


def ratio(above: float, below: float) -> float:
    return above / below if below else UNKNOWN


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def with_unit(self, value: float) -> str:
        text = number(value, 2 if abs(value) < 10 else 1 if abs(value) < 1000 else 0)
        text = text.rstrip("0").rstrip(".") if "." in text else text
        return text if math.isnan(value) else f"{text} {self.unit}".rstrip()

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"at most {self.with_unit(self.at_most)}"
        return "" if self.at_least is None else f"at least {self.with_unit(self.at_least)}"

    @property
    def verdict(self) -> str:
        if not self.target:
            return ""
        bound = self.at_most if self.at_least is None else self.at_least
        if bound is None or math.isnan(self.value) or math.isnan(bound):
            return "NOT MEASURED"
        met = self.value <= bound if self.at_least is None else self.value >= bound
        return "met" if met else "MISSED"


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        rule = "|---|" + "--:|" * (len(self.header) - 1)
        lines = ["| " + " | ".join(row) + " |" for row in [self.header, *self.rows]]
        return "\n".join([lines[0], rule, *lines[1:]])

    def text(self) -> str:
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join([row[0].ljust(widths[0]),
                                    *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows)


def figure_table(figures: list[Figure]) -> Table:
    return Table(["", "measured", "target", "verdict"],
                 [[f.name, f.with_unit(f.value), f.target, f.verdict] for f in figures])


@dataclass
class Section:
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    text: str = ""


class Results:
    def __init__(self, folder: Path) -> None:
        self.files: dict[str, Any] = {path.stem: json.loads(path.read_text() or "{}")
                                      for path in folder.glob("*.json")}

    def get(self, run: str, workload: str, tracer: str, key: str = "cost",
            reader: str = "") -> float:
        """A figure of `wisp bench --json`; from the first row that fits, if no reader is named."""
        for row in self.files.get(run, {}).get("results", []):
            if (row["workload"], row["tracer"]) == (workload, tracer) and \
                    reader in ("", row["reader"]):
                return UNKNOWN if row.get(key) is None else float(row[key])
        return UNKNOWN

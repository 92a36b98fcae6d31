"""Results as the plain data that is saved, and that data as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from statistics import geometric_mean
from typing import TypedDict

from .rows import Row, Table

SECONDS = [(1.0, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"), (1e-9, "ns")]


class RowResult(TypedDict):
    name: str
    inputs: str
    unit: str
    figures: dict[str, float]
    ratios: dict[str, float]
    checked: bool


class TableResult(TypedDict):
    title: str
    rows: list[RowResult]


class Results(TypedDict):
    machine: str
    versions: dict[str, str]
    rounds: int
    passes: int
    tables: list[TableResult]


def row_result(table: Table, row: Row, figures: Mapping[str, float], checked: bool) -> RowResult:
    ratios = {
        ratio.heading: min(rivals) / figures[ratio.subject]
        for ratio in table.ratios
        if (rivals := [figures[column] for column in ratio.rivals if column in figures])
    }
    unit = "seconds" if row.meter in ("time", "idle") else "bytes"
    return RowResult(
        name=row.name, inputs=row.describe(), unit=unit, figures=dict(figures), ratios=ratios, checked=checked
    )


def ratios_by_row(table: TableResult, heading: str) -> dict[str, float]:
    return {row["name"]: row["ratios"][heading] for row in table["rows"] if heading in row["ratios"]}


def markdown(table: TableResult) -> str:
    columns = list(dict.fromkeys(column for row in table["rows"] for column in row["figures"]))
    headings = list(dict.fromkeys(heading for row in table["rows"] for heading in row["ratios"]))
    lines = [
        _cells([table["title"], "Inputs", *columns, *headings]),
        _cells(["---", "---"] + ["---:"] * (len(columns) + len(headings))),
    ]
    for row in table["rows"]:
        name = row["name"] if row["checked"] else f"{row['name']} (unchecked)"
        figures = (_quantity(row["figures"].get(column), row["unit"]) for column in columns)
        ratios = (f"{row['ratios'][heading]:.2f}" if heading in row["ratios"] else "-" for heading in headings)
        lines.append(_cells([name, row["inputs"], *figures, *ratios]))
    for heading in headings:
        values = ratios_by_row(table, heading)
        lowest = min(values, key=values.__getitem__)
        lines.append(
            f"\n{heading}: geometric mean **{geometric_mean(values.values()):.2f}** over {len(values)} rows, "
            f"{sum(value < 1 for value in values.values())} under 1, lowest {values[lowest]:.2f} ({lowest})."
        )
    return "\n".join(lines) + "\n"


def provenance(results: Results) -> str:
    versions = ", ".join(f"{library} {version}".strip() for library, version in results["versions"].items())
    return f"{results['machine']}; {versions}; rounds: {results['rounds']}, passes: {results['passes']}."


def _quantity(figure: float | None, unit: str) -> str:
    if figure is None:
        return "-"
    if unit == "bytes":
        return f"{figure / 2**20:.1f} MiB"
    rounded = float(f"{figure:.3g}")
    scale, name = next((pair for pair in SECONDS if rounded >= pair[0]), SECONDS[-1])
    return f"{rounded / scale:.3g} {name}"


def _cells(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"

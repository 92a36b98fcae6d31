"""Results as Markdown, a line at a time, and as the plain data that `--json` writes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from statistics import geometric_mean
from typing import TypedDict

from rows import Row, Table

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
    geometric_means: dict[str, float]


class Report:
    """Prints one table as its rows arrive."""

    def __init__(self, table: Table, libraries: Collection[str]) -> None:
        self.table = table
        self.rows: list[RowResult] = []
        present = (column for row in table.rows for column, job in row.jobs.items() if job.library in libraries)
        self.columns = list(dict.fromkeys(present))
        headings = ["Row", "Inputs", *self.columns, *(ratio.heading for ratio in table.ratios)]
        print(f"## {table.title}\n")
        _print_cells(headings)
        _print_cells(["---", "---"] + ["---:"] * (len(headings) - 2))

    def add(self, row: Row, figures: dict[str, float], checked: bool) -> None:
        unit = "seconds" if row.meter in ("time", "idle") else "bytes"
        ratios = {
            ratio.heading: min(rivals) / figures[ratio.subject]
            for ratio in self.table.ratios
            if (rivals := [figures[column] for column in ratio.rivals if column in figures])
        }
        inputs = row.describe()
        self.rows.append(
            RowResult(name=row.name, inputs=inputs, unit=unit, figures=figures, ratios=ratios, checked=checked)
        )
        cells = [_quantity(figures[column], unit) if column in figures else "-" for column in self.columns]
        _print_cells([row.name if checked else f"{row.name} (unchecked)", inputs, *cells, *self._ratio_cells(ratios)])

    def add_failure(self, row: Row) -> None:
        _print_cells([row.name, row.describe(), *["failed"] * len(self.columns), *self._ratio_cells({})])

    def finish(self) -> TableResult:
        means = {}
        print()
        for ratio in self.table.ratios:
            values = {row["name"]: row["ratios"][ratio.heading] for row in self.rows if ratio.heading in row["ratios"]}
            if values:
                means[ratio.heading] = geometric_mean(values.values())
                lowest = min(values, key=values.__getitem__)
                print(
                    f"{ratio.heading}: geometric mean **{means[ratio.heading]:.2f}** over {len(values)} rows, "
                    f"{sum(value < 1 for value in values.values())} under 1, lowest {values[lowest]:.2f} ({lowest}).\n"
                )
        return TableResult(title=self.table.title, rows=self.rows, geometric_means=means)

    def _ratio_cells(self, ratios: Mapping[str, float]) -> list[str]:
        return [f"{ratios[ratio.heading]:.2f}" if ratio.heading in ratios else "-" for ratio in self.table.ratios]


def _quantity(figure: float, unit: str) -> str:
    if unit == "bytes":
        return f"{figure / 2**20:.1f} MiB"
    rounded = float(f"{figure:.3g}")
    scale, name = next((pair for pair in SECONDS if rounded >= pair[0]), SECONDS[-1])
    return f"{rounded / scale:.3g} {name}"


def _print_cells(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)

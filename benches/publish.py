"""Rewrites the tables and the chart of docs/internals/performance.md from the files in benches/results/.

The tables of results/NAME.json go between the page's lines `<!-- results: NAME -->` and `<!-- end -->`.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from harness import chart, report

RESULTS = Path(__file__).resolve().with_name("results")
PAGE = RESULTS.parent.parent / "docs" / "internals" / "performance.md"
SECTION = re.compile(r"(<!-- results: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def load(name: str) -> report.Results:
    results: report.Results = json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))
    return results


def refill(section: re.Match[str]) -> str:
    start, name, end = section.groups()
    if not (RESULTS / f"{name}.json").exists():
        print(f"No results of {name}: its section stays as it is.")
        return section[0]
    results = load(name)
    return "\n".join([start, *map(report.markdown, results["tables"]), report.provenance(results), "", end])


def main() -> None:
    PAGE.write_text(SECTION.sub(refill, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    if (RESULTS / "tensors.json").exists():
        PAGE.with_suffix(".svg").write_text(chart.draw(load("tensors")["tables"][0]), encoding="utf-8")


if __name__ == "__main__":
    main()

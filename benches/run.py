"""Measures torch7rs beside its peers and prints Markdown tables. Run it on an idle Linux machine.

Every library has two threads and its own process, which is stopped while another is timed. Results are compared
before they are timed. The libraries take turns, and each keeps its best time. The ratio is the fastest peer's time
over torch7rs's: above 1, torch7rs is ahead.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from referee import Referee, RowError
from report import Report, TableResult
from rows import NUMPY, OURS, PYTORCH, TORCHFILE, Table
from suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k", metavar="REGEX", type=pattern, default="", help="only the rows whose names match")
    parser.add_argument("--suite", choices=SUITES, action="append", help="may be repeated (default: tensors)")
    parser.add_argument("--torch-python", metavar="PATH", type=executable, help="a Python that has PyTorch")
    parser.add_argument(
        "--rounds", metavar="N", type=positive, default=5, help="least turns for each library (default: 5)"
    )
    parser.add_argument("--passes", metavar="N", type=positive, default=1, help="times through a table (default: 1)")
    parser.add_argument("--json", metavar="FILE", type=writable, help="also write the results here, for chart.py")
    return parser.parse_args()


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def executable(text: str) -> str:
    if path := shutil.which(text):
        return os.path.abspath(path)
    raise argparse.ArgumentTypeError(f"{text!r} is not a program")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def writable(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text!r}")
    return path


def find_pythons(torch_python: str | None) -> dict[str, str]:
    pythons = {OURS: sys.executable, NUMPY: sys.executable}
    if torch_python or find_spec("torch"):
        pythons[PYTORCH] = torch_python or sys.executable
    if find_spec("torchfile"):
        pythons[TORCHFILE] = sys.executable
    return pythons


def select(suites: list[str], names: re.Pattern[str]) -> list[Table]:
    tables = (table for suite in suites for table in SUITES[suite])
    narrowed = (replace(table, rows=[row for row in table.rows if names.search(row.name)]) for table in tables)
    return [table for table in narrowed if table.rows]


def run_table(table: Table, referee: Referee, passes: int, failures: list[str]) -> TableResult:
    """A busy spell or an unlucky layout of memory outlasts a row's rounds, so each pass has new processes."""
    report = Report(table, referee.pythons)
    best: dict[str, dict[str, float]] = {row.name: {} for row in table.rows}
    for to_come in reversed(range(passes)):
        referee.close()
        for row in [row for row in table.rows if row.name in best and (row.meter == "time" or not to_come)]:
            try:
                figures, checked = referee.run(row, table.turn)
            except RowError as error:
                report.add_failure(row)
                failures.append(f"{row.name}: {error}")
                del best[row.name]
                continue
            best[row.name] = {column: min(new, best[row.name].get(column, new)) for column, new in figures.items()}
            if not to_come:
                report.add(row, best[row.name], checked)
    return report.finish()


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"{models[0]}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"


def main() -> str | None:
    arguments = parse_arguments()
    tables = select(arguments.suite or ["tensors"], arguments.k)
    if not tables:
        return f"no row of {' or '.join(arguments.suite or ['tensors'])} matches {arguments.k.pattern!r}"
    machine = describe_machine()
    failures: list[str] = []
    with (
        tempfile.TemporaryDirectory(prefix="torch7rs-bench-") as folder,
        closing(Referee(find_pythons(arguments.torch_python), Path(folder), arguments.rounds)) as referee,
    ):
        results = [run_table(table, referee, arguments.passes, failures) for table in tables]
    versions = ", ".join(f"{library} {version}".strip() for library, version in referee.versions.items())
    print(f"{machine}; {versions}.")
    if arguments.json:
        document = {"machine": machine, "versions": referee.versions, "tables": results, "failures": failures}
        arguments.json.write_text(json.dumps(document, indent=1) + "\n")
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main())

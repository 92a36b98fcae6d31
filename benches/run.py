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

from harness.referee import Referee, RowError
from harness.report import Results, RowResult, TableResult, markdown, provenance, row_result
from harness.rows import BEFORE, NUMPY, OURS, PYTORCH, RUNTIMES, TH_VARIABLE, TORCH7, TORCHFILE, Table, against_before
from suites import SUITES

RESULTS = Path(__file__).resolve().with_name("results")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k", metavar="REGEX", type=pattern, default="", help="only the rows whose names match")
    parser.add_argument("--suite", choices=SUITES, action="append", help="may be repeated (default: tensors)")
    parser.add_argument("--torch-python", metavar="PATH", type=executable, help="a Python that has PyTorch")
    parser.add_argument("--th", metavar="PATH", type=executable, help="the real Torch7's th")
    parser.add_argument(
        "--runtimes", action="store_true", help="it also has onnx, onnxruntime, openvino, ncnn and pnnx"
    )
    parser.add_argument(
        "--rounds", metavar="N", type=positive, default=5, help="least turns for each library (default: 5)"
    )
    parser.add_argument("--passes", metavar="N", type=positive, default=1, help="times through a table (default: 1)")
    parser.add_argument(
        "--before", metavar="FOLDER", type=build, help="race another build, which `pip install --target` put there"
    )
    parser.add_argument("--save", action="store_true", help="write results/SUITE.json, or SUITE-before.json")
    arguments = parser.parse_args()
    if arguments.save and arguments.k.pattern and not arguments.before:
        parser.error("--save replaces the results of a whole suite, so it cannot go with -k")
    return arguments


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


def build(text: str) -> Path:
    if not Path(text, "torch7rs").is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} holds no torch7rs package")
    return Path(text).resolve()


def find_pythons(torch_python: str | None, has_runtimes: bool) -> dict[str, str]:
    pythons = dict.fromkeys([OURS, BEFORE, NUMPY], sys.executable)
    if torch_python or find_spec("torch"):
        pythons |= dict.fromkeys([PYTORCH, *(RUNTIMES if has_runtimes else ())], torch_python or sys.executable)
    if find_spec("torchfile"):
        pythons[TORCHFILE] = sys.executable
    if TH_VARIABLE in os.environ:
        pythons[TORCH7] = sys.executable
    return pythons


def select(suite: str, names: re.Pattern[str], has_before: bool) -> list[Table]:
    tables = map(against_before, SUITES[suite]) if has_before else SUITES[suite]
    narrowed = (replace(table, rows=[row for row in table.rows if names.search(row.name)]) for table in tables)
    return [table for table in narrowed if table.rows]


def run_table(table: Table, referee: Referee, passes: int, failures: dict[str, str]) -> TableResult:
    """A busy spell or an unlucky layout of memory outlasts a row's rounds, so each pass has new processes."""
    best: dict[str, RowResult] = {}
    for to_come in reversed(range(passes)):
        referee.close()
        for row in table.rows:
            if row.name in failures or (to_come and row.meter != "time"):
                continue
            try:
                figures, checked = referee.run(row, table.turn)
            except RowError as error:
                failures[row.name] = str(error)
                continue
            earlier = best[row.name]["figures"] if row.name in best else figures
            least = {column: min(figure, earlier[column]) for column, figure in figures.items()}
            best[row.name] = row_result(table, row, least, checked)
    result = TableResult(title=table.title, rows=[row for name, row in best.items() if name not in failures])
    print(markdown(result), flush=True)
    return result


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"{models[0]}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"


def run_suite(tables: list[Table], arguments: argparse.Namespace, failures: dict[str, str]) -> Results:
    pythons, rounds, passes = (
        find_pythons(arguments.torch_python, arguments.runtimes),
        arguments.rounds,
        arguments.passes,
    )
    with (
        tempfile.TemporaryDirectory(prefix="torch7rs-bench-") as folder,
        closing(Referee(pythons, Path(folder), rounds, arguments.before)) as referee,
    ):
        results = [run_table(table, referee, passes, failures) for table in tables]
    return Results(machine=describe_machine(), versions=referee.versions, rounds=rounds, passes=passes, tables=results)


def main() -> str | None:
    arguments = parse_arguments()
    if arguments.th:
        os.environ[TH_VARIABLE] = arguments.th
    failures: dict[str, str] = {}
    for suite in arguments.suite or ["tensors"]:
        tables = select(suite, arguments.k, bool(arguments.before))
        if not tables:
            return f"no row of {suite} matches {arguments.k.pattern!r}"
        results = run_suite(tables, arguments, failures)
        print(provenance(results))
        if arguments.save:
            name = f"{suite}-before" if arguments.before else suite
            (RESULTS / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")
    return "\n".join(f"{row}: {error}" for row, error in failures.items()) or None


if __name__ == "__main__":
    sys.exit(main())

"""Runs a row fairly: each library in its own process, which is stopped whenever it is not its turn."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .checks import Digest, disagreement
from .rows import BEFORE, NUMPY, OURS, Job, Row

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they keep NumPy from its best kernels
PATIENCE = 1.0  # seconds: a column that has taken this long over two rounds sits out the rest
CLOSE = 1.5  # noise can decide a race between columns that are within this factor of the fastest,
OVERTIME = 4  # so they all go on for up to this many times the rounds


class RowError(Exception):
    """A library failed, or its result differs from the others'."""


class Worker:
    def __init__(self, python: str, library: str, threads: int, folder: Path, before: Path | None) -> None:
        self.library = library
        self.connection, remote = multiprocessing.Pipe()
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        paths = [before if library == BEFORE else None, Path(__file__).resolve().parent.parent, os.getenv("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
        command = [python, "-m", "harness.worker", str(remote.fileno()), OURS if library == BEFORE else library]
        with remote:
            self.process = subprocess.Popen(command, env=environment, cwd=folder, pass_fds=[remote.fileno()])

    def ask(self, request: str, *arguments: object) -> Any:
        self.process.send_signal(signal.SIGCONT)
        try:
            self.connection.send((request, arguments))
            answer, error = self.connection.recv()
        except (EOFError, ConnectionError):
            raise RowError(f"{self.library}'s process ended with status {self.process.wait()}") from None
        # An idle pool spins, and would take a core from whoever is next.
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        if error:
            raise RowError(f"{self.library}: {error}")
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


class Referee:
    def __init__(self, pythons: Mapping[str, str], folder: Path, rounds: int, before: Path | None) -> None:
        """`pythons` gives each library's interpreter, and `before` holds another build. Files go in `folder`."""
        self.pythons, self.folder, self.rounds, self.before = pythons, folder, rounds, before
        self.workers: dict[tuple[str, int], Worker] = {}
        self.versions: dict[str, str] = {}

    def run(self, row: Row, turn: float) -> tuple[dict[str, float], bool]:
        """The best figure of each column, and whether there was a second result to check against."""
        jobs = {column: job for column, job in row.jobs.items() if job.library in self.pythons}
        try:
            checked = self._prepare_and_check(row, jobs)
            return self._take_turns(jobs, self.rounds if row.meter == "time" else 1, turn), checked
        finally:
            self.workers = {key: worker for key, worker in self.workers.items() if worker.process.poll() is None}
            for worker in self.workers.values():
                worker.ask("clear")

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()
        self.workers.clear()

    def _prepare_and_check(self, row: Row, jobs: Mapping[str, Job]) -> bool:
        if row.expected:
            jobs = {**jobs, "the expected value": Job(NUMPY, (row.expected,))}
        results: list[tuple[str, Digest]] = [
            (column, result)
            for column, job in jobs.items()
            for result in self._worker(job).ask("prepare", column, row, job)
        ]
        (first, got), *others = results
        for column, wanted in others:
            if problem := disagreement(got, wanted, row.tolerance):
                raise RowError(f"{first} differs from {column}: {problem}")
        return len(jobs) > 1

    def _take_turns(self, jobs: Mapping[str, Job], rounds: int, turn: float) -> dict[str, float]:
        best = dict.fromkeys(jobs, float("inf"))
        spent = dict.fromkeys(jobs, 0.0)
        for number in range(rounds * OVERTIME if rounds > 1 else 1):
            close = [column for column in jobs if best[column] <= CLOSE * min(best.values())]
            if number >= rounds and len(close) < 2:
                break
            for column, job in jobs.items():
                if (number >= 2 and spent[column] > PATIENCE) or (number >= rounds and column not in close):
                    continue
                start = time.perf_counter()
                best[column] = min(best[column], self._worker(job).ask("measure", column, turn))
                spent[column] += time.perf_counter() - start if number < 2 else 0
        return best

    def _worker(self, job: Job) -> Worker:
        key = job.library, job.threads
        if key not in self.workers:
            self.workers[key] = Worker(self.pythons[job.library], job.library, job.threads, self.folder, self.before)
            self.versions[job.library] = self.workers[key].ask("version")
        return self.workers[key]

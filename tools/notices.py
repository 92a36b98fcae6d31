"""The licence notices of the crates inside the wheel, from the files that each crate ships."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SYSTEMS = ("unknown-linux-gnu", "apple-darwin", "pc-windows-msvc")
TARGETS = [f"{processor}-{system}" for processor in ("x86_64", "aarch64") for system in SYSTEMS]
NOTICE = re.compile("licen[cs]e|copying|copyright|notice", re.IGNORECASE)
HEAD = """\
The engine of torch7rs is linked with the Rust crates below, and with Rust's standard library (MIT OR Apache-2.0,
copyright The Rust Project Contributors). Where a crate offers a choice that includes the MIT licence, that is the one
taken. A crate that ships no text of the MIT licence is under the same terms as those that do, with its authors'
copyright. Made by tools/generate.py.
"""


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--features", "lua"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates() -> list[dict[str, Any]]:
    """What some wheel contains: not the crates that only run during the build."""
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *(f"--target={name}" for name in TARGETS))
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    metadata = cargo("metadata", "--format-version=1", *(f"--filter-platform={name}" for name in TARGETS))
    crates = {(crate["name"], crate["version"]): crate for crate in json.loads(metadata)["packages"]}
    return [crates[key] for key in sorted(linked) if crates[key]["source"]]


def notices(crate: dict[str, Any]) -> list[str]:
    files = sorted(path for path in Path(crate["manifest_path"]).parent.iterdir() if NOTICE.match(path.name))
    if "AND" not in crate["license"] and any("MIT" in path.name.upper() for path in files):
        files = [path for path in files if "APACHE" not in path.name.upper()]
    return [path.read_text(encoding="utf-8").strip("\n") for path in files]


def render() -> str:
    rows, holders = [], defaultdict(list)
    for crate in linked_crates():
        authors = ", ".join(author.partition(" <")[0] for author in crate["authors"]) or "its contributors"
        rows.append(f"{crate['name']} {crate['version']} ({crate['license']}), by {authors}")
        for text in notices(crate):
            holders[text].append(crate["name"])
    sections = (f"{'=' * 79}\n{', '.join(dict.fromkeys(names))}\n\n{text}\n" for text, names in holders.items())
    return "\n".join([HEAD, *rows, "", *sections])

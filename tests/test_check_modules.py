"""The tool that keeps the engine's modules in layers finds what it looks for."""

import runpy
from pathlib import Path

faults = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "check_modules.py"))["faults"]


def faults_of(folder, files):
    for name, text in {"lib.rs": "mod low;\nmod high;\n", "low.rs": "", **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return list(faults(folder))


def test_a_use_of_a_later_layer_is_found_inside_a_tree_but_not_in_a_comment(tmp_path):
    assert faults_of(tmp_path, {"low.rs": "// crate::high::f", "high.rs": ""}) == []
    found = faults_of(tmp_path, {"low.rs": "use crate::{low, high::{f, g}};"})
    assert found == ["low uses high, which is declared below it"]


def test_a_child_that_imports_its_parents_re_export_makes_a_circle(tmp_path):
    files = {"high/mod.rs": "pub use a::A;\npub use b::B;", "high/a.rs": "use super::b::B;", "high/b.rs": ""}
    assert faults_of(tmp_path, files) == []
    [found] = faults_of(tmp_path, files | {"high/a.rs": "use super::B;"})
    assert found.startswith("a circle") and "high::a" in found

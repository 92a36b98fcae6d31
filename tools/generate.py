"""Write the type stubs and the API reference from the installed package, and the crates' licence notices."""

import argparse
from pathlib import Path

import model_reference
import notices
import reference
import stubs

ROOT = Path(__file__).resolve().parent.parent
OUTPUTS = {
    "python/torch7rs/_engine.pyi": stubs.render,
    "docs/reference/tensors.md": reference.render,
    "docs/reference/image.md": reference.render_image,
    "docs/reference/nn.md": model_reference.render_nn,
    "docs/reference/optim.md": model_reference.render_optim,
    "licenses/crates.txt": notices.render,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    check = parser.parse_args().check
    stale = []
    for name, render in OUTPUTS.items():
        path, text = ROOT / name, render()
        if not check:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            stale.append(name)
    if stale:
        raise SystemExit(f"out of date: {', '.join(stale)}; run python tools/generate.py")


if __name__ == "__main__":
    main()

name: wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [".github/workflows/wheels.yml", ".cargo/**", "Cargo.*", "pyproject.toml"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Every wheel is built on its own architecture, so LuaJIT is never cross-compiled and the tests can run.
  wheel:
    name: ${{ matrix.runner }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
        exclude:
          # CPython's builds for Windows on Arm start at 3.11.
          - { runner: windows-11-arm, python: "3.10" }
    env:
      # LuaJIT and the Rust must agree on it.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # Before Python 3.15, Windows reads the tests' text in a code page.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # LuaJIT's script assumes x64 unless a Visual Studio prompt has set this.
      - if: matrix.runner == 'windows-11-arm'
        run: echo VSCMD_ARG_TGT_ARCH=arm64 >> "$GITHUB_ENV"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist --interpreter ${{ runner.os == 'Linux' && format('python{0}', matrix.python) || 'python' }}
          manylinux: "2_28"
      - name: Test the wheel
        run: |
          wheels=(dist/*.whl)
          python -m pip install "${wheels[0]}[test]"
          python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}-${{ matrix.python }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build from the sdist and test the result
        run: |
          archives=(dist/*.tar.gz)
          python -m pip install "${archives[0]}[test]"
          python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

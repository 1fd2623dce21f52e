name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  types:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - name: Check the types for each system
        run: |
          uv venv --python 3.11
          uv pip install --constraint .ci/constraints.txt --editable . --group dev
          for system in linux darwin win32; do uv run --no-sync mypy --platform "$system"; done

  systems:
    name: ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    defaults:
      run:
        shell: bash
    env:
      UV_NO_SYNC: "1"
    steps:
      - name: Keep line endings, since receipts in the tests are signed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - name: Install
        run: |
          uv venv --python ${{ matrix.python }}
          uv pip install --constraint .ci/constraints.txt --editable . --group test
      - name: The fast tests
        run: uv run pytest --fast -n auto
      - name: Commands as processes, and real PowerShell
        run: >-
          uv run pytest -n auto -k "not claude_code_runs"
          tests/test_each_system.py
          tests/coding_agents/test_in_powershell.py
          tests/policy/test_against_powershell.py

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install
      - uses: Swatinem/rust-cache@v2
      - if: runner.os == 'Windows'
        run: choco install make
      - if: runner.os == 'Linux'
        name: Allow user namespaces, which the full-disk test needs to mount a filesystem
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make lint
      - run: make dist
      - if: runner.os != 'Windows'
        run: make try-dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/

  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked cargo-deny
      - run: make audit

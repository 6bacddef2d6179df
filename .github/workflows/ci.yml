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
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked --no-fail-fast
      - run: cargo check --locked --all-features -p microtick-winit -p microtick-eframe

  scripts:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, .ci/rest]
    runs-on: ubuntu-latest
    container:
      # The scripts install Debian's packages, and Ubuntu's Chromium is a snap.
      image: rust:bookworm
      # ThreadSanitizer and isolated runs turn address randomisation off, which Docker's filter forbids.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          # The checks of the API and of instruction counts build the released commit.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory '*'
      - run: ${{ matrix.script }}

  miri:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: .ci/miri

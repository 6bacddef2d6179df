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

  everything:
    runs-on: ubuntu-latest
    # The scripts install Debian's packages, and Ubuntu's Chromium is a snap.
    container: rust:bookworm
    timeout-minutes: 120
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
      - run: .ci/run
      - run: .ci/tokio
      - run: .ci/sanitizers

  miri:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # The loop reads the real clock.
      MIRIFLAGS: -Zmiri-disable-isolation -Zmiri-strict-provenance
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install nightly --profile minimal --component miri,rust-src
      # The tests of the task cell and the waker that need no poller, socket or child process.
      - run: >-
          cargo +nightly miri test --locked -p microtick-tests --test life --
          abort:: groups:: panics:: outliving:: teardown::
          --skip the_peer_of --skip registers_afresh --skip standard_error
          --skip every_order_of_dropping --skip while_the_thread_unwinds

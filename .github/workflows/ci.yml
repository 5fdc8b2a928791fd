name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # `.ci/run` wants Debian with rustup, and installs packages as root.
    container:
      image: rust:1.95-bookworm
      options: --init --shm-size 1g
    steps:
      # The check of the API reads the releases' tags.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # In the container the checkout is another user's, and git would refuse to read it.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # The release that the console's tools are used with.
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

name: Checks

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
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Together, these are what .ci/run checks.
        targets:
          - lint docs
          - test
          - test-slow
          - test-redis
          - test-versions
          - test-dashboard # with the runner's Chrome, Node and curl
          - e2e # it builds the images with the runner's Docker, and makes a kind cluster of its own
          - chaos ARGS=--seed=3
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade tests install earlier releases from the history
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make ${{ matrix.targets }}

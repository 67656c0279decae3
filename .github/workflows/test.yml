name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # All but wine: the next job has the real thing.
        stages: [test race modules, portable 386, fuse btrfs xfs gvisor, tidy cross bsd lint workflow]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a test builds the released commit
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # root has caches of its own
      # Tests of namespaces, users and mounts need root, and fail without it when CI is true.
      - run: sudo env "PATH=$PATH" CI=true .ci/run ${{ matrix.stages }}

  other:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a test builds the released commit
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go vet ./...
      - run: go test ./...
      - run: go test -race ./...
        env:
          GORACE: atexit_sleep_ms=0

name: CI

on:
  push:
    branches: [main]
  pull_request:
  # A release runs all of this first.
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make e2e-image e2e-library e2e-upgrade]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # make e2e-upgrade builds the last release.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          # The tests run as root, which has caches of its own.
          cache: false
      - name: Run as root, which the test cluster needs
        run: sudo -H env "PATH=$PATH" ${{ matrix.command }}
      - name: Collect the cluster's logs
        if: failure()
        run: sudo tar -czf logs.tar.gz -C ~root/.cache/podsweep logs
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs-${{ strategy.job-index }}
          path: logs.tar.gz

  helm3:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - run: sudo -H env "PATH=$PATH" make e2e RUN='TestChart|TestDist'

  client-go:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - run: make test-client-go

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The version comes from the tags.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: azure/setup-helm@v4
      - run: make dist
      - run: make image IMAGEFLAGS='--platform linux/amd64'
      - run: make image IMAGEFLAGS='--platform linux/arm64'
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

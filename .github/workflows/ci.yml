name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: python:3.14-bookworm
      # The tests mount a small disk, and Slurm needs a host name that resolves to loopback.
      options: --privileged --init --hostname localhost
    env:
      # The CPU build of torch, which is a twentieth of the size.
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

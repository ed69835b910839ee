name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      matrix: { tests: [test, "test:slow"] }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with: { node-version: 26 }
      - uses: actions/setup-python@v6
        with: { python-version-file: .python-version }
      - uses: actions/setup-go@v6
        with: { go-version: "1.27", cache: false }
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 25 }
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default "1.100"
      - name: Allow the sandbox's user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.tests }}
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with: { node-version: 26 }
      - uses: actions/setup-python@v6
        with: { python-version-file: .python-version }
      - uses: actions/setup-go@v6
        with: { go-version: "1.27", cache: false }
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 25 }
      - run: rustup default "1.100"
      - run: brew install redis && python3 -m pip install pytest
      - run: npm ci --strict-allow-scripts --no-audit --no-fund
      - name: The sandbox, copies that stand on their own, and a job in each language
        run: npm test -- test/unit test/contract/sandbox test/contract/languages test/projects/apart test/safety/services test/e2e/main-job

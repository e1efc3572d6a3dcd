name: Claims

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: claims-${{ github.ref }}
  cancel-in-progress: true

env:
  TORCH: cpu

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make lint
      - run: make test

  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt

      # A failed installation leaves the committed report, which must not be uploaded as new.
      - name: Remove the committed report
        run: rm -f reports/quick/verdicts.json
      - name: Run the default study
        run: make claims

      # This step runs without a new report too, and then fails: a partial run writes none.
      - name: Gate on the baseline
        if: ${{ !cancelled() }}
        run: .venv/bin/tokclaims gate reports/quick/verdicts.json
      - name: Write the outcome to the job summary
        if: ${{ !cancelled() && hashFiles('reports/quick/verdicts.json') != '' }}
        run: .venv/bin/tokclaims gate reports/quick/verdicts.json --markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the findings
        if: ${{ !cancelled() && hashFiles('reports/quick/verdicts.json') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: findings
          path: reports/quick/

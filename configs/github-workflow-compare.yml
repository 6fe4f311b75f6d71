# A GitHub Actions workflow that measures a pull request against its base, with no stored baseline.
# The project's cubectl.yaml needs run.command, as in ci-gate.yaml. Copy this to .github/workflows/,
# and set PACKAGE. A pull request runs its own code on your runner: require approval for forks.
name: compare
on: pull_request

permissions:
  contents: read

env:
  # A copy of cubectl in the repository, a wheel, or git+https://HOST/OWNER/cubectl@COMMIT. It is
  # written here because a fork's pull request gets no repository variables.
  PACKAGE: ./tools/cubectl

jobs:
  compare:
    # A runner that keeps ~/.cache also keeps the base's build.
    runs-on: [self-hosted, gpu]
    steps:
      # This is the pull request merged into its base, so HEAD^ is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          submodules: recursive
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$PACKAGE"
      - name: Compare
        run: cubectl compare HEAD^ -o runs/pr --force --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Explain
        if: ${{ !cancelled() }}
        run: cubectl report runs/pr/new --base runs/pr/base
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernel-report
          path: report.html

# A GitHub Actions workflow for a project that has ci-gate.yaml as its cubectl.yaml, and cubectl.mk.
# Copy it to .github/workflows/, and set PACKAGE. A pull request runs its own code on your runner:
# require approval for forks.
name: kernels
on: pull_request

permissions:
  contents: read

env:
  # A copy of cubectl in the repository, a wheel, or git+https://HOST/OWNER/cubectl@COMMIT. It is
  # written here because a fork's pull request gets no repository variables.
  PACKAGE: ./tools/cubectl

jobs:
  kernels:
    # Times compare only on the kind of machine that wrote the baseline.
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$PACKAGE"
      - name: Check
        run: make -f cubectl.mk kernels-check CHECK_FLAGS='--format github'
      - name: Explain
        if: ${{ !cancelled() }}
        run: |
          cubectl profile diff --format markdown >> "$GITHUB_STEP_SUMMARY"
          make -f cubectl.mk kernels-report
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernel-report
          path: report.html

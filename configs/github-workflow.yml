# A GitHub Actions workflow for a project that has ci-gate.yaml as its cubectl.yaml, and cubectl.mk.
# Copy it to .github/workflows/, and set the repository variable CUBECTL_PACKAGE to a wheel or a
# git URL of cubectl.
name: kernels
on: pull_request

jobs:
  kernels:
    # Times compare only on the kind of machine that wrote the baseline.
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.CUBECTL_PACKAGE }}
      - name: Check
        run: make -f cubectl.mk kernels-check CHECK_FLAGS='--format github'
      - name: Explain
        if: ${{ !cancelled() }}
        run: |
          cubectl profile diff --format markdown >> "$GITHUB_STEP_SUMMARY"
          make -f cubectl.mk kernels-report
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernel-report
          path: report.html

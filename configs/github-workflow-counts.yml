# A GitHub Actions workflow for a Burn project that has ci-counts.yaml as its cubectl.yaml. Copy it
# to .github/workflows/, and set PACKAGE. The job's artifact is a new baseline: commit it as
# perf/work.json to accept a change.
name: kernel work
on:
  pull_request:
  # A pull request's cache is its own. All of them can read the one that this saves.
  push:
    branches: [main]

permissions:
  contents: read

env:
  # A copy of cubectl in the repository, a wheel, or git+https://HOST/OWNER/cubectl@COMMIT. It is
  # written here because a fork's pull request gets no repository variables.
  PACKAGE: ./tools/cubectl

jobs:
  work:
    runs-on: ubuntu-24.04
    env:
      # CubeCL picks kernels by what the driver offers, so its release is fixed.
      MESA: "26.2.3"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v5
        with:
          # lavapipe takes longer to compile the kernels than to run them.
          path: |
            target
            ~/.cache/mesa_shader_cache*
          key: work-${{ env.MESA }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: work-${{ env.MESA }}-
      - name: Install
        run: pip install "$PACKAGE"
      - name: Install the driver
        run: |
          mesa="$RUNNER_TEMP/mesa"
          "$CONDA/bin/conda" create --yes --quiet --prefix "$mesa" --override-channels \
            --channel conda-forge "mesa-lavapipe=$MESA" libvulkan-loader
          # Its other libraries must not replace the system's.
          mkdir "$mesa/loader"
          ln -s "$mesa"/lib/libvulkan.so.1 "$mesa"/lib/libxcb*.so.? "$mesa/loader"
          echo "LD_LIBRARY_PATH=$mesa/loader" >> "$GITHUB_ENV"
          echo "VK_DRIVER_FILES=$(ls "$mesa"/share/vulkan/icd.d/lvp_icd*.json)" >> "$GITHUB_ENV"
      - name: Count
        run: |
          cubectl run
          cubectl profile export --format baseline -o work.json
      - name: Check
        run: cubectl check --format github
      - name: Explain
        if: ${{ !cancelled() }}
        run: cubectl profile diff --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: baseline
          path: work.json

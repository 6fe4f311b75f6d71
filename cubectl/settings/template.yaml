# Settings for cubectl. `cubectl config show` lists every key and where its value comes from.
# Relative paths start from this file's folder.
version: 1

# The CubeCL release, such as "0.10". `auto` reads it from Cargo.lock.
cubecl: auto

run:
  # What a bare `cubectl run` records.
  command: [cargo, run, --release]
  # Comparisons need several runs; five find a 30% change among a hundred kernels.
  repeat: 5
  # One unmeasured run builds the program and fills the autotune cache.
  warmup_runs: 1
  # spirv: true                    # also collect SPIR-V dumps with source lines

# Gates for `cubectl check`:
# profile:
#   baseline: perf/baseline.json   # from `cubectl profile export --format baseline`
#   budgets:
#     - {kernel: "Matmul*", max_median: 2ms, max_launches: 400}

# Settings for cubectl. `cubectl config show` lists every key and where its value comes from.
# Relative paths start from this file's folder.
version: 1

run:
  # What a bare `cubectl explain`, `compare REV` or `run` records.
  command: [cargo, run, --release]
  # Comparisons need several runs; five find a 30% change among a hundred kernels.
  repeat: 5
  # One unmeasured run builds the program, fills the autotune cache and names the kernels.
  warmup_runs: 1
  # spirv: true                    # also keep the SPIR-V modules

# Gates for `cubectl check`:
# profile:
#   baseline: perf/baseline.json   # from `cubectl profile export --format baseline`
#   budgets:
#     - {kernel: "Matmul*", max_median: 2ms, max_launches: 400}
#     - {max_step_time: 20ms, max_idle_share: 50%}

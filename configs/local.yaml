# Profiling on your own machine. Copy this beside Cargo.toml as cubectl.yaml, then:
#   cubectl run && cubectl report
version: 1

run:
  command: [cargo, run, --release]
  warmup_runs: 1 # Builds the program and fills the autotune cache.
  spirv: true # Gives the report its Rust lines.

profile:
  top: 15

llc:
  mode: follow # Does nothing on a machine with one last-level cache.

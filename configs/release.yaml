# SPIR-V to ship, without paths or source text. Copy this beside Cargo.toml as release.yaml, then:
#   export CUBECTL_CONFIG=release.yaml
#   cubectl run && cubectl spirv strip && cubectl check
version: 1

run:
  command: [cargo, run, --release]
  spirv: true
  timer: log # Up to CubeCL 0.10, modules get their source lines only while its log is on.

spirv:
  # The modules with debug info. Keep them, to look up what users report.
  modules: runs/latest/spirv
  lint: true
  lint_ignore: [swapped-call] # CubeCL 0.10 writes every inlined call that way.
  min_line_coverage: 25%
  max_instructions: 50000

  # What `strip` writes, and what must hold for it.
  output: dist/spirv
  shipped: dist/spirv
  no_absolute_paths: true
  no_source_text: true
  max_size: 1MiB

source:
  require_resolvable: true

# `make demo`: tests/cubecl_app on CubeCL 0.12, after its hot spot got three times the work.
version: 1

profile:
  log: after
  baseline: baseline.json
  budgets:
    - { kernel: "*", max_launches: 20 }
    - { kernel: Gelu, max_median: 2ms }

spirv:
  modules: after/spirv
  lint: true
  max_instructions: 1000

source:
  require_resolvable: true

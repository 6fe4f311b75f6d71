version: 1
cubecl: "0.10"
run: {command: [cargo, run], output: out, folder: kept, repeat: 5, warmup_runs: 1, profile: true, spirv: true}
debug: {log: stdout, option: debug|profile-full}
source:
  {root: src, cache: cache, files: [a.rs], build_roots: [/build], debugger: lldb, max_age: 30d,
   max_size: 2MB, require_resolvable: true, require_intact_cache: true}
profile:
  log: run
  baseline: baseline.json
  budgets:
    - {kernel: "*", max_median: 1s, max_p95: 2s, max_total: 3s, max_share: 99%, max_launches: 20}
  threshold: 10%
  warmup: 1
  group_by: base
  sort: total
  top: 3
  report: page.html
spirv:
  {modules: "*.spv", output: dist, extract_to: sources, map: map.yaml, style: op-line, embed_text: false,
   remap: /a=/b, lint: true, lint_ignore: swapped-call, lint_strict: true, min_line_coverage: 0.9,
   min_scope_coverage: 50%, max_instructions: 100, shipped: dist, max_size: 1MiB,
   no_absolute_paths: true, no_source_text: true}
manifest:
  {path: a.manifest, crate: demo, require: "demo::*", kernels: ["demo::k"], types_from: b.manifest,
   baseline: c.manifest, inputs: [d.manifest]}
llc:
  {mode: pin, domain: 1, gpu: "0000:3b:00.0", rank: 0, force: true, server: "DSD*", issuer: main,
   samples: 4, interval: 20ms, sysroot: machine}

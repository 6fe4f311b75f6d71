# A gate on the work that kernels do, which has no noise and needs no GPU: Vulkan's software driver
# will do. Build Burn with `vulkan` and without `autotune`, seed its random numbers, and keep the
# model small. To accept the work as it is:
#   cubectl run && cubectl profile export --format baseline -o perf/work.json
# Then for each change:
#   cubectl run && cubectl check
version: 1

run:
  command: [cargo, run, --release]
  count: true

profile:
  baseline: perf/work.json # A kernel that does over 1% more fails.

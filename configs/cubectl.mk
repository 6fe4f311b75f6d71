# Targets for a project with ci-gate.yaml as its cubectl.yaml, and release.yaml beside it.
# In your Makefile: include cubectl.mk

.PHONY: kernels-run kernels-baseline kernels-check kernels-report kernels-release

kernels-run:
	cubectl run

kernels-baseline: kernels-run
	cubectl profile export --format baseline -o perf/baseline.json

kernels-check: kernels-run
	cubectl check $(CHECK_FLAGS)

kernels-report:
	cubectl report

kernels-release: export CUBECTL_CONFIG = release.yaml
kernels-release:
	cubectl run
	rm -rf dist/spirv
	cubectl spirv strip
	cubectl check $(CHECK_FLAGS)

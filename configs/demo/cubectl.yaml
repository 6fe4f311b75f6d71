# `faulty` and `mended` are `make demo`: tests/burn_jobs with and without `--reload`, as
#   server --layers 8 --width 1024 --batch 64 --threads 3 --steps 150
# on an H200, with Burn 0.22.1 on CUDA, fusion, autotune and opt-level 3. The README's times are the
# mean of the last three quarters of the steps.
#
# `before` and `after` are tests/burn_app on an H100, which got a slow data loader and needless
# arithmetic. In this folder, `cubectl check` fails on both.
version: 1

profile:
  log: after
  baseline: before
  budgets:
    - { max_step_launches: 280, max_idle_share: 70% }

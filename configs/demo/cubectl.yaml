# tests/burn_app on an H100, before and after it got a slow data loader and needless arithmetic.
# In this folder, `cubectl check` fails on both.
version: 1

profile:
  log: after
  baseline: before
  budgets:
    - { max_step_launches: 280, max_idle_share: 70% }

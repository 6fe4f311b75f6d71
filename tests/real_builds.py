"""Builds what `make test-real` runs, so that it can be done beside other work."""

from tests import real_app, real_burn, real_jobs

if __name__ == "__main__":
    real_burn.build(hooked=True)
    real_jobs.build()
    real_app.build("0.10")
    real_app.build_with_debug_info("0.10")
    real_app.build_with_debug_info("0.12")

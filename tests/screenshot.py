"""Takes docs/report.png from the demo's recordings: `python -m tests.screenshot`."""

import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import CUBECTL, ROOT, find_oracle

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WIDTH = 1240


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report = Path(scratch, "report.html")
        subprocess.run(
            [*CUBECTL, "report", "-o", report], cwd=ROOT / "configs" / "demo", check=True
        )
        browser = playwright.chromium.launch(executable_path=find_oracle("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, color_scheme="light")
        page.goto(report.as_uri())
        clip = {
            "x": 0,
            "y": 0,
            "width": WIDTH,
            "height": page.locator("#answer + section").bounding_box()["y"] - 10,
        }
        page.screenshot(path=ROOT / "docs" / "report.png", clip=clip, full_page=True)


if __name__ == "__main__":
    main()

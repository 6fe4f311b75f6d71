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
        command = [*CUBECTL, "--no-config", "report", "faulty", "-o", report]
        subprocess.run(command, cwd=ROOT / "configs" / "demo", check=True)
        browser = playwright.chromium.launch(executable_path=find_oracle("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, color_scheme="light")
        page.goto(report.as_uri())
        page.add_style_tag(content="#changes, .figures, .notes, .more { display: none }")
        page.wait_for_selector("#readout p")
        last = page.locator("#steps").last.bounding_box()
        height = round(last["y"] + last["height"]) + 16
        page.set_viewport_size({"width": WIDTH, "height": height})
        page.screenshot(path=ROOT / "docs" / "report.png")


if __name__ == "__main__":
    main()

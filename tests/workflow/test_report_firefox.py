"""The report's script and layout in a second engine. Playwright cannot drive a stock Firefox."""

import socket
from pathlib import Path

import pytest

from tests.support import ROOT, find_oracle, missing

try:
    from marionette_driver import By, Wait
    from marionette_driver.marionette import Marionette
except ImportError:
    Marionette = None

DEMO = ROOT / "configs" / "demo"


@pytest.fixture
def firefox(tmp_path):
    if Marionette is None:
        missing("marionette_driver")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = {"headless": True, "workspace": str(tmp_path), "gecko_log": str(tmp_path / "log")}
    driver = Marionette(port=port, bin=find_oracle("firefox-esr"), app="fxdesktop", **options)
    driver.start_session()
    yield driver
    driver.cleanup()


def test_zooming_filtering_and_links(cubectl, firefox):
    assert cubectl("report", DEMO / "after", "--base", DEMO / "before").status == 0
    firefox.navigate(Path("report.html").absolute().as_uri())

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def value(expression):
        return firefox.execute_script(f"return {expression}", sandbox=None)

    assert value("document.documentElement.scrollWidth <= innerWidth")
    Wait(firefox).until(lambda _: "Before it" in find("#readout").text)
    width = "(({min, max}) => max - min)(window.picture.plot.scales.x)"
    whole = value(width)
    find("#picture [aria-label='Zoom in']").click()
    assert value(width) == pytest.approx(whole / 2)
    find("#filter").send_keys("ReduceKernel | TensorArgs_aa8ed310")
    assert find("#shown").text.startswith("1 of")
    link = find("#ranking tbody tr:not([hidden]) a")
    link.click()
    Wait(firefox).until(lambda _: value("document.activeElement.matches(':target > h3')"))
    firefox.go_back()
    Wait(firefox).until(lambda _: firefox.get_active_element() == link)
    assert find("#shown").text.startswith("1 of")

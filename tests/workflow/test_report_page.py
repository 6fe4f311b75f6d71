"""Jobs that people do with the report, in a browser."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from cubectl.units import format_duration, format_size
from cubectl.workflow.report import stepping
from tests.benchmarks.bench_report import write_steps
from tests.profile.logs import trace, write_log, write_runs
from tests.profile.simulator import Machine, trained
from tests.screenshot import QUIET
from tests.support import RECORDINGS, ROOT, find_oracle

JITTER = (1, 1.01, 0.99, 1.02, 0.98)
BURN = RECORDINGS / "burn"
LEARNER = RECORDINGS / "origins" / "vulkan-learner"
DEMO = ROOT / "configs" / "demo"
LONG = " | ".join(["Matmul", *(f"GenericArgument{n}" for n in range(25)), "f16"])


@pytest.fixture(scope="module")
def browser():
    chromium = find_oracle("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def report(cubectl, browser):
    """Writes a report and opens it. It may log no error, and ask for no other file."""
    permissions = ["clipboard-read", "clipboard-write"]
    page = browser.new_page(color_scheme="light", permissions=permissions, has_touch=True)
    events = []
    for kind in ("console", "pageerror", "dialog", "request"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))
    address = Path("report.html").absolute().as_uri()

    def show(*arguments, at=""):
        result = cubectl("report", *arguments)
        assert result.status == 0, result.stderr
        page.goto("about:blank")
        page.goto(address + at)
        return page

    yield show
    page.close()
    assert set(events) == {address}


def column(page, title, table="#ranking"):
    number = page.locator(f"{table} th").all_inner_texts().index(title) + 1
    return page.locator(f"{table} tbody tr:visible td:nth-child({number})").all_inner_texts()


def sort_by(page, title):
    page.locator("#ranking th").get_by_role("button", name=title).click()


def write_side(folder, launches=5, **times):
    write_runs(
        folder, *({k: round(ns * f) for k, ns in times.items()} for f in JITTER), launches=launches
    )


def view_of(page, plot="#picture"):
    return page.locator(plot).evaluate("box => [box.plot.scales.x.min, box.plot.scales.x.max]")


def area_of(page, plot="#picture"):
    """Turns shares of a plot's width and height into a point of the window."""
    page.locator(f"{plot} .u-over").scroll_into_view_if_needed()
    box = page.locator(f"{plot} .u-over").bounding_box()
    return lambda x, y=0.5: (box["x"] + x * box["width"], box["y"] + y * box["height"])


def anchor(place):
    return f"[id='line-{place['file']}:{place['line']}']"


def write_stalling(name="trace.json"):
    """Step 8 of 12 stalls for 9 ms before its upload."""
    machine = trained(12, lambda machine, step: machine.spend(9000 if step == 7 else 300))
    Path(name).write_bytes(machine.kineto())
    return name


@pytest.mark.parametrize("run", [BURN / "cuda-read_back", BURN / "cuda-leak", LEARNER])
def test_the_first_screen_says_what_explain_says(cubectl, report, run):
    said = cubectl("explain", run, "--json").json
    page = report(run)
    assert page.inner_text("#verdict").startswith(said["verdict"])
    assert page.inner_text(".lead big") == format_duration(said["step_ns"])
    shares = page.locator("#account .muted").all_inner_texts()
    assert sum(float(share[:-1]) for share in shares) == pytest.approx(100, abs=0.5)
    findings = page.locator(".findings li").all_inner_texts()
    for shown, one in zip(findings, said["findings"], strict=True):
        assert one["fix"].replace("`", "") in shown
        assert not one["gain_ns"] or format_duration(one["gain_ns"]) in shown
        assert not one["place"] or "{file}:{line}".format(**one["place"]) in shown
    for size in ({"width": 1280, "height": 800}, {"width": 390, "height": 720}):
        page.set_viewport_size(size)
        expect(page.locator(".findings li, .heaviest").first).to_be_in_viewport()


def test_find_the_slowest_step_and_what_it_waited_between(cubectl, report):
    steps = cubectl("profile", "timeline", write_stalling(), "--json").json["steps"]
    page = report("trace.json")
    title = page.locator("#step-title")
    expect(title).to_contain_text(f"Step {steps['median_step']['number']} takes")
    page.get_by_role("link", name="Slowest").click()
    expect(title).to_contain_text(f"Step 8 takes {format_duration(steps['max_ns'])}")
    gap, before, after = page.locator("#readout p").all_inner_texts()
    assert re.fullmatch(r"Idle: 9.01ms from 0ns · mostly host code outside the driver", gap)
    assert (before, after) == ("Before it: copy to host 4 B", "After it: copy to device 64.0 KiB")
    page.mouse.click(*area_of(page, "#all-steps")(2.5 / 12))
    expect(title).to_contain_text("Step 3 ")
    page.press("#all-steps", "ArrowRight")
    page.reload()
    expect(title).to_contain_text("Step 4 ")


def test_walk_a_step_by_keyboard(report):
    page = report(write_stalling(), at="#step-8")
    expect(page.locator("#picture")).to_be_focused()
    seen = []
    for key in ("ArrowUp", "ArrowUp", "ArrowRight", "+", "ArrowUp", "ArrowUp", "ArrowDown"):
        page.keyboard.press(key)
        seen.append(page.inner_text("#readout").partition(":")[0])
    assert seen == ["Copies", "Kernels", "Kernels", "Kernels", "host", "Critical path", "host"]
    low, high = view_of(page)
    assert high - low == pytest.approx(11.03e6 / 2, rel=0.01)
    page.keyboard.press("ArrowDown")
    name = page.inner_text("#readout a")
    page.keyboard.press("Enter")
    expect(page.locator(f"#kernel-{name} > h3").first).to_be_focused()


def test_zoom_and_pick_by_mouse_and_by_touch(report):
    page = report(write_stalling(), at="#step-8")
    expect(page.locator("#step-title")).to_contain_text("Step 8")
    at, (_, whole) = area_of(page), view_of(page)
    chosen = page.inner_text("#readout")
    page.mouse.move(*at(0.2, 0.1))
    page.mouse.down()
    page.mouse.move(*at(0.3, 0.1))
    page.mouse.up()
    assert view_of(page) == pytest.approx([0.2 * whole, 0.3 * whole], rel=0.02)
    assert (page.inner_text("#readout"), page.evaluate("location.hash")) == (chosen, "#step-8")

    device = page.context.new_cdp_session(page)

    def touch(*moments):
        page.locator("#picture").get_by_label("Fit").click()
        for number, shares in enumerate([*moments, []]):
            kind = "touchEnd" if not shares else "touchMove" if number else "touchStart"
            points = [dict(zip("xy", at(x), strict=True), id=n) for n, x in enumerate(shares)]
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        return [edge / whole for edge in view_of(page)]

    assert touch([0.5], [0.6], [0.9]) == pytest.approx([0.5, 0.9], abs=0.01)
    assert touch([0.4, 0.6], [0.35, 0.65], [0.3, 0.7]) == pytest.approx([0.25, 0.75], abs=0.01)
    assert touch([0.98]) == [0, 1]
    expect(page.locator("#readout")).to_contain_text("Kernels: 400µs")
    assert (page.inner_text("#readout a"), page.evaluate("location.hash")) == ("adam", "#step-8")


def test_every_step_of_a_long_run_opens(report, monkeypatch):
    monkeypatch.setattr(stepping, "_EFFORTS", ((500, 30, 100, 3),))
    write_steps(Path("records"), 3000, 5)
    page = report("records", "--step", "1234")
    expect(page.locator("#step-title")).to_contain_text("Step 1,234")
    expect(page.locator("#picture")).to_be_visible()
    page.mouse.click(*area_of(page, "#all-steps")(0.702))
    expect(page.locator("#readout")).to_contain_text("Idle: 50.0ms")
    page.fill("#step-number", "1235")
    page.keyboard.press("Enter")
    expect(page.locator("#step-account")).to_contain_text("kernels")
    expect(page.locator("#step-note")).to_contain_text("cubectl report --step 1235")


def test_from_a_line_to_its_kernels_and_back(cubectl, report):
    shutil.copytree(ROOT / "tests" / "burn_jobs" / "src", "src")
    row = cubectl("profile", "layers", LEARNER, "--by", "line", "--json").json["rows"][0]
    host = cubectl("profile", "host", LEARNER, "--json").json
    memory = cubectl("profile", "memory", LEARNER, "--json").json
    page = report(LEARNER)
    line = page.locator(anchor(row["place"]))
    host_ns = next(one["host_ns"] for one in host["lines"] if one["place"] == row["place"])
    held = sum(one["bytes"] for one in memory["holders"] if one["place"] == row["place"])
    figures = [line.locator(f"[data-label={n}]").inner_text() for n in ("Device", "Host", "Memory")]
    assert figures == [*map(format_duration, (row["device_ns"], host_ns)), format_size(held)]
    assert "convolution.forward" in line.locator("summary").inner_text()
    line.locator("summary").click()
    line.locator("table a").first.click()
    section = page.locator(".kernel:visible")
    expect(section).to_contain_text("Conv")
    section.locator(".origins a").first.click()
    expect(line.locator("summary")).to_be_focused()
    assert format_size(memory["peak_bytes"]) in page.inner_text("#memory")
    assert column(page, "Bytes", "#holders")[0] == format_size(memory["holders"][0]["bytes"])


def test_follow_the_flame_graph_to_the_heaviest_layer(cubectl, report):
    rows = cubectl("profile", "layers", LEARNER, "--by", "phase", "--json").json["rows"]
    page = report(LEARNER)
    page.press("#flame", "ArrowDown")
    heaviest = f"{rows[0]['name']}: {format_duration(rows[0]['device_ns'])}"
    assert page.inner_text("#frame").startswith(heaviest)
    for _ in range(6):
        page.keyboard.press("ArrowDown")
    assert page.inner_text("#frame").startswith("Conv2d at src/learner.rs")
    page.keyboard.press("Enter")
    expect(page.locator(".line[open]")).to_contain_text("convolution.forward")


def write_layers(name, first_line, heavy):
    machine = Machine()
    for step in range(6):
        with machine.range(f"ProfilerStep#{step}"), machine.range("model.py(1): forward"):
            machine.spend(1)
            for number, time in enumerate((100, heavy)):
                caller = f"model.py({first_line + number}): layer_{number}"
                with machine.range(caller):
                    machine.spend(1)
                    with machine.range("nn.Module: Linear_0"):
                        machine.launch("gemm", time)
            machine.read_back()
    frames = rb'"user_annotation"(?=, "name": "(?:model|nn))'
    Path(name).write_bytes(re.sub(frames, b'"python_function"', machine.kineto()))


def test_the_differential_flame_graph_is_blind_to_moved_code(report):
    write_layers("base.json", 10, 100)
    write_layers("new.json", 50, 400)
    page = report("new.json", "--base", "base.json")
    told = page.locator("#flame g > title").all_text_contents()
    assert [text for text in told if text.startswith("Linear")] == [
        "Linear at model.py:50: 100µs → 100µs, +0.0%",
        "Linear at model.py:51: 100µs → 400µs, +300.0%",
    ]
    assert column(page, "Change", "#changed-lines") == ["+300µs"]
    page.locator("#changed-lines a").click()
    expect(page.locator(".line[open] i")).to_have_text("51")


def test_see_what_failed_and_go_to_its_kernel(cubectl, report):
    kernels = cubectl("profile", "summary", DEMO / "after", "--json").json["kernels"]
    page = report(DEMO / "after", "--base", DEMO / "before")
    shares = dict(zip(column(page, "Kernel"), column(page, "Share"), strict=True))
    share = next(one["steady_share"] for one in kernels if one["name"] == "ElemwiseFuse")
    assert shares["ElemwiseFuse"] == f"{share:.1%}"
    expect(page.locator("#ruling.bad")).to_contain_text("peak device memory")
    page.locator("#ruling").get_by_role("link", name=re.compile(r"^ElemwiseFuse \+")).click()
    expect(page.locator("#kernel-ElemwiseFuse .change").first).to_contain_text("slower")
    expect(page.locator("#kernel-ElemwiseFuse canvas")).to_be_in_viewport()
    # Every variant that a gap names has a link, and the filter finds it.
    names = page.locator("#gaps .name")
    assert names.count() == page.locator("#gaps .name[href]").count() > 0
    for name in set(names.all_text_contents()):
        page.fill("#filter", name)
        assert column(page, "Kernel"), name


def test_words_and_colour_agree(report):
    def ruling(*arguments):
        section = report(*arguments).locator("#ruling")
        return section.get_attribute("class").split()[-1], section.locator(".lead").inner_text()

    write_side("base", A=1000)
    write_side("new", A=1001)
    assert ruling("new", "--base", "base") == ("good", "Nothing is slower.")
    Path("cubectl.yaml").write_text("profile: {budgets: [{kernel: A, max_launches: 1}]}")
    assert ruling("new", "--base", "base") == ("bad", "1 of 2 gates did not pass.")
    Path("cubectl.yaml").write_text("profile: {gate_step_time: false}")
    for side, stall in (("quick", 100), ("stalling", 5000)):
        Path(side).mkdir()
        for run in range(5):
            machine = trained(8, lambda machine, _, time=stall + run: machine.spend(time))
            Path(side, f"{run}.json").write_bytes(machine.kineto())
    tone, words = ruling("stalling", "--base", "quick")
    assert (tone, words.startswith("Nothing that is gated is slower, but")) == ("doubtful", True)


def test_from_the_slow_kernel_to_its_rust_line(report):
    page = report(
        RECORDINGS / "0.12" / "slower-run", "--base", RECORDINGS / "0.12" / "baseline.json"
    )
    assert (column(page, "Kernel")[0], column(page, "Verdict")[0]) == ("Orbit | f32", "slower")
    orbit = page.locator("#kernel-Orbit\\.f32")
    calls = [text.split()[0] for text in orbit.locator(".tree td.text").all_inner_texts()]
    assert calls[:4] == ["orbit", "gelu_of", "cubic", "square"]
    assert all(words in orbit.text_content() for words in ("rounds: 150", "OpEntryPoint", "static"))
    expect(orbit.locator("canvas")).to_be_visible()
    assert orbit.locator(".plot").evaluate("box => box.plot.data[0].length") == 100
    assert all(words in page.inner_text("body") for words in ("tile-4", "left to the scheduler"))


def test_whatever_changed_or_fails_has_a_section(report):
    times = {f"K{n}": 10**6 - 1000 * n for n in range(300)}
    write_side("base", **times, Tiny=100, Gone=50, Capped=10)
    write_side("new", **times, Tiny=300, Capped=10)
    Path("cubectl.yaml").write_text("profile: {budgets: [{kernel: Capped, max_launches: 1}]}")
    page = report("new", "--base", "base")
    for title in ("Change", "Verdict"):
        sort_by(page, title)
        assert column(page, "Kernel")[0] == "Tiny"
    assert "1 slower" in page.inner_text("#changes h2")
    page.locator("#changed").get_by_role("link", name="Tiny").click()
    assert re.search(r"100ns → 300ns, \+\d+.\d% \(\+", page.inner_text("#kernel-Tiny"))
    assert "max_launches" in page.text_content("#kernel-Capped")
    assert (page.locator("#kernel-Gone").count(), page.locator("#kernel-K200").count()) == (1, 0)
    assert page.locator("#gates .fix").count() == 2


def test_it_says_all_that_diff_says(cubectl, report):
    write_side("base", launches=19, A=1000)
    write_side("new", launches=59, A=998)
    page = report("new", "--base", "base", "--threshold", "20%", "--warmup", "5")
    said = cubectl("profile", "diff", "base", "new", "--threshold", "20%", "--warmup", "5").stdout
    for line in said.partition("\nSteady-state")[2].splitlines()[:2]:
        assert line in page.inner_text("#changes")
    assert re.search(r"\+\d+% to \+\d+%", page.inner_text(".figures"))
    assert column(page, "Launches") == ["20 → 60"]
    assert column(page, "Cause", "#causes")[0] == "more launches"
    assert column(page, "Steady state") == ["54.9µs"]  # Of one run.
    assert re.search(r"threshold\s+0.2\s+profile.warmup\s+5", page.inner_text("#settings"))


def test_a_link_names_its_kernel(report):
    write_log("a.log", *[("A", 900), (LONG, 50), ("B", 5)] * 2)
    write_log("b.log", *[("A", 9), (LONG, 50), ("B", 500), ("C", 99)] * 2)
    page = report("a.log")
    page.locator("#ranking a").nth(1).click()
    link = page.evaluate("location.hash")
    page = report("b.log", at=link)
    assert page.locator(link.replace(".", "\\.")).locator(".whole").inner_text() == LONG
    page.evaluate("location.hash = 'kernel-A'")
    expect(page.locator("#kernel-A canvas")).to_be_in_viewport()
    page.evaluate("location.hash = 'kernel-Absent'")
    expect(page.get_by_role("alert")).to_have_text("This report has no kernel Absent.")


def test_long_names_are_told_apart(report):
    names = [f"void gemm<{'cutlass::Shape, ' * 20}{n}>(Params)" for n in range(12)]
    Path("trace.json").write_bytes(
        trained(4, lambda m, _: [m.launch(n, 9) for n in names]).kineto()
    )
    labels = report("trace.json").locator("#ranking .name").all_text_contents()
    assert (len(set(labels)), max(map(len, labels)) < 130) == (len(labels), True)


def test_the_filter_takes_names_as_shown_and_survives_back(report):
    write_log("a.log", *[("B", 900), (LONG, 5000), (LONG[:-3] + "f32", 20)] * 2)
    page = report("a.log")
    shown = column(page, "Kernel")[0]
    page.fill("#filter", shown)
    assert ("…" in shown, column(page, "Kernel")) == (True, [shown])
    page.locator("#ranking .copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == LONG
    link = page.locator("#ranking a").first
    link.click()
    expect(page.locator(".kernel > h3").first).to_be_focused()
    page.go_back()
    expect(link).to_be_focused()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#shown")).to_have_text("1 of 3")
    assert (page.input_value("#filter"), column(page, "Kernel")) == (shown, [shown])


def test_sorting_bars_and_headers(report):
    write_log("a.log", *[(f"K{n}", 1000 * n) for n in range(1, 61)] * 2)
    page = report("a.log")
    page.get_by_role("button", name="Show all").click()
    widths = page.locator("#ranking .bar i").evaluate_all("all => all.map(i => i.offsetWidth)")
    assert (len(widths), widths[30] / widths[0]) == (60, pytest.approx(0.5, abs=0.02))
    sort_by(page, "Median")
    sort_by(page, "Median")
    assert column(page, "Median")[:2] == ["1.00µs", "2.00µs"]
    page.locator("#ranking tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator("#ranking th").first).to_be_in_viewport()


def test_burn_s_fused_kernels_each_have_a_section(report, shared_data):
    page = report(shared_data / "logs" / "burn-0.22-medium.log.gz")
    assert page.locator(".kernel[id^=kernel-ElemwiseFuse_]").count() == 30
    assert max(map(len, page.locator("#ranking .name").all_inner_texts())) < 130
    page.fill("#filter", "div erf")
    page.locator("#ranking").get_by_role("link", name="ElemwiseFuse_3dac20af").click()
    text = page.inner_text("#kernel-ElemwiseFuse_3dac20af")
    assert re.search(r"Div Erf Add Mul Div.*Launches\s+20\s.*Median", text, re.DOTALL)


@pytest.mark.parametrize(
    "arguments",
    [(DEMO / "after", "--base", DEMO / "before"), (LEARNER,), (RECORDINGS / "cuda" / "sampled",)],
)
def test_on_a_phone_nothing_is_cut(report, arguments):
    page = report(*arguments)
    page.set_viewport_size({"width": 390, "height": 720})
    page.wait_for_function("() => document.documentElement.scrollWidth === 390")
    cut = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.className)"
    assert (
        page.locator(":is(.rows, .listing, .line, .findings pre):visible").evaluate_all(cut) == []
    )


def brightness(element, quality):
    colour = element.evaluate(f"one => getComputedStyle(one).{quality}")
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_light_and_dark(report):
    page = report(RECORDINGS / "0.12" / "slower-run")
    body = page.locator("body")
    assert brightness(body, "backgroundColor") > 200
    page.emulate_media(color_scheme="dark")
    assert brightness(body, "backgroundColor") < 50
    assert brightness(page.locator("tr[style='--heat:1.0'] td:nth-child(3)").first, "color") > 200
    page.click("#theme")
    page.reload()
    assert brightness(body, "backgroundColor") > 200


def test_a_log_without_times_shows_no_shares_and_no_backticks(report):
    text = report(RECORDINGS / "0.10" / "minimal.log").inner_text("#kernels")
    assert ("%" in text, "`" in text) == (False, False)


def test_names_and_sources_stay_text(report):
    names = ["</script><script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "<!-- {{ 1 }}"]
    source = "</pre></script><img src=x>"
    block = f"[START_KERNEL_COMPILATION]\nname: A\nsource:\n```cpp\n{source}\n```\n"
    launches = trace(*((name, 9 - n) for n, name in enumerate([*names, "A"])))
    Path("a.log").write_text(f"{block}[END_KERNEL_COMPILATION]\n{launches * 2}")
    page = report("a.log", "--base", write_runs("base", {"`<b>`Gone": 1}))
    assert column(page, "Kernel") == [*names, "A", "`<b>`Gone"]
    assert page.locator("pre").text_content() == source
    assert (page.locator("script").count(), page.locator("img, b").count()) == (3, 0)


def test_names_stay_text_in_what_the_script_draws(report):
    write_layers("trace.json", 1, 100)
    odd = b"a</script><!--<img src=x onerror=alert(1)>"
    text = Path("trace.json").read_bytes()
    Path("trace.json").write_bytes(re.sub(rb"gemm|Linear|model(?=\.py)", odd, text))
    page = report("trace.json")
    expect(page.locator("#readout")).to_contain_text("onerror")
    assert odd.decode() in page.text_content("#flame")
    page.locator("#source .chips a").first.click()
    expect(page.locator(".line[open]")).to_be_in_viewport()
    assert page.locator("img").count() == 0

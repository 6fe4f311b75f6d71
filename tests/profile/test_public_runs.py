"""Public traces and everyday Burn jobs, against answers that were worked out without cubectl."""

import pytest

MS = 10**6


@pytest.mark.parametrize(
    ("name", "steps", "median_ns", "busy_ns", "exposed_ns"),
    [
        ("kineto-nccl", 3, 222442191, 157500014, 39559468),
        ("ranks/rank-0", 2, 615120000, 547656000, 336983000),
        ("ranks/rank-1", 2, 619271500, 580050000, 303523000),
        ("kineto-bert", 1, 4426114, 309437, 0),
        ("kineto-graph-decode", 1, 465716634, 9772926, 0),
        ("kineto-data-loader", 6, 176273000, 603558000, 0),
    ],
)
def test_marked_traces(cubectl, shared_data, name, steps, median_ns, busy_ns, exposed_ns):
    path = shared_data / "traces" / f"{name}.json.gz"
    found = cubectl("profile", "timeline", path, "--json").json
    assert (found["steps"]["count"], found["steps"]["median_ns"]) == (steps, median_ns)
    assert (found["busy_ns"], found["communication"]["exposed_ns"]) == (busy_ns, exposed_ns)


@pytest.mark.parametrize(
    ("name", "steps", "median_ms", "faults"),
    [
        ("cnn", 60, 85.4, []),
        ("decode-read-backs", 48, 14.4, ["read_back"]),
        ("finetune", 48, 29.7, []),
        ("finetune-leak", 48, 30.3, ["leak"]),
        ("serve", 120, 7.2, []),
    ],
)
def test_burn_jobs(cubectl, shared_data, name, steps, median_ms, faults):
    found = cubectl("profile", "timeline", shared_data / "burn" / name, "--json").json
    assert (found["steps"]["count"], found["steps"]["alternatives"]) == (steps, [])
    assert found["steps"]["median_ns"] == pytest.approx(median_ms * MS, rel=0.05)
    assert [finding["fault"] for finding in found["verdict"]["findings"]] == faults


def test_a_decoder_s_layers_and_a_marked_pass_are_no_steps(cubectl, shared_data):
    found = cubectl("profile", "timeline", shared_data / "burn" / "decode", "--json").json["steps"]
    assert (found["count"], found["alternatives"]) == (48, [])
    nsys = shared_data / "traces" / "nsys-h100.sqlite.gz"
    assert cubectl("profile", "timeline", nsys, "--json").json["steps"]["count"] == 0


@pytest.mark.parametrize("name", ["backslash", "not-utf8", "negative-call"])
def test_one_damaged_host_event(cubectl, shared_data, name):
    path = shared_data / "verdicts" / "one-bad-host-event" / f"{name}.json.gz"
    result = cubectl("profile", "summary", path, "--json")
    assert (result.json["launches"], result.json["total_ns"]) == (152, 15_200_000)
    assert "1 damaged event" in result.stderr

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cubectl.settings.fields import AnyCase, Bytes, ConfigPath, Nanoseconds, Section, Share

SortKey = Literal["steady", "total", "launches", "first", "min", "median", "p95", "max", "name"]
Grouping = Literal["variant", "kernel", "base", "shape"]

_KERNEL_LIMITS = ("max_median", "max_p95", "max_total", "max_share", "max_launches")
_RUN_LIMITS = (
    *("max_step_time", "max_step_median", "max_step_mean", "max_step_p95", "max_step_slowest"),
    *("max_step_launches", "max_idle_share", "max_peak_memory"),
)
_COUNT_THRESHOLD = 0.01


def _warmup(value: Any) -> int | str:
    text = str(value).lower()
    if text != "auto" and not text.isdecimal():
        raise ValueError("expected auto or a number of launches")
    return text if text == "auto" else int(text)


class BudgetSettings(Section):
    """Inclusive limits that hold in each run: for each matching kernel, or for the program."""

    kernel: str | None = Field(
        default=None,
        description="A glob for the kernel's name, its first piece, or a variant's name or "
        "operations. Without it, the limits are for the whole program.",
    )
    max_median: Nanoseconds | None = Field(
        default=None, description="The median launch, warm-up left out."
    )
    max_p95: Nanoseconds | None = Field(
        default=None, description="The 95th percentile, warm-up left out."
    )
    max_total: Nanoseconds | None = Field(default=None, description="The sum of all launches.")
    max_share: Share | None = Field(
        default=None, description="The kernel's share of all kernel time."
    )
    max_launches: int | None = Field(default=None, ge=0, description="The number of launches.")
    max_instructions: int | None = Field(
        default=None, ge=0, description="Executed instructions, in a counted run."
    )
    max_flops: int | None = Field(
        default=None, ge=0, description="Floating-point operations, in a counted run."
    )
    max_bytes_read: Bytes | None = Field(
        default=None, description="Bytes read from device memory, in a counted run."
    )
    max_bytes_written: Bytes | None = Field(
        default=None, description="Bytes written to device memory, in a counted run."
    )
    max_step_launches: int | None = Field(
        default=None, ge=0, description="The program's launches in a step."
    )
    max_step_time: Nanoseconds | None = Field(
        default=None,
        description="Its steady step or request: both the median and the mean, which sees stalls.",
    )
    max_step_median: Nanoseconds | None = Field(default=None, description="The median alone.")
    max_step_mean: Nanoseconds | None = Field(default=None, description="The mean alone.")
    max_step_p95: Nanoseconds | None = Field(default=None, description="The 95th percentile.")
    max_step_slowest: Nanoseconds | None = Field(default=None, description="The slowest one.")
    max_idle_share: Share | None = Field(
        default=None, description="The share of the time in which its device is idle."
    )
    max_peak_memory: Bytes | None = Field(default=None, description="Its peak device memory.")

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        limits = dict(self)
        del limits["kernel"]
        if all(limit is None for limit in limits.values()):
            raise ValueError(f"a budget needs one of {', '.join(limits)}")
        for key in _KERNEL_LIMITS if self.kernel is None else _RUN_LIMITS:
            if limits[key] is not None:
                need = 'needs a kernel, such as "*"' if self.kernel is None else "takes no kernel"
                raise ValueError(f"{key} {need}")
        return self


class ProfileSettings(Section):
    """Summaries, comparisons and gates on kernel times."""

    log: ConfigPath | None = Field(
        default=None, description="The log, run or folder to read when a command names none."
    )
    baseline: ConfigPath | None = Field(
        default=None,
        description="Gate: nothing is slower than in this baseline file, log or run.",
    )
    budgets: tuple[BudgetSettings, ...] = Field(
        default=(), description="Gate: limits for kernels, or for the program."
    )
    threshold: Share = Field(
        default=0.05,
        description="The smallest change that counts as slower or faster. Unless it is set, "
        "counted work has 1%.",
    )
    gate_wall: bool = Field(default=False, description="A slower wall time fails the gate too.")
    gate_step_time: bool = Field(
        default=True, description="A slower step, or a server's higher latency, fails the gate."
    )
    gate_peak_memory: bool = Field(
        default=True, description="A higher peak of device memory fails the gate."
    )
    gate_read_backs: bool = Field(default=True, description="More read-backs fail the gate.")
    gate_uploads: bool = Field(default=True, description="More uploaded bytes fail the gate.")
    compare_by: Annotated[Literal["auto", "run", "step"], AnyCase] = Field(
        default="auto",
        description="Whether more steps are more work (`run`) or only a longer run (`step`). "
        "`auto` is `step` unless both sides were recorded with the same command.",
    )
    warmup: Annotated[int | Literal["auto"], BeforeValidator(_warmup)] = Field(
        default="auto",
        description="How many of a kernel's first launches are warm-up. `auto` is one, and up to "
        "two more that are far slower than all later ones.",
    )
    group_by: Annotated[Grouping, AnyCase] = Field(
        default="kernel",
        description="One row for each `variant`, `kernel`, `base` name without its generic "
        "arguments, or `shape`, which is a kernel with one grid.",
    )
    step_at: str | None = Field(
        default=None,
        description="A glob: each launch of this kernel begins a step. By default, steps are "
        "found from markers, or else from the repetition in the launches.",
    )
    steps: int | None = Field(
        default=None,
        ge=1,
        description="Where the launches can be read in several ways, take the one with so many "
        "steps.",
    )
    sort: Annotated[SortKey, AnyCase] = Field(
        default="steady", description="The order of a summary."
    )
    top: int | None = Field(default=None, ge=1, description="Show only so many kernels.")
    report: ConfigPath = Field(
        default=Path("report.html"), description="The page that `cubectl report` writes."
    )

    @property
    def count_threshold(self) -> float:
        return self.threshold if "threshold" in self.model_fields_set else _COUNT_THRESHOLD

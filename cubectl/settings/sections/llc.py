from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cubectl.settings.fields import AnyCase, ConfigPath, Nanoseconds, Scalar, Section


def _domain(value: Any) -> int | str:
    text = str(value).strip().lower()
    if text != "auto" and not (text.isdecimal() and len(text) < 10):
        raise ValueError("expected auto, or a domain's number from `cubectl llc show`")
    return text if text == "auto" else int(text)


def _interval(nanoseconds: int) -> int:
    if not 10**6 <= nanoseconds <= 10**9:
        raise ValueError("expected 1ms to 1s")
    return nanoseconds


class LlcSettings(Section):
    """Placement under last-level caches."""

    mode: Annotated[Literal["off", "pin", "follow"], AnyCase] = Field(
        default="off", description="How `cubectl run` places the program."
    )
    domain: Annotated[int | Literal["auto"], BeforeValidator(_domain)] = Field(
        default="auto",
        description="The domain to pin to. `auto` prefers a GPU's neighbourhood, a large cache, "
        "then idle CPUs.",
    )
    gpu: str | None = Field(
        default=None,
        description="The PCI address of the GPU that `auto` stays near, such as `0000:3b:00.0`.",
    )
    rank: int | None = Field(
        default=None,
        ge=0,
        description="The number of this process in a job of several. Ranks take the domains in "
        "turn.",
    )
    force: bool = Field(default=False, description="Also use domains with only one allowed CPU.")
    server: Scalar | None = Field(
        default=None,
        description="The thread that follows: an id, a name or a glob. By default, CubeCL's "
        "server threads.",
    )
    issuer: Scalar | None = Field(
        default=None,
        description="The thread that is followed: an id, a name or a glob. By default, the "
        "busiest.",
    )
    samples: int = Field(
        default=8,
        ge=1,
        description="How many samples in a row from one other domain make a server move there.",
    )
    interval: Annotated[Nanoseconds, AfterValidator(_interval)] = Field(
        default=10_000_000,
        description="The time between those samples. An issuer that is with its server is sampled "
        "less often.",
    )
    sysroot: ConfigPath | None = Field(
        default=None,
        description="A folder with a captured `sys`, to use instead of this machine's topology.",
    )

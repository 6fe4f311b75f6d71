import shlex
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from cubectl.settings.fields import AnyCase, ConfigPath, Nanoseconds, Scalar, Section

_Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Words = BeforeValidator(
    lambda value: shlex.split(value) if isinstance(value, str) else value,
    json_schema_input_type=list[Scalar] | str,
)
_AutoIfUnset = BeforeValidator(lambda value: "auto" if value is None else value)


Command = Annotated[tuple[_Word, ...], _Words]


class RunSettings(Section):
    """What `cubectl run` records."""

    command: Command = Field(
        default=(),
        description="The program and its arguments. One string is split into words; no shell runs "
        "it.",
    )
    output: ConfigPath | None = Field(
        default=None, description="The folder of the run. By default, a new one in `run.folder`."
    )
    folder: ConfigPath = Field(
        default=Path("runs"), description="Where runs are kept. Its `latest` is the newest."
    )
    repeat: int = Field(
        default=1, ge=1, description="How many times the program is run and measured."
    )
    warmup_runs: int = Field(
        default=0,
        ge=0,
        description="Unmeasured runs before those, to build the program and fill the autotune "
        "cache.",
    )
    profile: bool = Field(
        default=True, description="Time each launch. When false, only wall time is recorded."
    )
    spirv: bool = Field(default=False, description="Collect SPIR-V dumps with source lines.")
    timer: Annotated[Literal["auto", "gpu", "log"], AnyCase, _AutoIfUnset] = Field(
        default="auto",
        description="`gpu` times kernels on the device, on CUDA or Vulkan. `log` is CubeCL's own "
        "log, which waits for each launch. `auto` is `gpu` wherever a probe can see the program, "
        "unless `debug.option` is set.",
    )
    count: bool = Field(
        default=False, description="Count what each kernel executes, on Vulkan. See `profile work`."
    )
    sample: bool = Field(
        default=False, description="Sample where kernels are, on CUDA. See `profile lines`."
    )
    origins: bool = Field(
        default=False,
        description="Build the program with hooks, and record where each launch and tensor comes "
        "from. See `profile layers`.",
    )
    skip: Nanoseconds = Field(
        default=0,
        description="Record nothing for this long after the program first uses the GPU, or after "
        "a trigger.",
    )
    duration: Annotated[Nanoseconds, Field(gt=0)] | None = Field(
        default=None, description="How long a window is recorded (`--for`)."
    )
    then: Annotated[Literal["continue", "stop"], AnyCase] = Field(
        default="continue", description="What the program does when a window has closed."
    )
    on_signal: bool = Field(
        default=False, description="Open a window at each SIGUSR1 or `cubectl run --trigger`."
    )

    @property
    def has_windows(self) -> bool:
        return bool(self.skip or self.duration or self.on_signal)

"""The one family of errors. Each says where, what was found and what to do."""

from os import PathLike

__all__ = ["CubectlError", "InputError", "NotFoundError", "RefusedError"]


class CubectlError(Exception):
    """Base of every error that cubectl raises on purpose."""

    exit_status = 2

    def __init__(
        self,
        problem: str,
        *,
        path: str | PathLike[str] | None = None,
        line: int | None = None,
        offset: int | None = None,
        fix: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path
        self.line = line
        self.offset = offset
        self.fix = fix

    def __str__(self) -> str:
        parts = []
        if self.path is not None:
            parts.append(f"{self.path}" if self.line is None else f"{self.path}:{self.line}")
        elif self.line is not None:
            parts.append(f"line {self.line}")
        if self.offset is not None:
            parts.append(f"offset {self.offset:#x}")
        return ": ".join([*parts, self.problem])


class NotFoundError(CubectlError):
    """A search came up empty: the answer is no. A missing input is an `InputError`."""

    exit_status = 1


class InputError(CubectlError):
    """Bad usage, configuration or input."""


class RefusedError(CubectlError):
    """The system refused: no permission, a full disk."""

    exit_status = 3


def explained(error: CubectlError | OSError) -> CubectlError:
    """The error as one of ours, telling a mistyped path from a refusal by the system."""
    if isinstance(error, CubectlError):
        return error
    problem = error.strerror or str(error)
    mistyped = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError
    if isinstance(error, mistyped):
        return InputError(problem, path=error.filename, fix="check the path")
    fix = "check permissions and free space, or choose another place"
    return RefusedError(problem, path=error.filename, fix=fix)

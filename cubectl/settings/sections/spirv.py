from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from cubectl.documents import suggestion
from cubectl.settings.fields import (
    AnyCase,
    Bytes,
    ConfigPath,
    OneOrMore,
    PathPattern,
    Section,
    Share,
)


def _lint_code(code: str) -> str:
    from cubectl.spirv.findings import RULES

    if code not in RULES:
        hint = suggestion(code, RULES) or "see `cubectl spirv lint --rules`"
        raise ValueError(f"expected a lint code ({hint})")
    return code


def _prefix_rule(rule: str) -> str:
    from cubectl.spirv import PrefixRule

    PrefixRule.parse(rule)
    return rule


_LintCode = Annotated[str, AnyCase, AfterValidator(_lint_code)]
_PrefixRule = Annotated[str, AfterValidator(_prefix_rule)]


class SpirvSettings(Section):
    """SPIR-V modules and their gates."""

    modules: Annotated[tuple[PathPattern, ...], OneOrMore] = Field(
        default=(), description="Files, folders or globs to use when a command names no module."
    )
    output: ConfigPath | None = Field(
        default=None,
        description="Where `strip`, `remap` and `emit` write: a `.spv` file for one module, else "
        "a folder.",
    )
    extract_to: ConfigPath | None = Field(
        default=None, description="The folder that `extract` writes into."
    )
    map: ConfigPath | None = Field(default=None, description="The debug map that `emit` reads.")
    style: Annotated[Literal["non-semantic", "op-line"], AnyCase] = Field(
        default="non-semantic", description="The form of debug info that `emit` writes."
    )
    embed_text: bool = Field(default=True, description="Whether `emit` embeds source text.")
    remap: Annotated[tuple[_PrefixRule, ...], OneOrMore] = Field(
        default=(), description="The `OLD=NEW` path prefixes that `remap` rewrites."
    )
    lint: bool = Field(default=False, description="Gate: `modules` have no lint errors.")
    lint_ignore: Annotated[tuple[_LintCode, ...], OneOrMore] = Field(
        default=(), description="Lint codes that are not reported."
    )
    lint_strict: bool = Field(default=False, description="Whether lint warnings fail too.")
    min_line_coverage: Share | None = Field(
        default=None,
        description="Gate: the least share of eligible instructions that have a source line, in "
        "each module.",
    )
    min_scope_coverage: Share | None = Field(
        default=None,
        description="Gate: the least share of eligible instructions that have a scope, in each "
        "module.",
    )
    max_instructions: Annotated[int, Field(ge=0)] | None = Field(
        default=None,
        description="Gate: the most eligible instructions in one module. Debug info does not "
        "count.",
    )
    shipped: Annotated[tuple[PathPattern, ...], OneOrMore] = Field(
        default=(),
        description="The modules to be shipped, which the next three gates check. By default, "
        "`modules`.",
    )
    max_size: Bytes | None = Field(
        default=None,
        description="Gate: the largest file, such as `256KiB`, among the modules to be shipped.",
    )
    no_absolute_paths: bool = Field(
        default=False, description="Gate: the modules to be shipped hold no absolute path."
    )
    no_source_text: bool = Field(
        default=False, description="Gate: the modules to be shipped embed no source text."
    )

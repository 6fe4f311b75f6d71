"""What kernels compute: a fused kernel's operations, and every kernel's family."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

Family = Literal[
    "matmul",
    "convolution",
    "attention",
    "reduction",
    "elementwise",
    "indexing",
    "copies and layout",
    "random",
    "communication",
    "transform",
    "quantization",
    "interpolation",
    "loss",
    "other",
]

_OPS = re.compile(r"^( *)ops: \[\n(.*?)^\1\]", re.MULTILINE | re.DOTALL)
_LONGEST_REPEAT = 16
_FEWEST_SAVED = 3  # `Mul Mul Mul` reads better than `Mul × 3`.

# The first that fits wins: convolutions and attention are built on matmul, and named so too.
_FAMILY_WORDS: dict[Family, str] = {
    "communication": r"[nr]ccl|msccl\w*",
    "attention": r"attention|attn|flash|fmha",
    "convolution": r"conv(\dd)?|convolution|im2col|col2im|winograd|[wd]grad|fprop|scudnn",
    "matmul": r"matmul|\w*gem[mv]\w*|mul mat|cijk|nvjet|vecmat",
    "transform": r"\w*fft\w*|dct",
    "quantization": r"(de)?quant(ize)?",
    "interpolation": r"interpolate|upsample\w*|grid sampler?|resample|resize",
    "loss": r"ctc|nll|cross entropy",
    "random": r"random|prng|philox|distribution|dropout",
    "reduction": (
        r"reduce|reduction|sum|argm(ax|in)|(log ?)?soft ?max|\w*norm|pool(\dd)?|scan"
        r"|cumulative|cum(sum|prod|min|max)"
    ),
    "indexing": r"gather|scatter|select|slice|index(ing)?|embedding|(get|set) rows",
    "copies and layout": (
        r"copy|cpy|contiguous|transpose|permute|flip|repeat|cat|concat|pad|cast|nchw|nhwc|full"
        r"|(?<!mask )fill"
    ),
    "elementwise": r"elemwise|elementwise|pointwise|binop|unary|binary|cmp|clamp|mask|gelu|relu",
}
_FAMILIES = {family: re.compile(rf"\b(?:{words})\b") for family, words in _FAMILY_WORDS.items()}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")


def fused_operations(header: str) -> tuple[str, ...]:
    """The `ops` of each block in a compilation's arguments. `Assign` only moves a value."""
    names = (
        name
        for indent, body in _OPS.findall(header)
        for name in re.findall(rf"^{indent} {{4}}([A-Z]\w*)", body, re.MULTILINE)
    )
    return tuple(name for name in names if name != "Assign")


@lru_cache(maxsize=1 << 12)
def folded(ops: tuple[str, ...]) -> str:
    """`Add (Tanh Exp Log) × 14 Tanh`."""
    words, at = [], 0
    while at < len(ops):
        repeats = ((size, _repeats(ops, at, size)) for size in range(1, _LONGEST_REPEAT + 1))
        size, count = max(repeats, key=lambda pair: pair[0] * (pair[1] - 1))
        if size * (count - 1) < _FEWEST_SAVED:
            size = count = 1
        group = " ".join(ops[at : at + size])
        words.append(group if count == 1 else f"{f'({group})' if size > 1 else group} × {count}")
        at += size * count
    return " ".join(words)


def _repeats(ops: Sequence[str], at: int, size: int) -> int:
    count = 1
    while ops[at + count * size : at + (count + 1) * size] == ops[at : at + size]:
        count += 1
    return count


def computes(ops: tuple[str, ...], pattern: str) -> bool:
    """Whether `pattern` is a glob for the operations, or a stretch of them, folded or not."""
    pattern = pattern.casefold()
    texts = (" ".join(ops).casefold(), folded(ops).casefold()) if ops else ()
    return any(f" {pattern} " in f" {text} " or fnmatchcase(text, pattern) for text in texts)


def crate_of(path: str) -> str | None:
    crate, separator, _ = path.partition("<")[0].partition("::")
    return crate if separator else None


def family_of(function: str, path: str | None = None) -> Family:
    """By the words of the function's own name, or else by those of its Rust module."""
    module = (path or "").partition("<")[0]
    # cubek's convolutions and attention have entry points with the names of matmul's.
    texts = [module] if module.startswith(("cubek_conv", "cubek_attention")) else [function, module]
    for text in texts:
        words = _WORD_BREAK.sub(" ", text).lower()
        for family, pattern in _FAMILIES.items():
            if pattern.search(words):
                return family
    return "other"

"""The grammar of kernel names and Rust types. What the trees mean is up to the resolver."""

from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.manifest.limits import MAX_DEPTH, MAX_NAME, TOO_DEEP

Node = Tree[Token]

# Types and const values share one rule, `term`, because `[x]` or `a::B` may be either.
_GRAMMAR = r"""
kernel: path
argument: _arg

path: "::"? NAME ("::" NAME | "::"? generics)*
generics: "<" _list{_generic}? ">"
_generic: _arg | binding
binding: NAME "=" term
_arg: term | lifetime
lifetime: LIFETIME

?term: path
     | "&" LIFETIME? "mut"? term                  -> reference
     | "*" ("const" | "mut") term                 -> pointer
     | "[" term ";" term "]"                      -> array
     | "[" _list{term}? "]"                       -> brackets
     | "(" _list{term}? ")"                       -> parentheses
     | "{" term "}"                               -> block
     | "!"                                        -> never
     | ALIAS                                      -> alias
     | (NUMBER | CHAR | "true" | "false")         -> literal
     | STRING                                     -> value
     | path "(" _list{term}? ")"                  -> value
     | path "{" _list{field}? "}"                 -> value
     | binder? "unsafe"? abi? "fn" signature      -> fn_pointer
     | ("dyn" | "impl") bound ("+" bound)*        -> dyn
     | "unsafe" "<" _list{LIFETIME}? ">" term     -> experimental
     | "(" _list{term}? ")" "is" pattern          -> experimental

field: NAME ":" term
binder: "for" "<" _list{LIFETIME}? ">"
abi: "extern" STRING?
signature: "(" _list{_input}? ")" ("->" term)?
_input: term | "..."
bound: binder? path signature? | LIFETIME
pattern: (NUMBER | CHAR) "..=" (NUMBER | CHAR) | "!null" | "(" pattern ("|" pattern)* ")"
_list{item}: item ("," item)* ","?

NAME: /(r#)?([A-Za-z_]|[^\0-\x7f\s])(\w|[^\0-\x7f\s])*(#[0-9]+)?|\{[a-z_-]+#[0-9]+\}/
ALIAS: /\$\w+/
NUMBER: /(-\s*)?[0-9]\w*(\.[0-9]\w*)?/
CHAR.2: /'([^'\\]|\\.[^']{0,9})'/
LIFETIME: /'\w+/
STRING: /"([^"\\]|\\.)*"/
%ignore /\s+/
"""

# One level of nesting keeps at most this many symbols on the parser's stack.
_MAX_STACK = 16 * MAX_DEPTH
_SHOWN = 60
_DESCRIPTIONS = {"NAME": "a name", "LIFETIME": "a lifetime", "$END": "the end"}


class TextError(ValueError):
    """A fault at one place in a kernel name or a type."""

    def __init__(self, problem: str, text: str, position: int, fix: str) -> None:
        super().__init__(problem)
        self.text = text
        self.position = position
        self.fix = fix

    def at(self, path: str | None, line: int | None) -> InputError:
        """The error for the user, with a caret under the column."""
        start = max(0, self.position - _SHOWN)
        shown = "..." * bool(start) + self.text[start : self.position + _SHOWN]
        shown = "".join(c if c.isprintable() else " " for c in shown)
        caret = " " * (self.position - start + 3 * bool(start)) + "^"
        problem = f"column {self.position + 1}: {self}\n{shown}\n{caret}"
        return InputError(problem, path=path, line=line, fix=self.fix)


@cache
def _parser() -> Lark:
    return Lark(
        _GRAMMAR,
        parser="lalr",
        start=["kernel", "argument"],
        keep_all_tokens=True,
        maybe_placeholders=False,
    )


def parse(text: str, start: str) -> Node:
    """The tree under the rule `start`. Raises `TextError`."""
    if len(text) > MAX_NAME:
        raise TextError(f"longer than {MAX_NAME // MIB} MiB", text, MAX_NAME, "shorten it")
    try:
        if len(text) > _MAX_STACK:
            _refuse_deep_nesting(text, start)
        return subtrees(_parser().parse(text, start))[0]
    except UnexpectedCharacters as error:
        raise _unexpected(text, start, error.pos_in_stream, repr(error.char)) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise _unexpected(text, start, len(text), "end") from None
        raise _unexpected(text, start, error.token.start_pos, repr(error.token[:_SHOWN])) from None


def _refuse_deep_nesting(text: str, start: str) -> None:
    """Stops early, where a whole parse of a megabyte of `&` would take seconds."""
    parser = _parser().parse_interactive(text, start)
    for token in parser.iter_parse():
        if len(parser.parser_state.state_stack) > _MAX_STACK:
            raise TextError(TOO_DEEP, text, token.start_pos or 0, "flatten it")


def _unexpected(text: str, start: str, position: int | None, found: str) -> TextError:
    position = position or 0
    parser = _parser().parse_interactive(text[:position], start)
    parser.exhaust_lexer()
    accepted = parser.accepts()  # type: ignore[no-untyped-call]
    starts_term = "AMPERSAND" in accepted
    closers = ("COMMA", "SEMICOLON", "MORETHAN", "RPAR", "RSQB", "RBRACE", "$END")
    # What may follow a finished term is a long list; the closers are the likely ones.
    names = [name for name in closers if name in accepted]
    names = names or ([] if starts_term else sorted(accepted))
    expected = ["a type or const"] * starts_term + list(map(_describe, names))
    fix = "write it as in Rust, such as demo::axpy::<f32, 256usize>"
    if text[position:].startswith("-") and "<" not in text[:position]:
        fix = "a crate's name has _ where its package has -"
    elif found == "end" and "<" in text:
        fix = "close it; in a YAML [list], quote a name that holds a comma"
    return TextError(f"unexpected {found}, expected {' or '.join(expected)}", text, position, fix)


def _describe(terminal: str) -> str:
    if terminal in _DESCRIPTIONS:
        return _DESCRIPTIONS[terminal]
    pattern = _parser().get_terminal(terminal).pattern
    return repr(pattern.value) if pattern.type == "str" else f"a {terminal.lower()}"


def subtrees(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree)]


def _edge(node: Node | Token, side: int) -> Token:
    while isinstance(node, Tree):
        node = node.children[side]
    return node


def start_of(node: Node | Token) -> int:
    return _edge(node, 0).start_pos or 0


def end_of(node: Node) -> int:
    return _edge(node, -1).end_pos or 0

"""The command line: parse, call, render. The only code that prints. Not a public API."""

__all__: list[str] = []

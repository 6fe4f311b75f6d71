"""Code that joins engines and settings. Not a public API."""

__all__: list[str] = []

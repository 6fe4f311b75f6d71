"""One model for each section of cubectl.yaml."""

__all__: list[str] = []

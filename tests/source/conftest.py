from pathlib import Path

import pytest


@pytest.fixture
def write():
    """Create a file with its folders: `write("src/k.rs", "fn k() {}")`."""

    def create(path, text):
        file = Path(path).absolute()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    return create

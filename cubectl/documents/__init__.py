"""YAML and JSON documents that people write and check in. Not a public API."""

from cubectl.documents.reader import Document, parse_document, read_document
from cubectl.documents.validation import (
    FirstVersion,
    invalid_document,
    require_version,
    suggestion,
    validate,
)

__all__ = [
    "Document",
    "FirstVersion",
    "invalid_document",
    "parse_document",
    "read_document",
    "require_version",
    "suggestion",
    "validate",
]

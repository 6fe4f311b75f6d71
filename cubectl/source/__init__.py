"""Finds kernel sources as CubeCL does, and reads and writes its source cache."""

from cubectl.source.build_root import find_build_root, relative_to_build_root
from cubectl.source.debuggers import Debugger, debugger_lines
from cubectl.source.inventory import Tree, TreeCheck, check_trees, list_trees
from cubectl.source.layout import is_under, tree_name
from cubectl.source.model import SourceFile, md5_hex
from cubectl.source.pruning import Pruning, prune
from cubectl.source.search import Attempt, FileSearch, Resolution, resolve, search_roots
from cubectl.source.storing import StoredFile, StoredTree, store

__all__ = [
    "Attempt",
    "Debugger",
    "FileSearch",
    "Pruning",
    "Resolution",
    "SourceFile",
    "StoredFile",
    "StoredTree",
    "Tree",
    "TreeCheck",
    "check_trees",
    "debugger_lines",
    "find_build_root",
    "is_under",
    "list_trees",
    "md5_hex",
    "prune",
    "relative_to_build_root",
    "resolve",
    "search_roots",
    "store",
    "tree_name",
]

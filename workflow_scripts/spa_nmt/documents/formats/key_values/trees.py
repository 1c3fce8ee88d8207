"""The nested values of JSON and YAML, and the entries at their leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from spa_nmt.documents.formats.key_values.entries import Catalogue, Entry, KeyPath

MOST_DEPTH = 100
TOO_DEEP = f"its values nest more than {MOST_DEPTH} deep"


@dataclass
class Branch:
    """An object, or a list whose keys are its indices. A leaf is an entry with no path yet."""

    line: int
    is_list: bool = False
    children: "dict[str, Node]" = field(default_factory=dict)
    overridden: list[tuple[str, int]] = field(default_factory=list)

    def put(self, key: str, child: "Node") -> None:
        """Sets a key. As on every platform, a repeated key loses all that it held before."""
        earlier = self.children.pop(key, None)
        if earlier:
            self.overridden.append((key, earlier.line))
        self.children[key] = child

    def append(self, child: "Node") -> None:
        self.children[str(len(self.children))] = child


Node = Branch | Entry


def catalogue_of(root: Node | None) -> Catalogue:
    """Returns every leaf of a tree under its path. A bare value has no key, and so is no entry."""
    catalogue = Catalogue([], may_nest=True)
    if isinstance(root, Branch):
        for path, node in _descendants(root, ()):
            if isinstance(node, Entry):
                catalogue.entries.append(replace(node, path=path))
            else:
                catalogue.repeated += [(".".join([*path, key]), at) for key, at in node.overridden]
    return catalogue


def _descendants(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    yield path, node
    if isinstance(node, Branch):
        for key, child in node.children.items():
            yield from _descendants(child, (*path, key))

"""The three named graphs, each a signed sum of complete graphs.

Throughout, *nodes* is a tensor `[batch, P, L, D]`: window, patch, position in the patch, variable.
A *group* is the values that differ only along some of its axes.
"""

WINDOW = (1, 2, 3)
EVERY = (1, 3)  # all N nodes
PATCH = (3,)  # the D nodes of one patch
VARIABLE = (1,)  # the P nodes of one variable

#: For each graph, the groups whose pairs are added (+1) or taken away (−1). The first holds the others.
GROUPS: dict[str, tuple[tuple[tuple[int, ...], int], ...]] = {
    "full": ((EVERY, 1), (VARIABLE, -1)),
    "sync": ((PATCH, 1),),
    "async": ((EVERY, 1), (VARIABLE, -1), (PATCH, -1)),
}


def edge_count(graph: str, patches: int, variables: int) -> int:
    """|E| for a named graph."""
    patch_pairs = {"full": patches * patches, "sync": patches, "async": patches * (patches - 1)}[graph]
    return patch_pairs * (variables * (variables - 1) // 2)


def pair_count(graph: str, horizon: int, length: int, variables: int) -> int:
    """A window's number of pairs of values, when all were observed."""
    patches, extra = horizon // length, horizon % length  # `extra` positions have one more patch
    fewer, more = edge_count(graph, patches, variables), edge_count(graph, patches + 1, variables)
    return fewer * (length - extra) + more * extra

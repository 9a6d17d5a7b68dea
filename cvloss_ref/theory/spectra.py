"""The eigenspaces and eigenvalues of the three graphs' Laplacians, in closed form.

All three graphs share four eigenspaces, those of a two-way analysis of variance over patches and variables.
Everything here takes whole patches, T = P·L, and lists the four as common, variable, patch, interaction.
"""

import numpy as np


def split(residual: np.ndarray, patches: int) -> np.ndarray:
    """The four orthogonal parts of a residual `[..., T, D]`, stacked as `[4, ..., T, D]`. They sum to it."""
    *batch, horizon, variables = residual.shape
    if patches < 1 or horizon % patches:
        raise ValueError(f"{patches} patches do not divide a horizon of {horizon}; choose a divisor")
    nodes = residual.reshape(*batch, patches, horizon // patches, variables)
    common = nodes.mean(axis=(-3, -1), keepdims=True)
    variable = nodes.mean(axis=-3, keepdims=True) - common
    patch = nodes.mean(axis=-1, keepdims=True) - common
    parts = np.broadcast_arrays(common, variable, patch, nodes - common - variable - patch)
    return np.stack(parts).reshape(4, *residual.shape)


def multiplicities(patches: int, variables: int) -> np.ndarray:
    """The dimension of each part at one position within the patch. They sum to N."""
    return np.array([1, variables - 1, patches - 1, (patches - 1) * (variables - 1)])


def eigenvalues(patches: int, variables: int, graph: str = "full") -> np.ndarray:
    """The Laplacian's eigenvalue on each part."""
    nodes = patches * variables
    sync = np.array([0, variables, 0, variables])
    full = np.array([0, nodes, nodes - patches, nodes - patches])
    spectra = {"full": full, "sync": sync, "async": full - sync}
    if graph not in spectra:
        raise ValueError(f"graph must be 'full', 'sync' or 'async', not {graph!r}")
    if variables < 2 or patches < (2 if graph == "async" else 1):
        raise ValueError(f"the {graph} graph has no edges with {patches} patches and {variables} variables")
    return spectra[graph]


def part_weights(patches: int, variables: int, alpha: float, graph: str = "full") -> np.ndarray:
    """The weight of each part's mean square in (1 − α)·MSE + α·(squared penalty): TD times Q's eigenvalue."""
    spectrum = eigenvalues(patches, variables, graph)
    # The mean eigenvalue is the degree, 2|E|/N.
    degree = np.average(spectrum, weights=multiplicities(patches, variables))
    return 1 - alpha + 2 * alpha * spectrum / degree


def blind_dimensions(horizon: int, variables: int, patch_len: int, graph: str = "full") -> int:
    """The dimension of the space of residuals on which L_cv is 0. The last patch may be short."""
    # Each position within the patch has a graph of its own, over the patches that reach it.
    counts = np.bincount(np.arange(horizon) % patch_len).tolist()
    return sum(
        variables
        if graph == "async" and patches == 1
        else int(multiplicities(patches, variables)[eigenvalues(patches, variables, graph) == 0].sum())
        for patches in counts
    )

"""Fold-in: an entity's embedding from its edges, with everything else held still."""

import numpy as np

ALWAYS_DUE = 32


def due(edges: int) -> bool:
    """A busy entity is solved again only as its edges grow by about a tenth, so an edge's mean cost is constant."""
    return edges <= ALWAYS_DUE or edges % (1 << edges.bit_length() - 4) == 0


def gram(others: np.ndarray, relations: np.ndarray, penalty: float) -> np.ndarray:
    """What CP's weak zeros and its penalty add to the system of any one row."""
    return (others.T @ others).astype(float) * (relations.T @ relations) + penalty * np.eye(others.shape[1])


def solve_row(products: np.ndarray, weak_zeros: np.ndarray, alpha: float) -> np.ndarray:
    """The row that alternating least squares converges to, given each edge's product of the other two factors."""
    return np.linalg.solve(weak_zeros + alpha * (products.T @ products), (1 + alpha) * products.sum(axis=0))

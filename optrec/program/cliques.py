"""Covers a graph's edges with cliques. One constraint for a clique is smaller and tighter than one for each edge."""

from collections import defaultdict

import numpy as np

from optrec.core.arrays import Ints


def clique_cover(edges: Ints) -> Ints:
    """Rows of (vertex, clique), in order, such that both ends of each edge share a clique.

    It is greedy: a clique starts from a vertex with an uncovered edge, and takes in whichever common neighbour covers
    the most further edges, until none covers any.
    """
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for one, other in edges.tolist():
        neighbours[one].add(other)
        neighbours[other].add(one)
    uncovered = {vertex: set(others) for vertex, others in neighbours.items()}
    cliques: list[set[int]] = []
    for vertex in sorted(neighbours):
        while uncovered[vertex]:
            clique = _grown(vertex, neighbours, uncovered)
            for member in clique:
                uncovered[member] -= clique
            cliques.append(clique)
    rows = sorted((vertex, number) for number, clique in enumerate(cliques) for vertex in clique)
    return np.array(rows, dtype=np.int64).reshape(-1, 2)


def _grown(start: int, neighbours: dict[int, set[int]], uncovered: dict[int, set[int]]) -> set[int]:
    clique = {start}
    gains = {other: int(other in uncovered[start]) for other in sorted(neighbours[start])}
    while any(gains.values()):
        best = max(gains, key=gains.__getitem__)
        clique.add(best)
        gains = {other: gain + (other in uncovered[best]) for other, gain in gains.items() if other in neighbours[best]}
    return clique

"""Reference values for the minimum token count: by brute force, and by linear programming.

`counts` maps pretokens to counts, and `budget` is the number of multi-byte pieces allowed.
"""

from itertools import combinations

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array


def list_spans(pretoken):
    return list(combinations(range(len(pretoken) + 1), 2))


def compute_min_token_count(counts, pieces):
    total = 0
    for pretoken, count in counts.items():
        min_tokens = list(range(len(pretoken) + 1))
        for start, stop in list_spans(pretoken):
            if stop == start + 1 or pretoken[start:stop] in pieces:
                min_tokens[stop] = min(min_tokens[stop], min_tokens[start] + 1)
        total += count * min_tokens[-1]
    return total


def find_optimum_by_brute_force(counts, budget):
    pieces = {
        pretoken[start:stop]
        for pretoken in counts
        for start, stop in list_spans(pretoken)
        if stop > start + 1
    }
    vocabularies = combinations(pieces, min(budget, len(pieces)))
    return min(compute_min_token_count(counts, vocabulary) for vocabulary in vocabularies)


def compute_lp_optimum(counts, budget, method="highs", **solver_options):
    """Solve the primal linear programme, or return None if the solver fails.

    The variables are a flow for each edge, then a membership for each distinct substring. One unit
    of flow crosses each pretoken, and no edge's flow exceeds its piece's membership.
    """
    edge_costs = []
    conservation_entries = []
    node_supplies = []
    edge_pieces = []
    piece_to_id = {}
    for pretoken, count in counts.items():
        first_node = len(node_supplies)
        for start, stop in list_spans(pretoken):
            edge = len(edge_costs)
            conservation_entries += [(first_node + start, edge, 1), (first_node + stop, edge, -1)]
            if stop > start + 1:
                piece_id = piece_to_id.setdefault(pretoken[start:stop], len(piece_to_id))
                edge_pieces.append((edge, piece_id))
            edge_costs.append(count)
        node_supplies += [1, *[0] * (len(pretoken) - 1), -1]
    edge_count = len(edge_costs)
    budget_row = len(edge_pieces)
    capacity_entries = [(budget_row, edge_count + piece_id, 1) for piece_id in piece_to_id.values()]
    for row, (edge, piece_id) in enumerate(edge_pieces):
        capacity_entries += [(row, edge, 1), (row, edge_count + piece_id, -1)]

    def build_matrix(entries, row_count):
        rows, columns, values = np.reshape(np.array(entries, int), (-1, 3)).T
        return coo_array((values, (rows, columns)), (row_count, edge_count + len(piece_to_id)))

    result = linprog(
        c=edge_costs + [0] * len(piece_to_id),
        A_ub=build_matrix(capacity_entries, budget_row + 1),
        b_ub=[0] * budget_row + [budget],
        A_eq=build_matrix(conservation_entries, len(node_supplies)),
        b_eq=node_supplies,
        bounds=(0, 1),
        method=method,
        options=solver_options,
    )
    return result.fun if result.success else None

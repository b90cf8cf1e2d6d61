"""A dynamic program. Each row of the table needs the last, and its cells are independent."""

import numpy as np

import dpx


@dpx.jit
def knapsack(weights, values, capacity):
    """Return the greatest value that fits, and which items give it."""
    count = len(weights)
    best = np.zeros((count + 1, capacity + 1), values.dtype)
    for item in range(count):
        for room in range(capacity + 1):
            best[item + 1, room] = best[item, room]
            if weights[item] <= room:
                with_it = best[item, room - weights[item]] + values[item]
                best[item + 1, room] = max(best[item, room], with_it)

    taken, room = np.zeros(count, bool), capacity
    for item in reversed(range(count)):
        if best[item + 1, room] != best[item, room]:
            taken[item] = True
            room -= weights[item]
    return best[count, capacity], taken


if __name__ == "__main__":
    weights, values = np.random.default_rng(0).integers(1, 100, (2, 60))
    value, taken = knapsack(weights, values, 1000)
    assert value == values[taken].sum() == knapsack.__wrapped__(weights, values, 1000)[0]
    print(f"{taken.sum()} items weigh {weights[taken].sum()} and are worth {value}")
    print(knapsack.explain(weights, values, 1000))

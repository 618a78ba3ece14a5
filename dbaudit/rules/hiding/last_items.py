"""Which entries must stay so that no basket vanishes.

A secret of several items is weakened by deleting one of them, which leaves another. So only secret single items can
empty a basket, and only one that holds nothing else. Each such basket must keep an item, and each of those items may
stay in at most `room` baskets: an assignment problem, solved here by augmenting paths.
"""

from collections import deque


def assign(baskets: list[list[int]], room: int) -> list[int] | int:
    """An item for each basket to keep, or an item that cannot be hidden."""
    kept = [-1] * len(baskets)
    keepers: dict[int, dict[tuple[int, ...], list[int]]] = {}  # by item and by content, so equal baskets are tried once
    load: dict[int, int] = {}
    for basket, items in enumerate(baskets):
        reached: dict[int, tuple[int, int]] = dict.fromkeys(items, (basket, -1))  # by which basket, from which item
        queue = deque(items)
        while queue and load.get(queue[0], 0) >= room:
            full = queue.popleft()
            for content, movers in keepers.get(full, {}).items():
                for other in content:
                    if movers and other not in reached:
                        reached[other] = (movers[-1], full)
                        queue.append(other)
        if not queue:
            return items[0]
        item = queue[0]
        load[item] = load.get(item, 0) + 1
        while item >= 0:
            mover, source = reached[item]
            content = tuple(baskets[mover])
            if source >= 0:
                keepers[source][content].remove(mover)
            keepers.setdefault(item, {}).setdefault(content, []).append(mover)
            kept[mover], item = item, source
    return kept

"""The ball: exactly the nearest past contexts, from an index that grows with them.

Points are kept in blocks, and the blocks in balanced k-d trees whose sizes are the binary digits of their
number (Bentley and Saxe's logarithmic method). So no order of arrival can unbalance the index, and its
layout depends only on the points. Where boxes rule nothing out, a search is a vectorised scan of the blocks.

The tree over blocks `first` up to `end` has the node number `first + end - 1`.
"""

from typing import Literal, NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Longs, grown
from bandwood.compiled import inner_kernel, kernel, shared_kernel
from bandwood.context.keys import HIGHEST_KEY, distance_of, key_of, number_of, pop, push, select

Norm = Literal["euclidean", "manhattan", "max"]
NORMS: tuple[Norm, ...] = ("euclidean", "manhattan", "max")
EUCLIDEAN, MANHATTAN = 0, 1

# A box's distance may be rounded differently from a point's, which must not put the box farther away.
SAFETY = np.float32(1 - 1e-4)


class Forest(NamedTuple):
    blocks: Floats  # (blocks, width, points of a block)
    numbers: Ints  # (blocks, points of a block): each point's place in the order of arrival
    boxes: Floats  # (nodes, 2, width): the lowest and highest values under a node
    newest: Ints  # the highest number under a node


class ContextIndex:
    """Finite points of one width, numbered from 0 as they arrive."""

    def __init__(self, width: int, *, norm: Norm = "euclidean") -> None:
        self.count, self._norm = 0, NORMS.index(norm)
        self._block = 64 if width <= 6 else 256  # wide boxes rule out less, so they pay only if few
        self._forest = Forest(
            np.zeros((1, width, self._block), np.float32),
            np.zeros((1, self._block), np.int32),
            np.zeros((2, 2, width), np.float32),
            np.zeros(2, np.int32),
        )

    def extend(self, points: Floats) -> None:
        blocks = (self.count + len(points)) // self._block + 1
        self._forest = Forest(*map(grown, self._forest, (blocks, blocks, 2 * blocks, 2 * blocks)))
        _extend(self._forest, self.count, points)
        self.count += len(points)

    def balls(self, centres: Floats, size: int) -> tuple[Ints, Floats]:
        """The numbers and distances of the `size` points nearest to each centre, in no order.

        Of points equally far away, the latest are taken. There are fewer if the index holds fewer.
        """
        shape = len(centres), min(size, self.count)
        numbers, distances = np.empty(shape, np.int32), np.empty(shape, np.float32)
        if numbers.size:
            _balls(self._forest, self.count, self._norm, centres, numbers, distances)
        return numbers, np.sqrt(distances, out=distances) if self._norm == EUCLIDEAN else distances


@kernel
def _extend(forest: Forest, count: int, points: Floats) -> None:
    block = forest.numbers.shape[1]
    for row in range(len(points)):
        _put(forest, count + row, count + row, points, row)
    end = (count + len(points)) // block
    while end > count // block:
        _plant(forest, end & (end - 1), end)
        end &= end - 1


@inner_kernel
def _put(forest: Forest, place: int, number: int, points: Floats, row: int) -> None:
    block, lane = divmod(place, forest.numbers.shape[1])
    forest.numbers[block, lane] = number
    for column in range(points.shape[1]):
        forest.blocks[block, column, lane] = points[row, column]


@kernel
def _plant(forest: Forest, first: int, end: int) -> None:
    """Arrange the points of these blocks as one tree."""
    _, width, block = forest.blocks.shape
    # Rows run from the latest point back, so ties put later points in the nodes that are opened first.
    offset, latest, count = first * block, end * block - 1, (end - first) * block
    points, keys = np.empty((count, width), np.float32), np.empty(count, np.int64)
    for source in range(first, end):
        for lane in range(block):
            row = latest - forest.numbers[source, lane]
            keys[row] = key_of(np.float32(0), row)
            for column in range(width):
                points[row, column] = forest.blocks[source, column, lane]
    span = count
    while span > block:
        for start in range(0, count, span):
            _halve(points, keys[start : start + span])
        span //= 2
    for place in range(count):
        row = number_of(keys[place])
        _put(forest, offset + place, latest - row, points, row)
    _enclose(forest, first, end)


@shared_kernel
def _halve(points: Floats, keys: Longs) -> None:
    """Split the rows that `keys` name at the median of the column that varies most in a sample of them."""
    widest, most, step = -1, 0.0, len(keys) // 32
    for column in range(points.shape[1]):
        total = squares = 0.0
        for place in range(0, len(keys), step):
            value = np.float64(points[number_of(keys[place]), column])
            total, squares = total + value, squares + value * value
        if squares - total * total / 32 >= most:
            widest, most = column, squares - total * total / 32
    for place in range(len(keys)):
        row = number_of(keys[place])
        keys[place] = key_of(points[row, widest] if widest >= 0 else np.float32(0), row)
    select(keys, len(keys), len(keys) // 2)


@shared_kernel
def _enclose(forest: Forest, first: int, end: int) -> None:
    """Work out the boxes of a tree, from the blocks up."""
    boxes, newest = forest.boxes, forest.newest
    for block in range(first, end):
        newest[2 * block] = 0
        for number in forest.numbers[block]:
            newest[2 * block] = max(newest[2 * block], number)
        for column in range(boxes.shape[2]):
            low = high = forest.blocks[block, column, 0]
            for value in forest.blocks[block, column]:
                low, high = min(low, value), max(high, value)
            boxes[2 * block, 0, column], boxes[2 * block, 1, column] = low, high
    half = 1
    while half < end - first:
        for node in range(2 * (first + half) - 1, 2 * end - 1, 4 * half):
            newest[node] = max(newest[node - half], newest[node + half])
            for column in range(boxes.shape[2]):
                boxes[node, 0, column] = min(boxes[node - half, 0, column], boxes[node + half, 0, column])
                boxes[node, 1, column] = max(boxes[node - half, 1, column], boxes[node + half, 1, column])
        half *= 2


@kernel
def _balls(forest: Forest, count: int, norm: int, centres: Floats, numbers: Ints, distances: Floats) -> None:
    size, block = numbers.shape[1], forest.numbers.shape[1]
    keys, queue = np.empty(2 * size + 2 * block, np.int64), np.empty(count // block + 1, np.int64)
    lanes = np.empty(block, np.float32)
    for row in range(len(centres)):
        _search(forest, count, norm, centres[row], size, keys, queue, lanes)
        for place in range(size):
            numbers[row, place] = number_of(keys[place])
            distances[row, place] = distance_of(keys[place])


@shared_kernel
def _search(
    forest: Forest, count: int, norm: int, centre: Floats, size: int, keys: Longs, queue: Longs, lanes: Floats
) -> None:
    """Open nodes, nearest first, until none can hold a nearer point. The ball ends up in `keys[:size]`."""
    end, loose = divmod(count, len(lanes))
    bound, found, waiting = HIGHEST_KEY, 0, 0
    found = _gather(forest, end, norm, centre, lanes[:loose], bound, keys, found)
    while end:
        root = (end & (end - 1)) + end - 1
        push(queue, waiting, key_of(_gap(forest, root, norm, centre), root))
        waiting, end = waiting + 1, end & (end - 1)
    while waiting and queue[0] >> 32 <= bound >> 32:
        nearest = pop(queue, waiting)
        node, waiting = number_of(nearest), waiting - 1
        if key_of(distance_of(nearest), forest.newest[node]) > bound:
            continue
        half = ((node + 1) & -(node + 1)) // 2
        if half:
            for child in (node - half, node + half):
                push(queue, waiting, key_of(_gap(forest, child, norm, centre), child))
                waiting += 1
            continue
        found = _gather(forest, node // 2, norm, centre, lanes, bound, keys, found)
        if found >= size + size // 2:
            found, bound = size, select(keys, found, size)
    select(keys, found, size)


@shared_kernel
def _gather(
    forest: Forest, block: int, norm: int, centre: Floats, lanes: Floats, bound: int, keys: Longs, found: int
) -> int:
    """Add a block's points within `bound` to the `found` keys, and return how many there are then."""
    for lane in range(len(lanes)):
        lanes[lane] = 0
    for column in range(len(centre)):
        values, middle = forest.blocks[block, column], centre[column]
        for lane in range(len(lanes)):
            lanes[lane] = _joined(lanes[lane], abs(values[lane] - middle), norm)
    inside = 0
    for lane in range(len(lanes)):
        inside += int(np.float32(lanes[lane]).view(np.int32) <= bound >> 32)
    if inside:
        numbers = forest.numbers[block]
        for lane in range(len(lanes)):
            key = key_of(lanes[lane], numbers[lane])
            keys[np.uint64(found)] = key
            found += key <= bound
    return found


@shared_kernel
def _gap(forest: Forest, node: int, norm: int, centre: Floats) -> np.float32:
    """No point under the node is nearer than this."""
    total = np.float32(0)
    for column in range(len(centre)):
        below = forest.boxes[node, 0, column] - centre[column]
        above = centre[column] - forest.boxes[node, 1, column]
        total = _joined(total, max(below, above, np.float32(0)), norm)
    return total * SAFETY


@inner_kernel
def _joined(total: np.float32, difference: np.float32, norm: int) -> np.float32:
    """A distance with one more column in it. The Euclidean one is left squared."""
    if norm == EUCLIDEAN:
        return total + difference * difference
    return total + difference if norm == MANHATTAN else max(total, difference)

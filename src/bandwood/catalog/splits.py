"""Balanced 2-means, repeated to divide some nodes into a few parts of similar features and size."""

import numpy as np

from bandwood.arrays import Floats, Ints
from bandwood.compiled import kernel, shared_kernel, sum_kernel

SAMPLE = 384  # members that a split's direction is learned from
POWER_STEPS = 3
LLOYD_STEPS = 5
SAME = 1e-10  # a squared distance below this is rounding


@kernel
def divide(centre: Floats, members: Ints, parts: int, smallest: int, largest: int) -> Ints:
    """Reorder `members` into runs of `smallest` to `largest` similar ones, and return the runs' bounds.

    Members that are all alike keep their order and are cut evenly.
    """
    bounds = np.zeros(parts + 1, np.int32)  # an inner bound is 0 until it is found
    bounds[parts] = len(members)
    heights = np.empty(len(members), np.float32)
    work = np.empty((3, centre.shape[1]), np.float32)
    first = 0
    while first < parts - 1:
        last = first + 1
        while bounds[last] == 0:
            last += 1
        if last == first + 1:
            first = last
            continue
        run, count = members[bounds[first] : bounds[last]], last - first
        left = count // 2
        cut = len(run) * left // count
        if differ(centre, run):
            cut = _two_means(centre, run, heights, work)
            left = min(max(int(count * cut / len(run) + 0.5), 1), count - 1)
            cut = max(cut, left * smallest, len(run) - (count - left) * largest)
            cut = min(cut, left * largest, len(run) - (count - left) * smallest)
            _select(run, heights, cut)
        bounds[first + left] = bounds[first] + cut
    return bounds


@shared_kernel
def differ(centre: Floats, members: Ints) -> bool:
    """Whether the members' features tell any two of them apart."""
    for member in members:  # noqa: SIM110 (Numba has no generator expressions)
        if squared_distance(centre[member], centre[members[0]]) > SAME:
            return True
    return False


@sum_kernel
def squared_distance(one: Floats, other: Floats) -> float:
    total = np.float32(0)
    for axis in range(len(one)):
        total += (one[axis] - other[axis]) * (one[axis] - other[axis])
    return float(total)


@shared_kernel
def _two_means(centre: Floats, run: Ints, heights: Floats, work: Floats) -> int:
    """Fill in each member's height above the plane between two means, and count those below it."""
    step = len(run) // SAMPLE + 1
    origin, direction = work[0], work[1]
    _main_axis(centre, run, step, work)
    for remaining in range(LLOYD_STEPS, -1, -1):
        # The steps look at the sample, and the last pass at all members.
        below = _measure(centre, run, step if remaining else 1, heights, origin, direction)
        if remaining and 0 < below * step < len(run):
            _move_plane(centre, run, step, heights, below, work)
    return below


@shared_kernel
def _main_axis(centre: Floats, run: Ints, step: int, work: Floats) -> None:
    """Put the sample's mean in `work[0]`, and roughly the direction it varies most along in `work[1]`."""
    mean, direction, pull = work[0], work[1], work[2]
    for axis in range(len(mean)):
        mean[axis] = pull[axis] = 0
    for place in range(0, len(run), step):
        _add(mean, centre[run[place]], 1 / ((len(run) - 1) // step + 1))
    farthest = run[0]
    for member in run:
        if squared_distance(centre[member], mean) > squared_distance(centre[farthest], mean):
            farthest = member
    _add(pull, centre[farthest], 1.0)
    _add(pull, mean, -1.0)
    _turn(direction, pull)
    for _ in range(POWER_STEPS):
        for place in range(0, len(run), step):
            point = centre[run[place]]
            height = np.float32(_height(point, mean, direction))
            for axis in range(len(mean)):
                pull[axis] += height * (point[axis] - mean[axis])
        _turn(direction, pull)


@shared_kernel
def _turn(direction: Floats, pull: Floats) -> None:
    """Make `direction` the unit vector along `pull`, if that has a length, and clear `pull`."""
    length = 0.0
    for axis in range(len(pull)):
        length += np.float64(pull[axis]) * pull[axis]
    for axis in range(len(pull)):
        if length > 0:
            direction[axis] = pull[axis] / length**0.5
        pull[axis] = 0


@shared_kernel
def _move_plane(centre: Floats, run: Ints, step: int, heights: Floats, below: int, work: Floats) -> None:
    """One step of Lloyd's algorithm: put the plane midway between the means of its two sides."""
    low, high = work[0], work[1]
    above = (len(run) - 1) // step + 1 - below
    for axis in range(len(low)):
        low[axis] = high[axis] = 0
    for place in range(0, len(run), step):
        if heights[place] < 0:
            _add(low, centre[run[place]], 1 / below)
        else:
            _add(high, centre[run[place]], 1 / above)
    for axis in range(len(low)):
        low[axis], high[axis] = (low[axis] + high[axis]) / 2, high[axis] - low[axis]


@shared_kernel
def _measure(centre: Floats, run: Ints, step: int, heights: Floats, origin: Floats, direction: Floats) -> int:
    below = 0
    for place in range(0, len(run), step):
        heights[place] = _height(centre[run[place]], origin, direction)
        below += heights[place] < 0
    return below


@sum_kernel
def _height(point: Floats, origin: Floats, direction: Floats) -> float:
    total = np.float32(0)
    for axis in range(len(point)):
        total += (point[axis] - origin[axis]) * direction[axis]
    return float(total)


@shared_kernel
def _add(total: Floats, point: Floats, weight: float) -> None:
    for axis in range(len(total)):
        total[axis] += np.float32(weight) * point[axis]


@shared_kernel
def _select(run: Ints, heights: Floats, cut: int) -> None:
    """Quickselect: bring the `cut` lowest members to the front."""
    low, high = 0, len(run) - 1
    while low < high:
        pivot, left, right = heights[(low + high) // 2], low, high
        while left <= right:
            while heights[left] < pivot:
                left += 1
            while heights[right] > pivot:
                right -= 1
            if left <= right:
                heights[left], heights[right] = heights[right], heights[left]
                run[left], run[right] = run[right], run[left]
                left, right = left + 1, right - 1
        if cut <= right:
            high = right
        elif cut >= left:
            low = left
        else:
            break

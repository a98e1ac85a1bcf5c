"""Going down a list and keeping what breaks no quota. It is plain enough to run compiled or not."""

from numpy import ndarray


def fill(
    ranked: ndarray,
    labels: tuple[ndarray, ndarray],
    quotas: ndarray,
    exempt: ndarray,
    n: int,
    used: ndarray,
    kept: ndarray,
) -> None:
    """Mark more of each row as `kept`, until n are. `used` has a zero for each label."""
    starts, names = labels
    for i in range(len(ranked)):
        count = 0
        for earlier in (True, False):
            for place in range(ranked.shape[1]):
                item = ranked[i, place]
                if item < 0 or count == n:
                    break
                if kept[i, place] != earlier:
                    continue
                fits = True
                for p in range(starts[item], starts[item + 1]):
                    fits = fits and used[names[p]] < quotas[names[p]]
                if earlier or fits or exempt[i, place]:
                    kept[i, place] = True
                    count += 1
                    for p in range(starts[item], starts[item + 1]):
                        used[names[p]] += 1
        for place in range(ranked.shape[1]):
            if kept[i, place]:
                for p in range(starts[ranked[i, place]], starts[ranked[i, place] + 1]):
                    used[names[p]] = 0

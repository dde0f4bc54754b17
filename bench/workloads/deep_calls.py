"""Makes many calls and allocates at the bottom of deep stacks: the load falls on stack capture."""


def descend(depth: int, width: int) -> int:
    if depth == 0:
        return len(bytes(width))
    return descend(depth - 1, width) + 1


def count_paths(rows: int, columns: int) -> int:
    if rows == 0 or columns == 0:
        return 1
    return count_paths(rows - 1, columns) + count_paths(rows, columns - 1)


print(sum(descend(20 + turn % 180, 1000 + turn % 8000) for turn in range(110_000)))
print(count_paths(12, 13))

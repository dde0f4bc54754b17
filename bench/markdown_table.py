"""Prints results as Markdown."""


def print_table(title: str, note: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"## {title}\n\n{note}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def size_text(size_bytes: float) -> str:
    if abs(size_bytes) < 2**20:
        return f"{size_bytes / 2**10:.0f} KiB"
    return f"{size_bytes / 2**20:.1f} MiB"

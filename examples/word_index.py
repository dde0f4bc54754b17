"""Indexes the words and phrases of Python's standard library, with two forked workers."""

import multiprocessing
import re
import sysconfig
from collections import Counter, defaultdict
from multiprocessing.queues import SimpleQueue
from pathlib import Path

PHRASE_LENGTHS = (3, 4)  # One worker for each.
WORD = re.compile(r"[a-z]{2,}")


def read_library() -> dict[str, list[str]]:
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*library.glob("*.py"), *library.glob("asyncio/*.py")])
    texts = {str(path.relative_to(library)): path.read_text("latin-1").lower() for path in paths}
    return {name: WORD.findall(text) for name, text in texts.items()}


def index_words(documents: dict[str, list[str]]) -> dict[str, list[tuple[str, int]]]:
    index = defaultdict(list)
    for name, words in documents.items():
        for position, word in enumerate(words):
            index[word].append((name, position))
    return index


def count_phrases(words: list[str], length: int, results: "SimpleQueue[str]") -> None:
    starts = range(len(words) - length + 1)
    phrases = [" ".join(words[start : start + length]) for start in starts]
    counts = Counter(phrases)
    phrase, count = counts.most_common(1)[0]
    results.put(f"{len(counts):,} phrases of {length} words; {phrase!r} occurs {count} times")


def main() -> None:
    documents = read_library()
    index = index_words(documents)
    print(f"{len(index):,} different words in {len(documents)} files", flush=True)

    # The workers only read these words, but reference counts make them copy the pages anyway.
    words = [word for document in documents.values() for word in document]
    fork = multiprocessing.get_context("fork")
    results: SimpleQueue[str] = fork.SimpleQueue()
    workers = [fork.Process(target=count_phrases, args=(words, n, results)) for n in PHRASE_LENGTHS]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(*sorted(results.get() for worker in workers if worker.exitcode == 0), sep="\n")


if __name__ == "__main__":
    main()

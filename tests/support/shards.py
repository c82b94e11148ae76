"""Synthetic shards, and snapshots of output directories."""

import json
from pathlib import Path

from tests.support.corpus import generate_corpus


def write_shards(directory, count=6, copies=1):
    """Write `count` JSONL files, each with `copies` copies of 100 texts."""
    Path(directory).mkdir()
    for shard_index in range(count):
        texts, _ = generate_corpus(30, 70, shard_index)
        lines = [
            json.dumps({"id": f"{shard_index}-{index}", "text": text})
            for index, text in enumerate(texts * copies)
        ]
        Path(directory, f"{shard_index}.jsonl").write_text("\n".join(lines) + "\n")


def read_directory(directory):
    """Return every file's bytes, hidden ones included, without the directory name in manifests."""
    quoted_prefix = f'"{directory}/'.encode()
    return {
        str(path.relative_to(directory)): path.read_bytes().replace(quoted_prefix, b'"')
        for path in Path(directory).rglob("*")
        if path.is_file()
    }

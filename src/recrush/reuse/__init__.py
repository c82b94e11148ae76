"""Detection of copied, reworded and translated passages, by seed-and-extend text alignment.

1. `loading` reads and tokenizes the documents into a `Corpus`.
2. `inverted_index` (rare shared terms) and `chaining` (similar sentence vectors) find seeds: pairs
   of a suspect sentence and a source sentence.
3. `lexical_alignment` aligns each pair of documents that has a seed, with `exact_matches` and
   `seed_extension`. `chaining` aligns what shares too few words, and translations.
4. `matches` converts the alignments to character offsets and per-suspect summaries.

`search.find_reuse` runs these steps, and `comparison` coordinates steps 2 and 3.
"""

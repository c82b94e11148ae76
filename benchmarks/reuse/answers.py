"""Students' short answers, some of which were derived from a source article."""

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.reuse import common
from recrush import find_reuse

# These answers are labeled as copied, but share almost no wording with their source.
EXCLUDED_FILES = ["g2pE_taskc.txt", "g4pD_taskb.txt"]


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    table = pd.read_parquet(args.data / "reuse/short-answers.parquet")
    table = table[~table.file.isin(EXCLUDED_FILES)]
    sources = table[table.label == "orig"]
    answers = table[table.label != "orig"]
    result = find_reuse(answers[["file", "text"]], sources[["file", "text"]])
    reused_fractions = {summary.document: summary.reused for summary in result.documents}
    indices_in_group = answers.groupby(["task", "label"]).cumcount()
    answers = answers.assign(
        reused_fraction=answers.file.map(reused_fractions),
        split=[common.SPLITS[index % 2] for index in indices_in_group],
    )

    aurocs = {
        split: roc_auc_score(subset.label != "non", subset.reused_fraction)
        for split, subset in [*answers.groupby("split"), ("both", answers)]
    }
    harness.print_table("AUROC of the reused fraction", pd.Series(aurocs))
    summary = answers.groupby("label").reused_fraction.agg(
        answers="size", median="median", matched=lambda fractions: (fractions > 0).sum()
    )
    harness.print_table("Reused fraction, by the student's instructions", summary)


if __name__ == "__main__":
    main()

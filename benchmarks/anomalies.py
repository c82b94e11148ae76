"""Anomaly detection on the ADBench tables, with a few labeled anomalies and with none."""

import warnings
from itertools import product
from pathlib import Path

from joblib import Memory
from sklearn.metrics import roc_auc_score

from benchmarks import adbench, harness
from recrush import Sieve

FEW_LABELS = "recrush, few labels"
NO_LABELS = "recrush, no labels"
FEW_LABELS_PEERS = [*adbench.SUPERVISED_PEERS, "AutoEncoder", "IForest"]


def evaluate_dataset(
    data_directory: Path, dataset: str, seed: int, cache_directory: Path | None
) -> list[dict]:
    warnings.simplefilter("ignore")
    train, is_labeled, test, is_anomaly = adbench.load_split(data_directory, dataset, seed)
    sieves = {
        FEW_LABELS: Sieve(seed=seed).fit(negatives=train[is_labeled], unlabeled=train[~is_labeled]),
        NO_LABELS: Sieve(seed=seed).fit(unlabeled=train),
    }
    scores_by_method = {method: sieve.energy(test) for method, sieve in sieves.items()}
    compute_peer_scores = Memory(cache_directory, verbose=0).cache(adbench.compute_anomaly_scores)
    for peer in adbench.SUPERVISED_PEERS + adbench.UNSUPERVISED_PEERS:
        scores_by_method[peer] = compute_peer_scores(peer, train, is_labeled, test, seed)
    case = {"suite": dataset, "half": adbench.get_half_name(dataset)}
    return [
        case | {"method": method, "AUROC": roc_auc_score(is_anomaly, scores)}
        for method, scores in scores_by_method.items()
    ]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="directory in which to cache the peers' scores")
    args = parser.parse_args()
    cases = product([args.data], adbench.DATASETS, range(args.seeds), [args.cache])
    table = harness.pivot_by_suite(harness.run_cases(evaluate_dataset, cases), "AUROC")
    errors = 1 - table
    best_peer_error = errors.loc[FEW_LABELS_PEERS].min()
    best_unsupervised_auroc = table.loc[adbench.UNSUPERVISED_PEERS].max()
    table.loc["few labels: error / best peer's"] = errors.loc[FEW_LABELS] / best_peer_error
    table.loc["no labels: AUROC - best peer's"] = table.loc[NO_LABELS] - best_unsupervised_auroc
    harness.print_table("AUROC", table.T, 4)


if __name__ == "__main__":
    main()

"""The ADBench tables, their splits, and the peer anomaly detectors."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

DEVELOPMENT_DATASETS = ["PageBlocks", "SpamBase", "Waveform", "cardio", "mammography", "optdigits"]
HELD_OUT_DATASETS = ["annthyroid", "pendigits", "satellite", "satimage-2", "thyroid", "shuttle"]
DATASETS = DEVELOPMENT_DATASETS + HELD_OUT_DATASETS
SUPERVISED_PEERS = ["XGBOD", "DevNet", "LightGBM", "LightGBM, balanced"]
UNSUPERVISED_PEERS = ["IForest", "ECOD", "KNN", "AutoEncoder"]
TEST_FRACTION = 0.3
LABELED_FRACTION = 0.1
MIN_LABELED_COUNT = 5


class AnomalySplit(NamedTuple):
    train: np.ndarray
    is_labeled_anomaly: np.ndarray  # One per row of `train`.
    test: np.ndarray
    is_test_anomaly: np.ndarray


def get_half_name(dataset: str) -> str:
    return "development" if dataset in DEVELOPMENT_DATASETS else "held out"


def load_table(data_directory: Path, dataset: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of `dataset` and the mask of its anomalies."""
    arrays = np.load(data_directory / "adbench" / f"{dataset}.npz")
    return arrays["X"].astype(float), arrays["y"] == 1


def load_split(data_directory: Path, dataset: str, seed: int) -> AnomalySplit:
    """Split each class 70/30, keeping duplicates together, and label a tenth of the anomalies."""
    rows, is_anomaly = load_table(data_directory, dataset)
    _, first_indices, group_ids = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    test_group_ids = []
    for class_mask in (is_anomaly, ~is_anomaly):
        class_group_ids = rng.permutation(np.flatnonzero(class_mask[first_indices]))
        test_group_ids += class_group_ids[: round(TEST_FRACTION * len(class_group_ids))].tolist()
    is_test = np.isin(group_ids, test_group_ids)
    train = rows[~is_test]

    anomaly_indices = rng.permutation(np.flatnonzero(is_anomaly[~is_test]))
    labeled_count = max(MIN_LABELED_COUNT, round(LABELED_FRACTION * len(anomaly_indices)))
    is_labeled_anomaly = np.isin(np.arange(len(train)), anomaly_indices[:labeled_count])
    return AnomalySplit(train, is_labeled_anomaly, rows[is_test], is_anomaly[is_test])


def create_detector(peer: str, seed: int):
    from lightgbm import LGBMClassifier
    from pyod.models import auto_encoder, devnet, ecod, iforest, knn, xgbod

    lightgbm_settings = {"random_state": seed, "verbose": -1, "n_jobs": 1}
    factories = {
        "XGBOD": lambda: xgbod.XGBOD(random_state=seed, verbosity=0),
        "DevNet": lambda: devnet.DevNet(random_seed=seed),
        "LightGBM": lambda: LGBMClassifier(**lightgbm_settings),
        "LightGBM, balanced": lambda: LGBMClassifier(**lightgbm_settings, class_weight="balanced"),
        "IForest": lambda: iforest.IForest(random_state=seed),
        "ECOD": ecod.ECOD,
        "KNN": knn.KNN,
        "AutoEncoder": lambda: auto_encoder.AutoEncoder(random_state=seed, verbose=0),
    }
    return factories[peer]()


def compute_anomaly_scores(
    peer: str, train: np.ndarray, is_labeled_anomaly: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """Fit `peer` and score `test`. DevNet gets its paper's min-max scaling, the others z-scores."""
    scaler = MinMaxScaler() if peer == "DevNet" else StandardScaler()
    train = scaler.fit_transform(train)
    test = scaler.transform(test)
    detector = create_detector(peer, seed)
    with contextlib.redirect_stdout(io.StringIO()):
        if peer in SUPERVISED_PEERS:
            detector.fit(train, is_labeled_anomaly.astype(int))
        else:
            detector.fit(train)
    if peer.startswith("LightGBM"):
        return detector.predict_proba(test, raw_score=True)
    return detector.decision_function(test)

"""CIFAR-10: automobiles against ships, a class that is absent from the training set."""

from benchmarks.paper.cifar import Experiment, Method, Rates, run_experiment

NEGATIVE_CLASSES = ("airplane", "bird", "cat", "deer", "dog", "frog", "horse", "truck")
EXPERIMENT = Experiment(
    name="cifar10",
    files=("cifar10/gray-1.npz", "cifar10/gray-2.npz"),
    positive_classes=("automobile",),
    negative_classes=NEGATIVE_CLASSES,
    positive_test_class="automobile",
    negative_test_class="ship",
    monitored_groups={
        "automobiles (positive)": ("automobile",),
        "seen negatives": NEGATIVE_CLASSES,
        "ships (unseen)": ("ship",),
    },
    paper_rates={
        Method.CNN_REDUCED: Rates(tpr=0.82, tnr=0.638),
        Method.CNN: Rates(tpr=0.74, tnr=0.755),
        Method.RCN: Rates(tpr=0.81, tnr=0.793),
    },
)

if __name__ == "__main__":
    run_experiment(EXPERIMENT, __doc__)

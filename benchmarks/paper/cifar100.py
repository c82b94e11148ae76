"""CIFAR-100: food containers against flowers, tested on one held-out class of each."""

from benchmarks.paper.cifar import Experiment, Method, Rates, run_experiment

EXPERIMENT = Experiment(
    name="cifar100",
    files=("cifar100/cifar100-12.npz",),
    positive_classes=("bottle", "bowl", "can", "cup"),
    negative_classes=("orchid", "poppy", "rose", "sunflower"),
    positive_test_class="plate",
    negative_test_class="tulip",
    monitored_groups={
        "cups (positive)": ("cup",),
        "plates (unseen)": ("plate",),
        "sunflowers (negative)": ("sunflower",),
        "tulips (unseen)": ("tulip",),
        "keyboards (unrelated)": ("keyboard",),
        "chairs (unrelated)": ("chair",),
    },
    paper_rates={
        Method.CNN: Rates(tpr=0.718, tnr=0.81),
        Method.RCN: Rates(tpr=0.861, tnr=0.853),
    },
    test_splits=("train", "test"),
)

if __name__ == "__main__":
    run_experiment(EXPERIMENT, __doc__)

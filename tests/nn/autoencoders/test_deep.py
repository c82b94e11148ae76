from recrush import Autoencoder
from tests.support.autoencoders import generate_curve_points


def test_deep_autoencoder_halves_the_linear_error_on_a_curve():
    train_points = generate_curve_points(150)
    test_points = generate_curve_points(100, seed=1)

    deep_error = (
        Autoencoder("deep", 1, settings={"hidden": 128}, steps=250)
        .fit(train_points)
        .energy(test_points)
        .mean()
    )
    linear_error = Autoencoder("linear", 1, steps=250).fit(train_points).energy(test_points).mean()

    assert deep_error < linear_error / 2

"""The contract that every estimator follows."""

import copy
import inspect
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.base import clone

import recrush
from docs.api_reference import iter_members
from recrush import Autoencoder, Paraphrase, Ranker, RecrushError, ReuseIndex, Router, Sieve
from recrush.base import get_fitted_state
from recrush.router import training as router_training
from tests.support.autoencoders import generate_paraphrase_pairs
from tests.support.corpus import generate_requests
from tests.support.dialogues import generate_bookings

ROWS = np.random.default_rng(0).normal(size=(60, 3))
PAIRS = generate_paraphrase_pairs(60)
DOCUMENTS = {"a": ". ".join(generate_requests("bank", 20))}

# For each class: its arguments, its fitting method, valid data, and a call on the fitted model.
CASES = {
    Sieve: ({}, "fit", [ROWS], lambda model: model.energy(ROWS)),
    Router: ({}, "fit", [ROWS, ROWS[:, 0] > 0], lambda model: model.energy(ROWS)),
    Ranker: ({"steps": 1}, "fit", [generate_bookings(5)], lambda model: model.energy("hi")),
    Autoencoder: ({"kind": "linear"}, "fit", [ROWS], lambda model: model.encode(ROWS)),
    Paraphrase: ({"steps": 1}, "fit", [PAIRS], lambda model: model.probability(PAIRS)),
    ReuseIndex: (
        {"cache": False},
        "add",
        [DOCUMENTS],
        lambda model: [match.score for match in recrush.find_reuse({"b": DOCUMENTS["a"]}, model)],
    ),
}
SAVED_CONTENTS = {
    Sieve: "copies of training rows",
    Router: "copies of training rows",
    Ranker: "text of its candidates",
    Autoencoder: "typical values of its columns",
    Paraphrase: "vocabulary",
    ReuseIndex: "full text of its sources",
}


@pytest.fixture(scope="module", autouse=True)
def shorten_router_training():
    with pytest.MonkeyPatch.context() as patch:
        hyperparameters = replace(router_training.HYPERPARAMETERS, min_step_count=40)
        patch.setattr(router_training, "HYPERPARAMETERS", hyperparameters)
        yield


@pytest.fixture(scope="module", params=CASES, ids=lambda estimator_class: estimator_class.__name__)
def model(request):
    arguments, method_name, data, _ = CASES[request.param]
    estimator = request.param(**arguments)
    assert getattr(estimator, method_name)(*data) is estimator
    return estimator


def compute_results(model):
    *_, call = CASES[type(model)]
    results = np.asarray(call(model))
    assert results.size > 0
    return results


@pytest.mark.parametrize("estimator_class", CASES)
def test_constructor_only_stores_arguments(estimator_class):
    arguments = {name: object() for name in inspect.signature(estimator_class).parameters}

    estimator = estimator_class(**arguments)

    assert vars(estimator) == estimator.get_params() == arguments


@pytest.mark.parametrize("estimator_class", CASES)
def test_set_params_changes_known_and_rejects_unknown_parameters(estimator_class):
    estimator = estimator_class().set_params(device="cpu")

    assert repr(estimator) == f"{estimator_class.__name__}(device='cpu')"
    with pytest.raises(RecrushError, match="no parameter 'size'"):
        estimator.set_params(size=1)


def test_clone_is_unfitted_and_has_same_parameters(model, tmp_path):
    cloned = clone(model)

    assert cloned.get_params() == model.get_params()
    with pytest.raises(RecrushError, match="is not fitted"):
        cloned.save(tmp_path)


def test_fitted_estimator_exposes_only_documented_members(model):
    documented = {name for name, _ in iter_members(type(model))} | model.get_params().keys()

    assert {name for name in dir(model) if not name.startswith("_")} == documented


def copy_by_pickle(estimator):
    return pickle.loads(pickle.dumps(estimator))


def test_loaded_model_returns_same_results(model, tmp_path):
    model.save(tmp_path)

    loaded = recrush.load(tmp_path)

    np.testing.assert_array_equal(compute_results(loaded), compute_results(model))
    assert str(loaded) == str(model)


@pytest.mark.parametrize("create_copy", [copy_by_pickle, copy.deepcopy, copy.copy])
def test_copy_has_same_parameters_and_results(model, create_copy):
    expected_results = compute_results(model)

    copied = create_copy(model)

    assert copied.get_params() == model.get_params()
    assert str(copied) == str(model)
    np.testing.assert_array_equal(compute_results(copied), expected_results)
    assert (get_fitted_state(copied) is get_fitted_state(model)) == (create_copy is copy.copy)


@pytest.mark.parametrize("create_copy", [copy_by_pickle, copy.deepcopy, clone])
@pytest.mark.parametrize("estimator_class", CASES)
def test_copy_of_unfitted_estimator_has_only_its_parameters(estimator_class, create_copy):
    estimator = estimator_class(**CASES[estimator_class][0])

    assert vars(create_copy(estimator)) == estimator.get_params()


def test_clone_fits_to_same_results(model):
    _, method_name, data, _ = CASES[type(model)]

    refitted = getattr(clone(model), method_name)(*data)

    np.testing.assert_allclose(compute_results(refitted), compute_results(model), rtol=1e-4)


def test_pickle_holds_what_save_holds(model, tmp_path):
    compute_results(model)  # This fills any caches.
    model.save(tmp_path)

    content = pickle.dumps(model)

    saved_size = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert len(content) < 1.1 * saved_size
    pickle.loads(content).save(tmp_path / "copy")
    assert (tmp_path / "copy/model.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_only_a_deep_copy_of_a_sieve_has_its_positives(fitted_sieve):
    positives = generate_requests("bank", 120)
    nearest = fitted_sieve.explain(positives[0]).nearest

    content = pickle.dumps(fitted_sieve)

    assert [text for text in positives if text.encode() in content] == []
    assert pickle.loads(content).explain(positives[0]).nearest is None
    assert copy.deepcopy(fitted_sieve).explain(positives[0]).nearest == nearest


def test_pickled_sieve_restores_the_users_module():
    module = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Linear(2, 3))
    sieve = Sieve(network=module, steps=2).fit(ROWS).set_params(network=None)

    np.testing.assert_array_equal(copy_by_pickle(sieve).energy(ROWS), sieve.energy(ROWS))


def test_save_says_which_training_data_the_model_holds(model, tmp_path, caplog):
    expected = SAVED_CONTENTS[type(model)]

    model.save(tmp_path)

    [notice] = caplog.messages
    assert expected in notice
    assert notice in (tmp_path / "README.md").read_text()


def test_failed_refit_keeps_earlier_model(model):
    _, method_name, data, _ = CASES[type(model)]
    expected_results = compute_results(model)
    expected_summary = str(model)

    with pytest.raises(RecrushError):
        getattr(model, method_name)(*[42 for _ in data])

    np.testing.assert_array_equal(compute_results(model), expected_results)
    assert str(model) == expected_summary

import numpy as np

from recrush.features.text.corpus_features import TextEncoders, fit_corpus_features
from recrush.sieve.text import ridge
from recrush.sieve.text.ridge import KERNEL_WEIGHTS, DenseViews, fit_linear_models
from tests.support.corpus import generate_corpus


def test_fit_linear_models_matches_the_direct_solution(monkeypatch):
    monkeypatch.setattr(ridge, "TOLERANCE", 1e-4)
    texts, labels = generate_corpus(60, 260)
    targets = np.where(labels, 1, -1).astype(np.float32)
    indices = np.arange(len(texts))
    encoded = [text.encode() for text in texts]
    corpus = fit_corpus_features(encoded, np.ones(len(texts), bool), indices, TextEncoders())
    views = DenseViews.from_embeddings(corpus.embeddings, indices)
    weights = np.column_stack([indices % 4 > 0, np.ones(len(texts))]).astype(np.float32)
    identity = np.eye(len(texts), dtype=np.float32)
    grams = corpus.matrices.multiply(corpus.matrices.multiply_transposed(identity))
    dense = views.features @ views.compute_transform(KERNEL_WEIGHTS, weights[:, -1])
    kernel = np.tensordot(KERNEL_WEIGHTS[:3], grams, 1) + dense @ dense.T
    train = np.flatnonzero(weights[:, 0])
    centering = np.eye(len(train)) - 1 / len(train)
    system = centering @ kernel[np.ix_(train, train)] @ centering + ridge.PENALTY * np.eye(
        len(train)
    )
    expected = kernel[:, train] @ np.linalg.solve(system, centering @ targets[train])

    _, models = fit_linear_models(corpus.matrices, views, targets[:, None], weights, KERNEL_WEIGHTS)

    scores = models.compute_view_scores(corpus.matrices, views).sum(2)
    np.testing.assert_allclose(scores[:, 0], expected, atol=0.01)
    np.testing.assert_allclose(np.diag(grams.words), 1, rtol=1e-4)

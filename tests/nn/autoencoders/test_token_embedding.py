import torch

from recrush.nn.autoencoders.token_embedding import TiedEmbedding


def test_sampled_softmax_matches_the_full_softmax_on_average():
    embedding = TiedEmbedding(vocabulary_size=3000, embedding_size=8)
    embedding.initialize_from_counts(1e5 / torch.arange(1, 3001))
    states = torch.randn(40, 8, requires_grad=True)
    targets = torch.randint(3000, (40,))
    token_weights = torch.rand(40)

    def compute_loss_and_gradients():
        loss = embedding.compute_nll(states, targets) @ token_weights
        state_gradients, bias_gradients = torch.autograd.grad(loss, [states, embedding.bias])
        return torch.cat([loss[None], state_gradients.flatten(), bias_gradients])

    sampled_mean = torch.stack([compute_loss_and_gradients() for _ in range(50)]).mean(0)
    embedding.eval()
    full = compute_loss_and_gradients()

    assert embedding.sampling_probabilities.sum() < 1000
    torch.testing.assert_close(sampled_mean, full, atol=0.02, rtol=0.005)

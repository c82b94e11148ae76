import torch

from recrush.nn.autoencoders.tsdae import TransformerBlock


def test_latent_projection_equals_cross_attention_to_one_key():
    attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    _, _, value_weight = attention.in_proj_weight.chunk(3)
    block = TransformerBlock(8)
    block.latent_projection.weight.data = attention.out_proj.weight @ value_weight
    torch.nn.init.zeros_(block.latent_projection.bias)
    states = torch.randn(3, 5, 8)
    latents = torch.randn(3, 1, 8)

    expected, _ = attention(states, latents, latents)

    torch.testing.assert_close(block.latent_projection(latents).expand_as(expected), expected)

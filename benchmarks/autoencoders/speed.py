"""Training speed of a sentence VAE on the Penn Treebank, against a loop with a full softmax."""

import time

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.nn.autoencoders.gaussian import GaussianPosterior, compute_free_bits_kl

EMBEDDING_SIZE = 300
HIDDEN_SIZE = 256
LATENT_SIZE = 16
BATCH_SIZE = 64
FREE_NATS = 6
PEAK_LEARNING_RATE = 6e-3
MAX_GRADIENT_NORM = 5
MAX_EPOCH_COUNT = 99
BOUNDARY_ID = 0  # precedes and follows each sentence, and pads the batch
BASELINE_SECONDS = 240
RECRUSH_SECONDS = (30, 60)


class BaselineVae(nn.Module):
    """An LSTM sentence VAE with a full softmax."""

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, EMBEDDING_SIZE)
        self.output_projection = nn.Linear(HIDDEN_SIZE, vocabulary_size)
        self.encoder = nn.LSTM(EMBEDDING_SIZE, HIDDEN_SIZE, batch_first=True)
        self.decoder = nn.LSTM(EMBEDDING_SIZE, HIDDEN_SIZE, batch_first=True)
        self.posterior = GaussianPosterior(HIDDEN_SIZE, LATENT_SIZE)
        self.latent_projection = nn.Linear(LATENT_SIZE, HIDDEN_SIZE)

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Return the summed negative log-likelihood of `batch`, and its KL terms."""
        embeddings = self.embedding(batch[:, :-1])  # (batch, sequence, embedding)
        lengths = (batch != BOUNDARY_ID).sum(1)
        encoder_states, _ = self.encoder(embeddings)
        latents, kl = self.posterior(encoder_states[torch.arange(len(batch)), lengths])
        initial_state = self.latent_projection(latents)[None]
        decoder_states, _ = self.decoder(embeddings, (initial_state, initial_state))
        mask = torch.arange(decoder_states.shape[1]) <= lengths[:, None]
        logits = self.output_projection(decoder_states[mask])
        return nn.functional.cross_entropy(logits, batch[:, 1:][mask], reduction="sum"), kl


def build_bucketed_batches(texts: list[str], word_to_id: dict[str, int]) -> list[Tensor]:
    """Return padded batches of sentences of similar length."""
    sequences = [
        torch.tensor([BOUNDARY_ID, *(word_to_id[word] for word in text.split()), BOUNDARY_ID])
        for text in texts
    ]
    sequences.sort(key=len)
    return [
        nn.utils.rnn.pad_sequence(sequences[start : start + BATCH_SIZE], batch_first=True)
        for start in range(0, len(sequences), BATCH_SIZE)
    ]


def train_baseline(ptb: dict[str, list[str]]) -> dict[str, float]:
    """Train in float32 with Adam, clipping, and recrush's KL loss and learning rate schedule."""
    torch.manual_seed(0)
    words = sorted({word for text in ptb["train"] for word in text.split()})
    word_to_id = {word: word_id for word_id, word in enumerate(words, 1)}
    batches = build_bucketed_batches(ptb["train"], word_to_id)
    model = BaselineVae(len(words) + 1)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    token_count = 0
    start_time = time.process_time()
    batch_order = np.concatenate(
        [np.random.default_rng(epoch).permutation(len(batches)) for epoch in range(MAX_EPOCH_COUNT)]
    )
    for batch_index in batch_order:
        progress = (time.process_time() - start_time) / BASELINE_SECONDS
        if progress >= 1:
            break
        learning_rate_factor = min(progress / 0.1, (1 - progress) / 0.9)
        optimizer.param_groups[0]["lr"] = PEAK_LEARNING_RATE * learning_rate_factor
        batch = batches[batch_index]
        nll, kl = model(batch)
        loss = nll / len(batch) + compute_free_bits_kl(kl, FREE_NATS, progress)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        token_count += int((batch != BOUNDARY_ID).sum()) + len(batch)

    with torch.no_grad():
        outputs = map(model, build_bucketed_batches(ptb["valid"], word_to_id))
        bound = sum(float(nll + kl.sum()) for nll, kl in outputs) / len(ptb["valid"])
    return {"CPU s": BASELINE_SECONDS, "tokens": token_count, "bound": bound}


def train_recrush(ptb: dict[str, list[str]], budget_seconds: int) -> dict[str, float]:
    """Train recrush's VAE at the same sizes. Its time includes reading the texts."""
    settings = common.PTB_SETTINGS | {
        "embedding": EMBEDDING_SIZE,
        "hidden": HIDDEN_SIZE,
        "reader": HIDDEN_SIZE,
        "dropout": 0,
    }
    model = Autoencoder("vae", settings=settings, minutes=budget_seconds / 60)
    start_time = time.process_time()
    model.fit(ptb["train"], validation=0)
    cpu_seconds = time.process_time() - start_time
    sentence_count = get_fitted_state(model).summary.step_count * BATCH_SIZE
    return {
        "CPU s": cpu_seconds,
        "tokens": sentence_count * common.compute_mean_token_count(ptb["train"]),
        "bound": model.measure(ptb["valid"])["bound"],
    }


def main() -> None:
    args = common.parse_arguments(__doc__)
    ptb = common.load_texts(args.data, "ptb/ptb")
    rows = {"baseline": train_baseline(ptb)}
    for budget_seconds in RECRUSH_SECONDS:
        rows[f"recrush, {budget_seconds} s"] = train_recrush(ptb, budget_seconds)
    table = pd.DataFrame(rows).T
    table["tokens/s"] = table.tokens / table["CPU s"]
    harness.print_table("Training", table, 1)


if __name__ == "__main__":
    main()

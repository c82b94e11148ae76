"""A ranker's energies without the trie: its network evaluates every pair of history and reply."""

from itertools import batched

import numpy as np
import torch

from recrush.base import get_fitted_state
from recrush.data.messages import Role, parse_conversation
from recrush.nn.collators.dialogues import EncodedDialogue, split_message, truncate_history
from recrush.nn.subwords.words import WordSequences
from recrush.ranker.candidate_trie import MAX_NLL
from recrush.ranker.reply_scorer import compress_nll
from recrush.ranker.retrieval import find_last_question
from recrush.ranker.training_set import collate_dialogues

BATCH_SIZE = 128


@torch.inference_mode()
def compute_exhaustive_energies(ranker, history, replies: list[str]) -> np.ndarray:
    scorer = get_fitted_state(ranker).scorer
    texts, roles = truncate_history(parse_conversation(history))
    message_count = len(texts)
    words = WordSequences.from_texts([*texts, *map(split_message, replies)])
    vocabulary = scorer.build_vocabulary(words)
    history_ids, *reply_ids = np.split(words.word_ids, words.offsets[message_count:-1])
    dialogues = [
        EncodedDialogue(
            np.append(history_ids, word_ids),
            np.append(words.offsets[: message_count + 1], len(history_ids) + len(word_ids)),
            np.array([*roles, Role.ASSISTANT]),
            np.array([message_count]),
        )
        for word_ids in reply_ids
    ]
    nll, predicted = [], []
    for group in batched(dialogues, BATCH_SIZE, strict=False):
        batch = collate_dialogues(group, vocabulary)
        result = scorer.network.reconstruct_replies(batch)
        word_embeddings = words.embeddings[batch.histories.word_ids]
        nll.append(result.nll)
        predicted.append(scorer.network.predict_reply_embedding(result.encoded, word_embeddings))

    embeddings = words.compute_mean_embeddings()
    question = embeddings[find_last_question(roles)]
    predictions = (question, scorer.memory.retrieve_reply(question), torch.cat(predicted)[:, 0])
    terms = [
        (prediction.norm(dim=-1) - (prediction * embeddings[message_count:]).sum(1)).numpy()
        for prediction in predictions
    ]
    terms.append(compress_nll(torch.cat(nll).numpy().clip(max=MAX_NLL)))
    return scorer.term_weights @ np.stack(terms)

from dataclasses import replace

import numpy as np
import pytest
import torch

import recrush
from recrush import Sieve
from recrush.encoders.prompts import select_prompt
from recrush.encoders.sentence import PretrainedSentenceEncoder
from recrush.encoders.source import EncoderSource
from tests.support.corpus import generate_requests
from tests.support.encoders import FIXTURE_DIRECTORY, copy_encoder, load_saved_encoder, save_encoder
from tests.support.serving import VARIED_TEXTS


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
@pytest.mark.parametrize(
    "options", [{"encoder": "sentence-transformers/all-MiniLM-L6-v2"}, {"network": "gru"}]
)
def test_energies_on_gpu_match_cpu(working_directory, options):
    sieve = Sieve(**options, device="cuda")
    sieve.fit(generate_requests("bank", 60), generate_requests("food", 60)).save("model")

    gpu_energies = recrush.load("model", device="cuda").energy(VARIED_TEXTS)
    cpu_energies = recrush.load("model", device="cpu").energy(VARIED_TEXTS)

    np.testing.assert_allclose(gpu_energies, cpu_energies, rtol=0.02)


@pytest.mark.parametrize(
    ("name", "prompts", "expected"),
    [
        ("intfloat/e5-small-v2", {"query": "", "document": ""}, "query: "),
        ("intfloat/multilingual-e5-large", {}, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, ""),
        ("team/table5-small", {}, ""),
        ("team/model", {"query": "query: "}, "query: "),
        ("team/model", {"query": "search_query: ", "document": "search: "}, "search_query: "),
        ("team/model", {"query": "Represent this question for retrieval: ", "document": ""}, ""),
        ("team/model", {"query": "a: ", "document": "b: ", "Classification": "c: "}, "c: "),
    ],
)
def test_select_prompt_prefers_one_for_symmetric_tasks(tmp_path, name, prompts, expected):
    assert select_prompt(prompts, name, tmp_path) == expected


def test_prompt_from_the_model_card_precedes_every_chunk_and_is_saved(working_directory):
    card_path = copy_encoder("sentence", "encoder") / "README.md"
    card_path.write_text('# Each input text should start with "query: " or "passage: ".')
    encoder = PretrainedSentenceEncoder("encoder")
    expected = encoder.model.encode(["query: block my card"], normalize_embeddings=True)
    save_encoder(encoder)
    card_path.unlink()

    np.testing.assert_allclose(load_saved_encoder().embed([b"block my card"]), expected, atol=1e-6)
    vectors, [token_vectors] = encoder.embed_tokens([b"block my card"])
    np.testing.assert_allclose(vectors, expected, atol=1e-6)
    tokenize = encoder.model.tokenizer.tokenize
    assert len(token_vectors) == len(tokenize("block my card"))
    lengths = [len(tokenize(f"query: {chunk}")) for chunk in encoder._split_text(b"a " * 2000)]
    assert max(lengths) + 2 <= encoder.model.max_seq_length


def test_format_1_encoder_gets_no_prompt(working_directory):
    copy_encoder("sentence", "e5-small")
    source = replace(EncoderSource.from_name("e5-small"), is_format_1=True)
    save_encoder(PretrainedSentenceEncoder(source))

    encoder = load_saved_encoder()

    expected = encoder.model.encode(["block my card"], normalize_embeddings=True)
    np.testing.assert_allclose(encoder.embed([b"block my card"]), expected, atol=1e-6)
    assert encoder.checksum != PretrainedSentenceEncoder("e5-small").checksum


def test_static_encoder_averages_all_tokens_of_a_long_text(working_directory):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(FIXTURE_DIRECTORY / "sentence/tokenizer.json"))
    tokenizer.no_truncation()
    torch.manual_seed(0)
    model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)])
    texts = ["my card " * 400 + "the soup " * 900, "my card", ""]
    expected = model.encode(texts, normalize_embeddings=True)
    tokenizer.enable_truncation(512)
    model.save("static", create_model_card=False)

    encoder = PretrainedSentenceEncoder("static")

    encoded_texts = [text.encode() for text in texts]
    np.testing.assert_allclose(encoder.embed(encoded_texts), expected, atol=1e-6)
    np.testing.assert_allclose(encoder.embed_tokens(encoded_texts)[0], expected, atol=1e-6)


def test_vision_model_is_rejected():
    with pytest.raises(recrush.RecrushError, match="does not encode texts"):
        PretrainedSentenceEncoder(str(FIXTURE_DIRECTORY / "image"))

"""Synthetic requests on four topics. They share their templates, and differ only in topic."""

import random

SUBJECTS = {
    "bank": "account balance loan mortgage deposit savings interest payment cheque overdraft "
    "transfer cash statement invoice debit credit fee pension",
    "food": "soup pasta recipe oven garlic salad bread cheese dessert sauce pepper butter "
    "chicken noodles pancake onion dough roast",
    "travel": "flight hotel airport passport luggage train ticket cruise visa beach journey "
    "ferry hostel airline tour suitcase boarding resort",
    "sport": "football tennis referee goal stadium league coach tournament racket marathon "
    "hockey striker penalty trophy cricket boxing rugby athlete",
}
OPENINGS = ["tell me about", "i need help with", "what about", "can you check", "please explain"]
LINKS = ["and the", "or my", "with a", "after the", "before our"]
ENDINGS = ["", " today", " please", " right now", " for me", " this week"]


def generate_requests(topic, count, seed=0):
    """Return `count` distinct requests about one of `SUBJECTS`."""
    rng = random.Random(f"{topic}{seed}")
    texts = {}
    while len(texts) < count:
        first, second, third = rng.sample(SUBJECTS[topic].split(), 3)
        opening, link, ending = rng.choice(OPENINGS), rng.choice(LINKS), rng.choice(ENDINGS)
        texts[f"{opening} the {first} {second} {link} {third}{ending}"] = None
    return list(texts)


def generate_corpus(positive_count, negative_count, seed=1):
    """Return shuffled requests about banks, food and travel, and which are about banks."""
    positives = generate_requests("bank", positive_count, seed)
    texts = [
        *positives,
        *generate_requests("food", negative_count // 2, seed),
        *generate_requests("travel", negative_count // 2, seed),
    ]
    random.Random(seed).shuffle(texts)
    return texts, [text in positives for text in texts]

"""Synthetic tables, embeddings and images."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from tests.support.corpus import generate_corpus


def generate_orders(count, seed=0):
    """Return a table with every scalar column type, and its mask of large northern orders."""
    rng = np.random.default_rng(seed)
    is_positive = rng.random(count) < 0.2
    table = pd.DataFrame(
        {
            "order_id": np.arange(count) + 1000 + count * seed,
            "day": pd.Timestamp(2024, 1, 1) + pd.to_timedelta(rng.integers(300, size=count), "D"),
            "amount": np.exp(rng.normal(5 + 2.5 * is_positive, 0.5)).round(2),
            "weight": np.where(rng.random(count) < 0.1, np.nan, rng.normal(20, 4, count).round(1)),
            "region": np.where(is_positive, "Nörd", rng.choice(["Nörd", "South", "West"], count)),
            "gift": rng.random(count) < 0.3,
            "currency": "EUR",
        }
    )
    return table, is_positive


def generate_tickets(seed=0):
    """Return a date-sorted export whose oldest tickets are archived, and its positive mask."""
    texts, is_positive = generate_corpus(240, 760, seed)
    rng = np.random.default_rng(seed)
    count = len(texts)
    minutes = np.sort(rng.integers(10**5, size=count))
    created = pd.Timestamp(2024, 1, 1) + pd.to_timedelta(minutes, "min")
    table = pd.DataFrame(
        {
            "Ticket": np.arange(count) * 3 + 70_000,
            "Created": created,
            "Closed": created + pd.to_timedelta(rng.integers(3000, size=count), "min"),
            "Status": np.where(
                np.arange(count) < 300, "archived", rng.choice(["open", "done"], count)
            ),
            "Priority": rng.choice(["low", "high"], count),
            "Body": texts,
        }
    )
    return table, np.array(is_positive)


def generate_embeddings(cluster_id, count, seed=0, dimension=128):
    """Return float32 vectors from a unit Gaussian whose center depends on `cluster_id`."""
    center = np.random.default_rng(cluster_id).normal(size=dimension)
    noise = np.random.default_rng([cluster_id, seed, 1]).normal(size=(count, dimension))
    return (center + noise).astype(np.float32)


def generate_images(shape, count, seed=0):
    """Return gray images of varying size with a red "disc", a blue "box" or green stripes."""
    rng = np.random.default_rng([seed, len(shape)])
    images = []
    for _ in range(count):
        width, height = rng.integers(40, 90, 2).tolist()
        image = Image.new("RGB", (width, height), (int(rng.integers(150, 230)),) * 3)
        draw = ImageDraw.Draw(image)
        x, y = rng.integers(3, 14, 2)
        tint = int(rng.integers(60))
        if shape == "disc":
            draw.ellipse([x, y, width - y, height - x], (220, tint, tint))
        elif shape == "box":
            draw.rectangle([x, y, width - y, height - x], (tint, tint, 220))
        else:
            for left in range(x, width, 10):
                draw.line([left, 0, left + y, height], (tint, 160, tint), 4)
        images.append(image)
    return images


def compute_f1(keep_mask, is_positive):
    """Return the F1 score of `keep_mask`."""
    return 2 * (keep_mask & is_positive).sum() / (keep_mask.sum() + is_positive.sum())

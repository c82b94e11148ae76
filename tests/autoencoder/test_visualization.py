"""The two-dimensional embedding, and its page in a browser."""

from pathlib import Path

import numpy as np
import pandas as pd

from recrush import Autoencoder
from recrush.autoencoder import visualization
from tests.support.autoencoders import TEXTS
from tests.support.tables import generate_embeddings, generate_images

MARKUP = '</script><img src=x onerror="window.wasInjected=1"> loan'
VECTORS = np.concatenate([generate_embeddings(cluster, 50, dimension=30) for cluster in range(3)])


def hover_over_point(page, index):
    x, y = page.evaluate(f"getCanvasPosition({index})")
    page.locator("#map").hover(position={"x": x, "y": y})


def test_map_keeps_clusters_together(monkeypatch):
    monkeypatch.setattr(visualization, "MAX_POINTS", 100)  # The other 50 reuse a neighbor's point.
    clusters = np.arange(150) // 50

    points = Autoencoder("linear", 10).fit(VECTORS).map(VECTORS)

    neighbors = np.linalg.norm(points[:, None] - points, axis=2).argsort(1)[:, :10]
    assert (clusters[neighbors] == clusters[:, None]).mean() > 0.97


def test_map_returns_two_dimensional_latents_unchanged():
    autoencoder = Autoencoder("linear", 2).fit(VECTORS)

    assert (autoencoder.map(VECTORS) == autoencoder.encode(VECTORS)).all()


def test_page_filters_zooms_and_escapes_markup(run_cli, browser):
    table = pd.DataFrame({"text": [*TEXTS, MARKUP], "topic": ["a"] * 60 + ["b"] * 60 + ["<b>c"]})
    table.to_csv("posts.csv", index=False)
    run_cli("ae", "fit", "posts.csv", "--kind", "linear", "-o", "model")
    run_cli("ae", "map", "model", "posts.csv", "--label", "topic", "-o", "map.html")
    url = Path("map.html").resolve().as_uri()
    page = browser.new_page()
    requested_urls = []
    errors = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    page.goto(url)
    assert page.inner_text("h1") == "121 items"
    legend_buttons = page.locator("#legend button")
    assert legend_buttons.all_inner_texts() == ["a", "b", "<b>c"]

    legend_buttons.first.click()
    assert page.inner_text("#count") == "60 shown"
    legend_buttons.first.click()

    page.fill("#search", "ONERROR")
    hover_over_point(page, 120)
    assert page.inner_text("#tooltip span") == MARKUP
    assert not page.evaluate("window.wasInjected")

    initial_scale = page.evaluate("view.scale")
    page.mouse.wheel(0, -100)
    page.wait_for_timeout(100)
    assert page.evaluate("view.scale") > initial_scale
    assert requested_urls == [url]
    assert not errors


def test_page_shows_thumbnail_on_hover(working_directory, browser):
    images = generate_images("disc", 12)
    Autoencoder("linear", 3).fit(images).map(images, "images.html")
    page = browser.new_page()

    page.goto(Path("images.html").resolve().as_uri())
    hover_over_point(page, 3)

    assert page.locator("#tooltip img").is_visible()

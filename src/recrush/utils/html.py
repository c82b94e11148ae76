"""Self-contained HTML pages, whose content security policy allows only their own script."""

import base64
import hashlib
import io
from functools import cache
from importlib.resources import files

import jinja2
import numpy as np
from PIL import Image


def render_page(package: str, name: str, asset_name: str | None = None, /, **values: object) -> str:
    """Render the Jinja template `NAME.html` in `package`, with HTML escaping.

    Args:
        package: The package that contains the template and its assets.
        name: The template's name. It continues the shared `head.html`, from the title onward.
        asset_name: The name of the `.css` and `.js` files, if it is not `name`. The template
            receives their content as `style` and `script`.
        **values: The template's other variables.
    """
    directory = files(package)
    head = (files("recrush.utils") / "head.html").read_text("utf-8")
    body = (directory / f"{name}.html").read_text("utf-8")
    style = (directory / f"{asset_name or name}.css").read_text("utf-8")
    script = (directory / f"{asset_name or name}.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _compile_template(head + body)
    return template.render(style=style, script=script, script_hash=script_hash, **values)


@cache
def _compile_template(source: str) -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(source)


def encode_jpeg_base64(pixels: np.ndarray) -> str:
    """Return an RGB image as a base64 JPEG, for a data URL."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()

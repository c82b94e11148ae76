"""Image files for tests."""

import io
from pathlib import Path


def encode_image(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def write_images(directory, images):
    """Write numbered files to a new directory, alternating PNG and JPEG."""
    Path(directory).mkdir(parents=True)
    for index, image in enumerate(images):
        extension = "JPG" if index % 2 else "png"
        image.save(f"{directory}/{index}.{extension}")

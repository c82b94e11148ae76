"""The user's S3 endpoint and region, in the order of precedence of the AWS tools.

pyarrow finds credentials by itself, but sends requests to AWS unless it is given the endpoint.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from recrush.errors import RecrushError

DEFAULT_MAX_ATTEMPTS = 9  # The delays between these attempts add up to about 6 seconds.


@dataclass(frozen=True)
class S3Config:
    """Where requests are sent. It contains no credentials.

    Attributes:
        endpoint_url: The server, or None for AWS.
        region: The configured region, if any.
        max_attempts: How often a request is sent before a transient error is raised.
    """

    endpoint_url: str | None
    region: str | None
    max_attempts: int


def read_s3_config() -> S3Config:
    """Return the settings of the `AWS_*` variables and of the selected profile.

    Raises:
        RecrushError: If a file is malformed, or lacks the selected profile or its services.
    """
    profile, service = _read_profile()

    def get_setting(name: str) -> str | None:
        return os.environ.get(f"AWS_{name.upper()}") or profile.get(name)

    endpoint_url = (
        os.environ.get("AWS_ENDPOINT_URL_S3")
        or os.environ.get("AWS_ENDPOINT_URL")
        or service.get("endpoint_url")
        or profile.get("endpoint_url")
    )
    if (get_setting("ignore_configured_endpoint_urls") or "").lower() == "true":
        endpoint_url = None
    region = (
        os.environ.get("AWS_REGION")
        or os.environ.get("AWS_DEFAULT_REGION")
        or profile.get("region")
    )
    max_attempts = get_setting("max_attempts") or str(DEFAULT_MAX_ATTEMPTS)
    if not max_attempts.isdecimal():
        raise RecrushError(f"AWS_MAX_ATTEMPTS must be an integer, got {max_attempts!r}.")
    return S3Config(endpoint_url or None, region, max(int(max_attempts), 1))


def _read_profile() -> tuple[Mapping[str, str], Mapping[str, str]]:
    """Return the settings of the selected profile, and those of its S3 service."""
    config_path = os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config"
    credentials_path = os.environ.get("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials"
    name = os.environ.get("AWS_PROFILE") or os.environ.get("AWS_DEFAULT_PROFILE") or "default"
    config = _read_sections(config_path)
    credentials = _read_sections(credentials_path)

    profile = {
        **(config.get(name, {}) if name == "default" else {}),
        **config.get(f"profile {name}", {}),
        **credentials.get(name, {}),
    }
    # Ignoring a missing section would send the requests to AWS.
    if name != "default" and f"profile {name}" not in config and name not in credentials:
        raise RecrushError(f"AWS_PROFILE is {name!r}, but {config_path} has no such profile.")
    if "services" not in profile:
        return profile, {}
    section_name = f"services {profile['services']}"
    if section_name not in config:
        raise RecrushError(f"{config_path} has no section [{section_name}].")
    nested_lines = config[section_name].get("s3", "").splitlines()
    pairs = (line.partition("=") for line in nested_lines)
    return profile, {key.strip(): value.strip() for key, _, value in pairs}


def _read_sections(path: str) -> dict[str, dict[str, str]]:
    """Return the sections of an INI file by name. A missing file has none."""
    import configparser

    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    # `Path.expanduser` raises for a user without a home directory, as in some containers.
    expanded_path = Path(os.path.expanduser(path))  # noqa: PTH111
    try:
        parser.read_string(expanded_path.read_text("utf-8-sig", "replace"))
    except FileNotFoundError, NotADirectoryError:
        return {}
    except configparser.Error:  # Its message quotes lines, which may contain secrets.
        raise RecrushError(f"{path} is not a valid AWS configuration file.") from None
    return {
        " ".join(name.replace('"', "").split()): dict(parser[name]) for name in parser.sections()
    }

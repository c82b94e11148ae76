"""The entry point of `python -m recrush`."""

from recrush.cli import main

if __name__ == "__main__":
    main()

"""Run the command line as `python -m betterworld`."""

from betterworld.cli import main

if __name__ == "__main__":
    main()

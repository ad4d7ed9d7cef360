"""`python -m tensorbrook`."""

from tensorbrook.cli import main

if __name__ == "__main__":
    main()

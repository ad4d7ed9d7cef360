"""Op definitions, a file a family. Importing a family registers its ops, so every one is imported here."""

from tensorbrook.ops import elementwise as elementwise
from tensorbrook.ops import resources as resources
from tensorbrook.ops import sources as sources

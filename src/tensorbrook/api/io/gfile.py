"""`tf.io.gfile`."""

from tensorbrook.lib.gfile import GFile as GFile
from tensorbrook.lib.gfile import copy as copy
from tensorbrook.lib.gfile import exists as exists
from tensorbrook.lib.gfile import get_registered_schemes as get_registered_schemes
from tensorbrook.lib.gfile import glob as glob
from tensorbrook.lib.gfile import isdir as isdir
from tensorbrook.lib.gfile import join as join
from tensorbrook.lib.gfile import listdir as listdir
from tensorbrook.lib.gfile import makedirs as makedirs
from tensorbrook.lib.gfile import mkdir as mkdir
from tensorbrook.lib.gfile import remove as remove
from tensorbrook.lib.gfile import rename as rename
from tensorbrook.lib.gfile import rmtree as rmtree
from tensorbrook.lib.gfile import stat as stat
from tensorbrook.lib.gfile import walk as walk

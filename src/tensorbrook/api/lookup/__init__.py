"""`tf.lookup`."""

from tensorbrook.api.lookup import experimental as experimental
from tensorbrook.lib.lookup.initializers import KeyValueTensorInitializer as KeyValueTensorInitializer
from tensorbrook.lib.lookup.initializers import TextFileIndex as TextFileIndex
from tensorbrook.lib.lookup.initializers import TextFileInitializer as TextFileInitializer
from tensorbrook.lib.lookup.static import StaticHashTable as StaticHashTable
from tensorbrook.lib.lookup.static import StaticVocabularyTable as StaticVocabularyTable

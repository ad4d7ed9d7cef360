"""`tf.io`: the formats of records, and their parsers."""

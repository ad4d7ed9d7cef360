"""Ops on images. Most of `tf.image` needs none: it is composed in `lib.image`."""

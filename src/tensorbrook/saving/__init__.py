"""Graphs as TensorFlow stores them: op definitions, attribute values, and GraphDef in and out."""

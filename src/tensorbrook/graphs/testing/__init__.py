"""`tf.test`. It stands above graphs, since a test case offers sessions."""

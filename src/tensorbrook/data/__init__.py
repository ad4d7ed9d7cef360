"""Input pipelines. A `Dataset` holds a `Plan`, whose cursors hand each other elements in `Chunk`s."""

"""Reading and writing of records: files, shards and streams. Independent of models."""

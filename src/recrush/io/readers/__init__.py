"""One reader per input format. `dispatch.read_blocks` selects the reader for a source."""

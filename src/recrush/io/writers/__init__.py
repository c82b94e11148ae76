"""Output formats.

Writing has two steps. `encoding.encode_batch` converts records to an Arrow table and can run in any
process. `files.write_tables` then writes those tables to a file.
"""

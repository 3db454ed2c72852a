"""One module a format.

Each has `matches(data)`, which looks at content alone, and `read(data, path)`, which yields the
runs. `path` is the file that the data came from, or None, and then no file may be touched.
"""

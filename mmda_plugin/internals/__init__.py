"""Every use of another library's private names, each with its reason. ``tests/test_internals.py`` holds them."""

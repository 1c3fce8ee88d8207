"""One module for each command's options, and the groups of options that commands share.

A command's module has `add_to(commands)`. It sets `command`, which `main` calls, and `handler`,
which names the function that does the work. A parser imports nothing heavy.
"""

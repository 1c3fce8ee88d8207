"""The server's side of the page.

The server keeps nothing, so the page carries the work. It opens a file once, has its units judged
a piece at a time, has each edit checked, and at last sends the file back with every row as it
stands on screen. These routes are the page's own, and may change with it.
"""

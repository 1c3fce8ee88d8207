"""Files of strings, which are translated and marked for review in place.

`registry` opens a file as a `Document` of `Unit`s, with one module of `formats` for each format.
`work` decides which units are translated or marked, by the same rules for all of them.
"""

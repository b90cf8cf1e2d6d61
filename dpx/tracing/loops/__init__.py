"""Staging: reading a Python loop once, and writing it as a nest of `dpx.compiler.loops`.

Staging runs none of the user's code and changes nothing. So wherever it meets something that it
cannot write exactly, it gives up, and Python runs the loop as if nothing had been tried.
"""

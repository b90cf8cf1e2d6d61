"""Loops: a small language of nests over arrays, and how it becomes kernels and steps of a plan.

`linear` and `statements` define the language. `inlining` and `regrouping` improve a nest, asking
`dependence` what is allowed; `schedule` shares it out between the host and `kernel`s.
"""

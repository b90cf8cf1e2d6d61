"""Reductions: the step that gathers what can share a sweep over rows, and its kernel."""

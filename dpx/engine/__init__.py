"""What every front end runs on: arrays, tracing them to a graph, and caching and replaying plans.

Nothing here is public.
"""

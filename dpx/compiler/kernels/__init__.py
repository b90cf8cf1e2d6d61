"""Kernel generators: each turns a static description and a target into kernel IR."""

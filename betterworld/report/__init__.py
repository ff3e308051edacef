"""The account of a result: `results/` builds it from `topics/`, and `renderers/` lay it out."""

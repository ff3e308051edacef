"""Reports on results: `results/` builds each from `topics/`, and `renderers/` lay it out."""

"""The check stage: whom to probe, and what to advise if the correction is refused."""

"""Risk scores that are multicalibrated to a corrected world that you declare."""

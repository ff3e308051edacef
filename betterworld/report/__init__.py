"""What people read of a result: the page report.html, and the text of `check`."""

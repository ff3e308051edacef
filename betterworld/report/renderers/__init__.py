"""The terminal, Markdown and the page. They choose from an account and compute nothing."""

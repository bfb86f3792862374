"""A result's page, and its forms: terminal, HTML and Markdown."""

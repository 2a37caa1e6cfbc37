"""The review page's markup, style and scripts."""

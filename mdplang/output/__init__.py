"""Answers for people to read: `text` for the terminal, JSON and notebooks, `pictures`, and the HTML `page`."""

"""The inspection report: `content` words each shot, and `pdf` typesets the document."""

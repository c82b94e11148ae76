"""Text extraction from whole documents: plain text, Markdown, HTML, docx and PDF."""

"""The demo: a Gradio server, and a page of its own in `page/`.

The page holds all that a visitor has chosen or drawn, and sends it with each request. The server holds only files.
"""

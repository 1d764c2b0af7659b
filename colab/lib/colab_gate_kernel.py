"""Where a notebook's kernel begins."""

if __name__ == "__main__":
    from colab_gate._notebook.kernel import serve

    serve()

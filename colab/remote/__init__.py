"""What runs in a Jupyter kernel for the `jupyter` and `colab` backends. The runner needs none."""

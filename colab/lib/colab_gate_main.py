"""Where a process that runs the user's script begins: the first one, and those that it spawns."""

if __name__ == "__main__":
    __import__("colab_gate._launch")._launch.run_as_main()
elif __name__ == "__mp_main__":
    # These globals become the script's, so an import statement would leave a name in them.
    __import__("colab_gate._launch")._launch.run_in_spawned_child(globals())

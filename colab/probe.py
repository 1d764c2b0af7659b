"""Prints, as JSON, where this Python is installed. An unsuitable Python must get through it too."""

import compileall
import json
import os
import site
import sys

if __name__ == "__main__":
    if sys.version_info >= (3, 9):  # noqa: UP036
        # The sandbox shows lib/ read-only, so no run could cache its bytecode.
        compileall.compile_dir(os.path.join(os.path.dirname(__file__), "lib"), quiet=2)
    user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    installation = {
        "version": sys.version_info[:2],
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.exec_prefix, getattr(sys, "base_prefix", sys.prefix)],
        "sitePackages": site.getsitepackages() + user_site,
        "userBase": site.getuserbase(),
    }
    print("\n" + json.dumps(installation))  # On a line of its own, whatever a shim has printed.

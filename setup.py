"""Lists the packages. All other settings are in pyproject.toml."""

from setuptools import find_namespace_packages, setup

# By their real folders: a source archive and a checkout on Windows lack the symlinks to them.
moved = find_namespace_packages(
    include=["app", "app.*", "models", "models.*", "workers", "workers.*"]
)
own = find_namespace_packages(include=["steadygraph", "steadygraph.*"])
setup(packages=sorted({*own, *(f"steadygraph.{name}" for name in moved)}))

"""What a release has, it keeps. public_names.txt lists each public name, with its parameters and their defaults."""

import importlib
import inspect
from pathlib import Path

import pytest

pytest.importorskip("torch")

MODULES = ["", ".blas", ".epilogue", ".torch", ".deep_gemm", ".deep_gemm.utils", ".deep_gemm.alias"]
MADE_BY_THE_PACKAGE = ["Checkpoint", "GatedMLP"]  # Their constructors are private.


def parameters(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def describe(name, thing):
    if inspect.isfunction(thing):
        yield name + parameters(thing)
    elif inspect.isclass(thing):
        yield name + ("" if thing.__name__ in MADE_BY_THE_PACKAGE else parameters(thing))
        for attribute, member in vars(thing).items():
            if not attribute.startswith("_"):
                yield from describe(f"{name}.{attribute}", member)
    else:
        yield name


def public_names():
    for suffix in MODULES:
        module = importlib.import_module("stiletto" + suffix)
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def test_the_public_names_are_those_of_the_list():
    listed = set(Path(__file__).with_name("public_names.txt").read_text("utf-8").splitlines())
    present = set(public_names())
    assert not listed - present, "these were changed or removed, which breaks programs that use them"
    # The epilogue's functions follow from the language's table, which has its own tests.
    added = {line for line in present - listed if not line.startswith("stiletto.epilogue.")}
    assert not added, "these would have to be kept for ever; if that is meant, add them to the list"


def test_the_package_shows_nothing_else():
    package = importlib.import_module("stiletto")
    assert {name for name in dir(package) if not name.startswith("_")} <= {*package.__all__, "torch", "deep_gemm"}

"""Print the classes, functions, members and parameters that the modules given define.

Each line is a module, a space, and a dotted name in it. A parameter is `function.parameter`.
"""

import inspect
import sys
from importlib import import_module


def is_ours(value):
    return getattr(value, "__module__", "").startswith("cashout_")


def names(path, value):
    yield path
    if inspect.isclass(value):
        members = [*dir(value), *getattr(value, "model_fields", ())]
        members += getattr(value, "__dataclass_fields__", ())
        for member in (each for each in members if not each.startswith("_")):
            yield f"{path}.{member}"
            yield from parameters(f"{path}.{member}", inspect.getattr_static(value, member, None))
    yield from parameters(path, value.__init__ if inspect.isclass(value) else value)


def parameters(path, function):
    if inspect.isfunction(function) and is_ours(function):
        yield from (f"{path}.{name}" for name in inspect.signature(function).parameters)


for module in map(import_module, sys.argv[1:]):
    for name, value in vars(module).items():
        if name in getattr(module, "__all__", ()) or inspect.getmodule(value) is module:
            print(*(f"{module.__name__} {each}" for each in names(name, value)), sep="\n")

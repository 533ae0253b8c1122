"""Every public name explains itself to `help`, `inspect` and `typing`, on either engine."""

import importlib
import inspect
import pydoc
import re
import typing
from collections import defaultdict

import pytest

from tests.support import ROOT, needs_both_engines
from tests.support.python_engine import python_engine
from tools import reference

MODULES = [module.removeprefix("agui_codec") for module in reference.MODULES]


def public_names():
    for suffix in MODULES:
        module = importlib.import_module(f"agui_codec{suffix}")
        for name in module.__all__:
            value = getattr(module, name)
            is_alias = typing.get_origin(value) is not None
            if callable(value) and not is_alias:
                yield pytest.param(suffix, name, value, id=f"{suffix}.{name}")


def public_members(value):
    """Those that this package defines, and not a base class from elsewhere."""
    ours = [base for base in getattr(value, "__mro__", ()) if "agui_codec" in base.__module__]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    members = {name: getattr(value, name) for name in sorted(names)}
    return {
        name: member
        for name, member in members.items()
        if inspect.isroutine(member)
        or isinstance(member, property)
        or inspect.isgetsetdescriptor(member)
    }


every_name = pytest.mark.parametrize(("suffix", "name", "value"), list(public_names()))


@every_name
def test_public_name(suffix, name, value):
    assert name in pydoc.render_doc(value, renderer=pydoc.plaintext)
    assert value.__doc__
    for each in (value, *public_members(value).values()):
        assert inspect.getdoc(each), each
        if callable(each):
            inspect.signature(each)
        if callable(each) or isinstance(each, property):
            typing.get_type_hints(getattr(each, "fget", each))
    if inspect.isfunction(value.__init__):
        typing.get_type_hints(value.__init__)


def undescribed(value):
    """Returns the parameters that have no item under `Args:` or `Attributes:`."""
    described = reference.described_names(reference.without_signature(inspect.getdoc(value) or ""))
    if inspect.isclass(value) and issubclass(value, Exception):
        described |= {"message", "args"}  # Every exception takes its text.
    public = [name for name, _ in parameters_of(value) if not name.startswith("_")]
    return [name for name in public if name not in described]


@every_name
def test_docstrings_describe_every_parameter(suffix, name, value):
    callables = {f"{name}.{key}": each for key, each in public_members(value).items()}
    is_protocol = typing.Protocol in getattr(value, "__bases__", ())
    if not is_protocol and name not in reference.MADE_BY_THE_PACKAGE:
        callables[name] = value
    lacking = {key: undescribed(each) for key, each in callables.items() if callable(each)}
    assert {key: names for key, names in lacking.items() if names} == {}


@every_name
def test_reference_has_the_name_and_its_members(suffix, name, value):
    entry = reference.PAGE.read_text("utf-8").split(f"### `{name}`\n")[1].partition("\n### ")[0]
    listed = re.findall(rf"(?:#### `{name}\.|\[`|- `)(\w+)`", entry)
    assert [member for member in public_members(value) if member not in listed] == []


def test_reference_renders_a_whole_docstring():
    docstring = """Bakes a loaf.

    It takes an hour.

    Args:
        flour: The weight in grams, which is
            at most: 500.
        **extras (str): Seeds.
        salt, yeast: A pinch.

    Returns:
        The loaf.

    Raises:
        ValueError: There is no flour.

    Example:
        bake(400)
    """
    assert reference.render_docstring(inspect.cleandoc(docstring).strip()).split("\n\n") == [
        "Bakes a loaf.",
        "It takes an hour.",
        "**Args:**",
        "- `flour`: The weight in grams, which is at most: 500.\n"
        "- `**extras`: Seeds.\n"
        "- `salt`, `yeast`: A pinch.",
        "**Returns:**\nThe loaf.",
        "**Raises:**",
        "- `ValueError`: There is no flour.",
        "**Example:**",
        "```py\nbake(400)\n```\n",
    ]
    described = reference.described_names(inspect.cleandoc(docstring))
    assert described == {"flour", "extras", "salt", "yeast"}


def words_of(value):
    """Of its docstring, less the signature that a compiled class has to state there."""
    return inspect.getdoc(value).rpartition("\n--\n")[2].split()


def parameters_of(value):
    parameters = inspect.signature(value).parameters.values()
    return [(each.name, each.default) for each in parameters if each.name != "self"]


@needs_both_engines
@every_name
def test_engines_have_the_same_interface(suffix, name, value):
    twin = getattr(importlib.import_module(python_engine.__name__ + suffix), name)
    members, twins = public_members(value), public_members(twin)
    assert list(members) == list(twins)
    for ours, theirs in zip([value, *members.values()], [twin, *twins.values()], strict=True):
        assert words_of(ours) == words_of(theirs)
        if callable(theirs):
            assert parameters_of(ours) == parameters_of(theirs)


def test_no_two_classes_share_a_name():
    """The exception is a Python class and its native twin, which are in the same subpackage."""
    files = defaultdict(list)
    for folder, pattern in ((ROOT, "*.py"), (ROOT / "src", "*.pyx")):
        for path in (folder / "agui_codec").rglob(pattern):
            for name in re.findall(r"^ *(?:cdef )?class (\w+)[(:]", path.read_text("utf-8"), re.M):
                files[name].append(path.relative_to(folder))

    def are_twins(paths):
        suffixes = sorted(path.suffix for path in paths)
        return suffixes == [".py", ".pyx"] and paths[0].parent == paths[1].parent

    assert "Pipeline" in files
    repeated = {name: paths for name, paths in files.items() if len(paths) > 1}
    assert {name: paths for name, paths in repeated.items() if not are_twins(paths)} == {}

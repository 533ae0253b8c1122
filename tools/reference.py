"""Renders docs/reference.md from the signatures and docstrings of the public names.

The source is parsed rather than imported, so that the page is the same on both engines and on
every version of Python, and shows each annotation as it was written.

Docstrings are Markdown in Google style. Their paragraphs are copied as they are, and each section,
such as `Args:`, becomes a bold title with a list or a paragraph.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache
from inspect import cleandoc
from itertools import takewhile
from pathlib import Path
from textwrap import dedent, fill, wrap
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "reference.md"
MODULES = [f"agui_codec{suffix}" for suffix in ("", ".client", ".server", ".starlette", ".sdk")]

# A caller gets these from a method, so their constructors are not public.
MADE_BY_THE_PACKAGE = ("Run", "AsyncRun", "SubagentWriter", "TextUpdate", "ToolCallUpdate")
_WIDTH = 100
_HEADER = """\
# Reference

This page lists every public name, by the module to import it from. `make generate` writes it from
the docstrings, so edit those instead. An editor's hover and `help(name)` show the same text.
"""
_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises|Warns|Examples?|Notes?):\n((?:\n* {4}.*\n)+)", re.M
)
_LISTS = ("Args", "Attributes", "Raises", "Warns")
# An item runs from an unindented `name:` or `name (type):` to the next unindented line.
_ITEM = re.compile(r"^(\S[^:(\n]*?)(?: \(.*?\))?:((?:.|\n(?!\S))*)", re.M)

Function = ast.FunctionDef | ast.AsyncFunctionDef
# What each type variable of a generic base class stands for.
TypeArguments = dict[str, str]


class Definition(NamedTuple):
    """The statement that defines a name, and the module and the block that it stands in."""

    module: str
    node: ast.stmt
    block: Sequence[ast.stmt]
    # These two are for the members of a class.
    type_arguments: TypeArguments | None = None
    inherited_description: str = ""


def render_reference() -> str:
    blocks = [_HEADER]
    # The class that first had each member. A later class that has the same one links to it.
    first_owners: dict[str, str] = {}
    for module in MODULES:
        exported = _find(module, "__all__")
        assert exported is not None
        assert isinstance(exported.node, ast.Assign)
        names = _in_order(ast.literal_eval(exported.node.value))
        blocks += [f"## `{module}`\n", _wrapped(", ".join(map(_link, names)))]
        for name in names:
            entry = "\n".join(_entry(module, name, {}))
            # A name that two modules export is described under the first.
            if first_owners.setdefault(entry, module) == module:
                blocks += _entry(module, name, first_owners)
    return "\n".join([*blocks, *_event_types()])


def _in_order(names: list[str]) -> list[str]:
    """Sorts names alphabetically, but puts each async form right behind its sync form."""

    def place(name: str) -> tuple[str, bool]:
        sync = re.sub("^(Async|a)", "", name)
        return (sync.lower(), sync != name) if sync in names else (name.lower(), False)

    return sorted(names, key=place)


def _entry(module: str, name: str, first_owners: dict[str, str]) -> Iterator[str]:
    definition = _find(module, name)
    if definition is None:
        raise LookupError(f"{module} exports {name}, but its definition was not found")
    yield f"### `{name}`\n"
    if not isinstance(definition.node, ast.ClassDef):
        yield f"```py\n{_declaration(definition, name)}\n```\n"
        yield _markdown(definition, name)
        return
    members = _members(definition, {})
    yield f"```py\n{_class_declaration(definition.node, members)}\n```\n"
    yield _markdown(definition, name)
    yield from _member_entries(name, members, first_owners)


def _member_entries(
    name: str, members: dict[str, Definition], first_owners: dict[str, str]
) -> Iterator[str]:
    shared: dict[str, list[str]] = {}
    entries = []
    for member_name, member in members.items():
        is_field = isinstance(member.node, ast.AnnAssign) and not _description(member)
        if member_name.startswith("_") or is_field:
            continue
        text = _markdown(member, f"{name}.{member_name}")
        entry = f"```py\n{_declaration(member, member_name)}\n```\n\n{text}"
        owner = first_owners.setdefault(entry, name)
        if owner == name:
            entries += [f"#### `{name}.{member_name}`\n", entry]
        else:
            shared.setdefault(owner, []).append(_link(member_name, owner))
    for owner, links in shared.items():
        yield _wrapped(f"Like {_link(owner)}, it has {', '.join(links)}.")
    yield from entries


def _markdown(definition: Definition, name: str) -> str:
    text = _description(definition).strip()
    if not text:
        raise LookupError(f"{name}, in {definition.module}, needs a docstring or a comment")
    return render_docstring(text)


def render_docstring(text: str) -> str:
    """Returns the Markdown for a docstring whose common indentation has been removed."""
    # The manual's tests run each `python` block, and a docstring's example may be a fragment.
    return _SECTION.sub(_section, f"{text}\n").replace("```python", "```py")


def _section(found: re.Match[str]) -> str:
    title, body = found[1], dedent(found[2]).lstrip("\n")
    if title in _LISTS and _ITEM.match(body):
        items = (f"- `{name}`: {text}" for name, text in _items(body).items())
        return f"**{title}:**\n\n" + "".join(_wrapped(item, "  ") for item in items)
    if title.startswith("Example"):
        return f"**{title}:**\n\n" + (body if "```" in body else f"```py\n{body}```\n")
    return f"**{title}:**\n{body}"


def _items(body: str) -> dict[str, str]:
    """Returns the text of each item of a section. Several names may share one item."""
    return {
        name.replace("`", "").replace(", ", "`, `"): " ".join(text.split())
        for name, text in _ITEM.findall(body)
    }


def described_names(docstring: str) -> set[str]:
    """Returns the names that have a description in a docstring's `Args:` or `Attributes:`."""
    sections = _SECTION.findall(f"{docstring}\n")
    lists = [_items(dedent(body)) for title, body in sections if title in ("Args", "Attributes")]
    names = " ".join(name for items in lists for name, text in items.items() if text)
    return set(re.findall(r"\w+", names))


def _event_types() -> Iterator[str]:
    module = "agui_codec.events"
    block = _parsed(module).body
    yield f"## `{module}`\n"
    yield (ast.get_docstring(_parsed(module)) or "").rpartition("\n\n")[0] + "\n"
    items = (
        f"- `{_name_of(node)}`: {' '.join(_description(Definition(module, node, block)).split())}"
        for node in sorted(block, key=_name_of)
        if _name_of(node)[:1].isupper()
    )
    yield "".join(_wrapped(item, "  ") for item in items)


@cache
def _lines(module: str) -> list[str]:
    path = ROOT.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return path.read_text("utf-8").splitlines()


@cache
def _parsed(module: str) -> ast.Module:
    return ast.parse("\n".join(_lines(module)))


def _flattened(block: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Returns the statements of a block, with both branches of each `if` in its place."""
    branches = (
        _flattened(each.body + each.orelse) if isinstance(each, ast.If) else [each]
        for each in block
    )
    return [statement for branch in branches for statement in branch]


def _name_of(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    return node.name if isinstance(node, Function | ast.ClassDef) else ""


def _find(module: str, name: str) -> Definition | None:
    """Follows imports within the package to the definition of a name."""
    block = _flattened(_parsed(module).body)
    for node in block:
        if _name_of(node) == name and not _is_overload(node):
            return Definition(module, node, block)
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(MODULES[0]):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return _find(node.module or "", alias.name)
    return None


def _decorators(node: ast.stmt) -> list[str]:
    return [ast.unparse(each) for each in getattr(node, "decorator_list", ())]


def _is_overload(node: ast.stmt) -> bool:
    return "overload" in _decorators(node)


def _members(definition: Definition, arguments: TypeArguments) -> dict[str, Definition]:
    """Returns the members of a class, behind those that it inherits from within the package."""
    assert isinstance(definition.node, ast.ClassDef)
    members: dict[str, Definition] = {}
    for base in definition.node.bases:
        name, given = _split_subscript(base)
        parent = _find(definition.module, name)
        if parent and isinstance(parent.node, ast.ClassDef):
            variables = dict(map(_split_subscript, parent.node.bases)).get("Generic", ())
            given = [arguments.get(each, each) for each in given]
            members |= _members(parent, dict(zip(variables, given, strict=False)))
    block = _flattened(definition.node.body)
    # The first definition counts, since a property's setter follows it under the same name.
    for name in dict.fromkeys(filter(None, map(_name_of, block))):
        node = next(each for each in block if _name_of(each) == name and not _is_overload(each))
        inherited = _description(members[name]) if name in members else ""
        member = Definition(definition.module, node, block, arguments, inherited)
        # An annotation with no comment above it is only for the type checker.
        is_bare = isinstance(node, ast.AnnAssign) and not _description(member)
        if not isinstance(node, ast.Assign) and not is_bare:
            members[name] = member
    return members


def _split_subscript(node: ast.expr) -> tuple[str, list[str]]:
    if not isinstance(node, ast.Subscript):
        return ast.unparse(node), []
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return ast.unparse(node.value), list(map(ast.unparse, items))


def _class_declaration(node: ast.ClassDef, members: dict[str, Definition]) -> str:
    bases = [_split_subscript(base)[0] for base in node.bases]
    if "NamedTuple" in bases or any(each.startswith("dataclass") for each in _decorators(node)):
        fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign)]
        parameters = [each for each in fields if not each.startswith("_")]
    elif "__init__" in members and node.name not in MADE_BY_THE_PACKAGE:
        parameters = _parameters(members["__init__"])
    else:
        parameters = []
    shown = [base for base in bases if base.endswith(("Error", "Exception", "Protocol"))]
    if parameters == ["*args: object"]:
        parameters = []
    if not parameters or shown:
        heading = f"class {node.name}" + (f"({', '.join(shown)})" if shown else "")
        return f"{heading}\n{_call(node.name, parameters)}" if parameters else heading
    return _call(f"class {node.name}", parameters)


def _declaration(definition: Definition, name: str) -> str:
    node, arguments = definition.node, definition.type_arguments or {}
    if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "Final":
        return name
    if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) != "TypeAlias":
        return f"{name}: {_type(node.annotation, arguments)}"
    if isinstance(node, ast.Assign | ast.AnnAssign):
        assert node.value is not None
        is_alias = isinstance(node, ast.AnnAssign)
        value = _type(node.value, arguments) if is_alias else _value(definition.module, node.value)
        return fill(f"{name} = {value}", _WIDTH, subsequent_indent="    ")
    assert isinstance(node, Function)
    if "property" in _decorators(node):
        return f"{name}: {_type(node.returns, arguments)}"
    overloads = [each for each in definition.block if _name_of(each) == name and _is_overload(each)]
    declarations = []
    for each in overloads or [node]:
        assert isinstance(each, Function)
        start = f"{'async ' if isinstance(each, ast.AsyncFunctionDef) else ''}def {name}"
        parameters = _parameters(definition._replace(node=each))
        declarations.append(_call(start, parameters, f" -> {_type(each.returns, arguments)}"))
    return "\n".join(declarations)


def _call(start: str, parameters: list[str], end: str = "") -> str:
    line = f"{start}({', '.join(parameters)}){end}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {each}," for each in parameters), f"){end}"])


def _parameters(definition: Definition) -> list[str]:
    assert isinstance(definition.node, Function)
    given, arguments = definition.node.args, definition.type_arguments or {}

    def shown(parameter: ast.arg, default: ast.expr | None = None) -> str:
        text = f"{parameter.arg}: {_type(parameter.annotation, arguments)}"
        return f"{text} = {_value(definition.module, default)}" if default else text

    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    pairs = zip(positional, defaults, strict=True)
    parameters = [shown(*pair) for pair in pairs]
    if positional and positional[0].arg in ("self", "cls"):
        del parameters[0]
    if given.vararg or given.kwonlyargs:
        parameters.append(f"*{shown(given.vararg) if given.vararg else ''}")
    parameters += map(shown, given.kwonlyargs, given.kw_defaults)
    return parameters + ([f"**{shown(given.kwarg)}"] if given.kwarg else [])


def _type(annotation: ast.expr | None, arguments: TypeArguments) -> str:
    """Spells a type without its quotes, its private modules and its type variables."""
    text = ast.unparse(annotation) if annotation else "Any"
    text = text.replace("'", '"' if "Literal[" in text else "")
    text = re.sub(r"\b(hints|reporting)\.", "", text)
    return re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), text)


def _value(module: str, value: ast.expr) -> str:
    """Spells a value, with a named constant replaced by what it stands for."""
    constant = _find(module, value.id) if isinstance(value, ast.Name) else None
    if constant and isinstance(constant.node, ast.Assign):
        return _value(constant.module, constant.node.value)
    return ast.unparse(value).replace("'", '"')


def _description(definition: Definition) -> str:
    """Returns a docstring. A variable's is the string below it, or else the comment above it."""
    module, node, block, _, inherited = definition
    if isinstance(node, Function | ast.ClassDef):
        return without_signature(ast.get_docstring(node, clean=False) or "") or inherited
    for below in block[block.index(node) + 1 :][:1]:
        if isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant):
            return cleandoc(str(below.value.value))
    above = map(str.strip, reversed(_lines(module)[: node.lineno - 1]))
    comment = list(takewhile(lambda line: line.startswith("#"), above))
    return "\n".join(line[2:] for line in reversed(comment))


def without_signature(docstring: str) -> str:
    """Drops the signature that a compiled class states above a line of two dashes."""
    _, dashes, rest = docstring.partition("\n--\n")
    return cleandoc(dashes[:1] + rest if dashes else docstring)


def _link(name: str, owner: str = "") -> str:
    return f"[`{name}`](#{owner.lower()}{name.lower()})"


def _wrapped(text: str, indent: str = "") -> str:
    lines = wrap(text, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return f"\n{indent}".join(lines) + "\n"

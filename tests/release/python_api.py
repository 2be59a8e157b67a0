"""What would break a Python program that was written against a release, as griffe finds it."""

import ast
from contextlib import suppress

import griffe

PUBLIC_PACKAGES = ("cashout_contracts", "cashout_client")
_RENAMED = "cashout_contracts.renames.renamed"


def package_folders(source):
    return sorted(
        marker.parent
        for top in ("contracts", "libs", "services", "tools")
        for marker in (source / top).glob("**/cashout_*/__init__.py")
    )


def breaking_changes(released_source, source):
    released, today = _load(released_source), _load(source)
    for package in PUBLIC_PACKAGES:
        _inline_aliases(today[package])
    return sorted(
        f"{breakage.obj.path}: {breakage.kind.value}{_parameter(breakage)}"
        for package in PUBLIC_PACKAGES
        for breakage in griffe.find_breaking_changes(released[package], today[package])
    )


def _parameter(breakage):
    parameter = breakage.old_value or breakage.new_value
    return f" ({parameter.name})" if isinstance(parameter, griffe.Parameter) else ""


def _load(source):
    """Loads the internal packages too, since a public name may be imported from one."""
    folders = package_folders(source)
    loader = griffe.GriffeLoader(search_paths=[folder.parent for folder in folders])
    packages = [loader.load(folder.name, try_relative_path=False) for folder in folders]
    for definition in [each for package in packages for each in _definitions(package)]:
        if definition.is_attribute:
            _follow_assignment(definition)
        if definition.is_class:
            _add_tuple_constructor(definition)
        if definition.is_class or definition.is_function:
            _add_old_names(definition)
    return loader.modules_collection


def _definitions(parent):
    for member in parent.members.values():
        if not member.is_alias:
            yield member
            yield from _definitions(member)


def _inline_aliases(package):
    """Put each imported or inherited definition in the place of its alias.

    When a definition has become an alias, griffe checks only that the name is still there.
    """
    parents = [each for each in _definitions(package) if each.is_module or each.is_class]
    for parent in [package, *parents]:
        for name, member in list(parent.all_members.items()):
            if member.is_alias:
                with suppress(griffe.AliasResolutionError):  # It is from another library.
                    parent.members[name] = member.final_target


def _follow_assignment(attribute):
    """After `Old = New`, compare the released `Old` with `New`. Griffe sees only a variable."""
    name, parent = attribute.name, attribute.parent
    if not isinstance(attribute.value, griffe.ExprName) or "instance-attribute" in attribute.labels:
        return
    target = attribute.value.canonical_path
    if target.startswith("cashout_") and target != attribute.path:
        alias = griffe.Alias(name, target)
        alias.public = attribute.is_public
        parent.set_member(name, alias)


def _add_tuple_constructor(cls):
    """A named tuple's fields are also its arguments, so their order matters."""
    if "NamedTuple" in map(str, cls.bases):
        kind = griffe.ParameterKind.positional_or_keyword
        fields = [
            griffe.Parameter(field.name, kind=kind, default=field.value)
            for field in cls.members.values()
            if field.is_attribute and "property" not in field.labels
        ]
        cls.set_member("__new__", griffe.Function("__new__", parameters=griffe.Parameters(*fields)))


def _add_old_names(definition):
    """Show griffe the keywords and attributes that `@renamed(old="new")` adds at run time."""
    old_names = {
        ast.literal_eval(str(keyword.value)): keyword.name
        for decorator in definition.decorators
        if decorator.callable_path == _RENAMED
        for keyword in decorator.value.arguments
    }
    for new, old in old_names.items():
        if definition.is_class and new in definition.members:
            definition.members[old] = definition.members[new]
        if new in definition.parameters:
            definition.parameters[new].name = old
            keyword_only = griffe.ParameterKind.keyword_only
            definition.parameters.add(griffe.Parameter(new, kind=keyword_only, default="..."))

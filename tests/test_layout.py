"""The rules of docs/contributing.md that a program can check."""

import ast
import inspect
import re
from importlib import import_module

import pytest

import mra_mm
from mra_mm.compat.private_names import PRIVATE_NAMES
from tests.training_cases import ROOT

PACKAGE = ROOT / "mra_mm"
# The two toolboxes share a level. Modules at the package's top lie below all of these.
LEVELS = (
    "cli own_data deploy report classification|detection backbones "
    "engine runs evaluation formats longtail ops functional compat"
)
DEPTH = {name: depth for depth, level in enumerate(LEVELS.split()) for name in level.split("|")}
TREES = {file: ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py")}


def imports(file):
    """Yield the full name of each thing that a file imports, also inside its functions."""
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(TREES[file]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def test_every_folder_has_a_level_and_is_on_the_map():
    assert {file.relative_to(PACKAGE).parts[0] for file in TREES if file.parent != PACKAGE} == DEPTH.keys()
    drawn = re.findall(r"^  (\w+)/ ", (ROOT / "docs/contributing.md").read_text(), re.MULTILINE)
    assert drawn == list(DEPTH)


def test_imports_point_down():
    wrong = []
    for file in TREES.keys() - {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}:
        own = file.relative_to(PACKAGE).parts[0]
        for name in imports(file):
            top, other, *_ = *name.split("."), None
            upward = other in DEPTH and other != own and DEPTH[other] <= DEPTH.get(own, len(DEPTH))
            calls_api = own != "cli" and (other is None or other in mra_mm._MODULES)
            if top in ("tools", "tests") or (top == "mra_mm" and (upward or calls_api)):
                wrong.append(f"{file.relative_to(ROOT)} imports {name}")
    assert not wrong


@pytest.mark.parametrize(
    ("packages", "allowed_in"),
    [
        ({"mmdet"}, {"detection", "compat"}),
        ({"mmpretrain"}, {"classification", "compat"}),
        ({"torch", "mmengine", "mmcv"}, DEPTH.keys() - {"formats", "evaluation"}),
    ],
)
def test_the_stack_is_imported_only_where_it_belongs(packages, allowed_in):
    users = {
        file.relative_to(PACKAGE).parts[0] for file in TREES for name in imports(file) if name.split(".")[0] in packages
    }
    assert users and users <= allowed_in


def our_classes():
    for toolbox in ("classification", "detection"):
        import_module(f"mra_mm.{toolbox}")
    for file in TREES:
        if not {"kernels", "__main__.py"} & set(file.parts):  # those need Triton, and run a command
            module = import_module(".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
            yield from (
                each
                for each in vars(module).values()
                if getattr(each, "__module__", "") == module.__name__ and inspect.isclass(each)
            )


def named_arguments(cls):
    own = inspect.signature(vars(cls)["__init__"]).parameters if inspect.isfunction(vars(cls).get("__init__")) else {}
    return {name for name, each in own.items() if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)} - {"self"}


def test_a_registered_class_names_and_documents_our_own_arguments():
    registered = {
        node.name
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        and any("register_module" in ast.unparse(each) for each in node.decorator_list)
    }
    wrong = []
    for cls in (cls for cls in our_classes() if cls.__name__ in registered and "__init__" in vars(cls)):
        ours = [base for base in cls.__mro__ if base.__module__.startswith("mra_mm")]
        stock = set().union(*(named_arguments(base) for base in cls.__mro__ if base not in ours))
        words = set(re.findall(r"\w+", " ".join(base.__doc__ or "" for base in ours)))
        wrong += [f"{cls.__name__} does not explain {name}" for name in named_arguments(cls) - stock - words]
        if inspect.getfullargspec(cls.__init__).varkw:
            passed_on = set().union(*map(named_arguments, ours[1:])) - stock - named_arguments(cls)
            passed_on -= set(re.findall(r"(\w+)=", inspect.getsource(cls.__init__)))  # it sets these itself
            wrong += [f"{cls.__name__} hides {name} in its keywords" for name in passed_on]
    assert len(registered) > 60
    assert not wrong, "\n".join(wrong)


def test_every_private_name_of_others_is_checked_at_import():
    """A private name is somebody else's if we use it without ever defining it, or if a class of theirs also has it."""
    nodes = [node for tree in TREES.values() for node in ast.walk(tree)]
    attributes = [
        node for node in nodes if isinstance(node, ast.Attribute) and re.fullmatch("_[A-Za-z]\\w*", node.attr)
    ]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    defined |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    overridden = {
        name
        for cls in our_classes()
        for name in vars(cls)
        for base in cls.__mro__
        if re.fullmatch("_[a-z]\\w*", name) and name in vars(base) and base.__module__.startswith(("mm", "torch"))
    }
    checked = {name for part in PRIVATE_NAMES.values() for names in part.values() for name in names.split()}
    assert ({node.attr for node in attributes} - defined | overridden - {"_abc_impl"}) - checked == set()

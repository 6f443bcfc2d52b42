"""Every public call says what it is for, names its arguments, and ends with an example."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest

import troth

with pytest.MonkeyPatch.context() as patch:
    # It is a script, which imports the modules beside it.
    patch.syspath_prepend(Path(__file__).parents[3] / "docs")
    from docs.generate import public_names, signature_of


def named_in(docstring):
    return set(re.findall(r"`(\w+)", docstring.partition(">>>")[0]))


def test_every_call_names_its_arguments_and_has_an_example_that_fits(subtests):
    shared = named_in(inspect.getdoc(troth.Client).partition("every call:")[2])
    for name, member in public_names().items():
        with subtests.test(name):
            assert member.__doc__, "Give it a docstring."
            if inspect.isclass(member) and member is not troth.Client:
                continue
            docstring, signature = inspect.getdoc(member), signature_of(member)
            known = named_in(docstring) | (shared if name.startswith("client.") else set())
            assert signature.parameters.keys() <= known, "Say what each argument is, in backticks."
            uses = [
                node
                for example in doctest.DocTestParser().get_examples(docstring)
                for node in ast.walk(ast.parse(example.source))
                if isinstance(node, ast.Call) and ast.unparse(node.func) == name
            ]
            assert uses, f"End the docstring with an example: >>> {name}(...)"
            for use in uses:
                keywords = {keyword.arg: None for keyword in use.keywords}
                if None not in keywords:
                    signature.bind(*use.args, **keywords)

"""JUnit XML as results, with one metric: `passed`.

An error outside any test is a crash. So is a new case that has an `<error>`, or that fails under
a runner's name for a hook, such as `"after all" hook` or `initializationError`. Any other new test
that fails is a warning. To let a crash through, quarantine its listed name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from xml.parsers import expat

import polars as pl

from troth.gate.junit_names import named_for
from troth.gate.results import STATED, Results, Test, composed_names
from troth_contracts.decoding import to_utf8
from troth_contracts.errors import InvalidArgument, TooLarge
from troth_tables.read.limits import Limits

MAX_DEPTH = 100
# GoogleTest and CTest put the outcome in a `status` or `result` attribute.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}
_FAILED = {"fail", "failed", "failure", "error"}
_RETRIES = {"flakyFailure", "flakyError", "rerunFailure", "rerunError"}
# XML forbids these characters, and runners copy them from a test's output all the same.
_COLOURS_AND_CONTROLS = re.compile(
    rb"(?:\x1b|&#(?:0*27|x0*1[bB]);)(?:\[[0-9;?]*[A-Za-z])?"
    rb"|[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"
    rb"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]));"
)
_ORDINARY_BYTES = b"\t\n" + bytes(range(0x20, 0xEF))
# What runners call the entry that they make up for a failure outside any test.
_MADE_UP = re.compile(
    r"\bhooks?\b|\b(?:before|after)[ _]?(?:all|each|class|suite|method|test)"
    r"|(?:\b|_)(?:set|tear)[ _]?(?:up|down)|cleanup|(?:initialization|execution)error|^classmethod$"
    r"|failed to run|^testmain$|\[build failed\]|uncaught|unhandled|\.[cm]?[jt]sx?$",
    re.IGNORECASE,
)
_HOOK_FAILURE = re.compile(r"\bhook|(?:before|after)(?:All|Each)|teardown", re.IGNORECASE)
_LEGACY_ENCODING = re.compile(rb"""(?i)<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""")
_NODES_COUNT = re.compile(r" (?:fail|cancelled) (\d{1,9}) ")


@dataclass
class _Suite:
    name: str
    path: str
    host: str
    file: str
    declared: int
    """The failures and errors that it says it has."""
    found_before: int


class _Report:
    """One file's tests, gathered as the parser meets them."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.open: list[str] = []
        self.suites: list[_Suite] = []
        self.tests: list[Test] = []
        self.crashes: list[str] = []
        self.stated: dict[str, set[str]] = defaultdict(set)
        self.failures = 0
        self.seen: Counter[tuple[str, ...]] = Counter()
        self.unnamed: set[int] = set()
        self.is_playwright = False
        self.current = ("", "")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self.open and tag not in ("testsuites", "testsuite"):
            raise _unreadable(self.path, f"its root is <{tag}>, not <testsuites> or <testsuite>")
        if len(self.open) >= MAX_DEPTH:
            raise TooLarge(
                "nested_too_deeply",
                f"{self.path} nests elements over {MAX_DEPTH} deep. Flatten it.",
            )
        name = attributes.get("name", "")
        if tag == "testcase":
            self.add_test(name, attributes)
        elif tag in ("testsuites", "testsuite"):
            self.is_playwright |= tag == "testsuites" and "id" in attributes
            self.add_suite(tag, name, attributes)
        elif tag in ("failure", "error"):
            self.add_failure(tag, attributes)
        elif tag in _RETRIES:
            self.failures += 1
        elif tag == "skipped" and self.open[-1] == "testcase" and self.tests[-1].passed:
            self.tests[-1].passed = None
        elif tag == "property" and name in STATED and attributes.get("value", "").strip():
            self.stated[name].add(attributes["value"].strip())
        self.open.append(tag)

    def add_suite(self, tag: str, name: str, attributes: dict[str, str]) -> None:
        counts = (attributes.get(kind, "").strip() for kind in ("failures", "errors"))
        declared = sum(int(count) for count in counts if count.isdecimal())
        host, file = (attributes.get(it, "") for it in ("hostname", "file"))
        path = name.strip() if tag == "testsuite" else ""
        if self.suites:
            outer = self.suites[-1]
            host, file = host or outer.host, file or outer.file
            path = " > ".join(filter(None, (outer.path, path)))
        self.suites.append(_Suite(name, path, host, file, declared, self.failures))

    def add_test(self, name: str, attributes: dict[str, str]) -> None:
        suite = self.suites[-1]
        owner = attributes.get("classname") or suite.name
        self.current = (owner, name)
        if not name.strip():
            self.unnamed.add(len(self.tests))
        passed: float | None = 1.0
        if "status" in attributes or "result" in attributes:
            said = {attributes.get("status", "").lower(), attributes.get("result", "").lower()}
            passed = 0.0 if said & _FAILED else None if said & _NOT_RUN else 1.0
            self.failures += passed == 0
        file = attributes.get("file") or suite.file
        file = file and _portable(file)
        # Node's runner (whose every class is "test") and Jest may name no file, so only order tells
        # their namesakes apart. In other runners' reports a repeat may be a retry.
        order = ""
        if owner == "test" or self.suites[0].name == "jest tests":
            self.seen[key := (owner, name, suite.path, file)] += 1
            order = f"#{self.seen[key]}" if self.seen[key] > 1 else ""
        full_name = (f"{owner}::{name}" if owner else name).strip() or "(unnamed)"
        self.tests.append(Test(full_name, (suite.path, file, suite.host, self.name, order), passed))

    def add_failure(self, tag: str, attributes: dict[str, str]) -> None:
        self.failures += 1
        if self.open[-1] == "testcase":
            said = f"{attributes.get('type', '')} {attributes.get('message', '')[:200]}"
            is_hook = _HOOK_FAILURE.search(said) or _is_made_up(*map(str.strip, self.current))
            self.tests[-1].passed = 0.0
            self.tests[-1].crashed |= tag == "error" or bool(is_hook)
        elif "testcase" not in self.open:
            self.add_crash(self.suites[-1])

    def add_crash(self, suite: _Suite) -> None:
        self.crashes.append(f"{suite.name.strip() or 'report'}::(outside any test)")

    def comment(self, text: str) -> None:
        """Node's runner counts failures here, and some appear nowhere else."""
        if self.suites and (count := _NODES_COUNT.fullmatch(text)):
            self.suites[0].declared += int(count[1])

    def end(self, _: str) -> None:
        if self.open.pop() in ("testsuites", "testsuite"):
            suite = self.suites.pop()
            if suite.declared > self.failures - suite.found_before:
                self.add_crash(suite)
                self.failures = suite.found_before + suite.declared


@lru_cache(maxsize=64)
def _portable(file: str) -> str:
    """The folder of a checkout differs from machine to machine."""
    file = file.replace("\\", "/")
    return PurePosixPath(file).name if re.match(r"/|\w:", file) else file


def _is_made_up(owner: str, name: str) -> bool:
    # Surefire's entry for a failed @BeforeAll has no name, or that of its class.
    is_class = name == owner and "." in name and " " not in name
    return not name or is_class or bool(_MADE_UP.search(name))


def read_junit(reports: Mapping[str, Path]) -> Results:
    """The tests of one or more reports, given by their names below a common folder."""
    tests: list[Test] = []
    crashes: set[str] = set()
    stated: dict[str, set[str]] = defaultdict(set)
    for name, path in reports.items():
        report = _parse(path, name)
        hosts = {test.qualifiers[2] for test in report.tests}
        # Playwright gives its project as the host name. Most runners give the machine's.
        if report.is_playwright or len(hosts) > 1:
            for test in report.tests:
                test.host_is_project = True
        tests += report.tests
        crashes.update(report.crashes)
        for field, values in report.stated.items():
            stated[field] |= values
    for test, name in zip(tests, composed_names([test.name for test in tests]), strict=True):
        test.name = name
    unnamed = Results(
        pl.DataFrame(),
        {field: tuple(sorted(values)) for field, values in stated.items()},
        tests=tuple(tests),
        crashes_outside=tuple(sorted(crashes)),
    )
    return named_for(unnamed, ())


def _parse(path: Path, name: str) -> _Report:
    Limits.from_environment().check_bytes(str(path), path.stat().st_size)
    content = path.read_bytes()
    declared = _LEGACY_ENCODING.match(content)
    text = to_utf8(content, str(path), declared[1].decode() if declared else None)
    if b"&#" in text or text.translate(None, _ORDINARY_BYTES):
        text = _COLOURS_AND_CONTROLS.sub(b"", text)
    report = _Report(path, name)

    def refuse_entities(*_: object) -> None:
        raise _unreadable(path, "it declares XML entities")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler = report.start
    parser.EndElementHandler = report.end
    parser.CommentHandler = report.comment
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(text.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise _unreadable(path, str(error)) from error
    for index in report.unnamed:
        if report.tests[index].passed == 1:
            raise _unreadable(path, f"test case number {index + 1} has no name")
    return report


def _unreadable(path: Path, cause: str) -> InvalidArgument:
    return InvalidArgument(
        "junit_unreadable",
        f"{path} is not a usable JUnit report: {cause}. Give the test runner's own file.",
    )

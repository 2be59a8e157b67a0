"""Maven compiles Kotlin only for the JVM, so it would not notice the JVM in the common code."""

import re

import pytest

from tests.support.documented import ROOT

COMMON = ROOT / "contracts/clients/kotlin/src/commonMain"
PACKAGES = r"\b(?:javax?|android)\.\w+|\.(?:jvm\.(?!JvmInline)|javaio\b)|\bkotlin\.(?:io|system)\."
# The JVM has these in scope with no import.
IMPLICIT = (
    r"\b(?:System|Thread|Math|Runtime|Integer|Character|Charsets|String\.format|Dispatchers\.IO)\b"
    r"|\b(?:synchronized|runBlocking|javaClass|toByteArray|toBigDecimal|toSortedMap|putIfAbsent)\b"
    r"|@(?:Synchronized|Volatile)|\.format\("
)


def jvm_names(source):
    code = re.sub(r"/\*.*?\*/|(?<!:)//[^\n]*", "", source, flags=re.DOTALL)
    return re.findall(f"{PACKAGES}|{IMPLICIT}", code)


@pytest.mark.parametrize("file", sorted(COMMON.rglob("*.kt")), ids=lambda file: file.name)
def test_common_code_names_nothing_of_the_jvm(file):
    assert jvm_names(file.read_text()) == []


def test_the_scan_finds_the_jvm():
    source = "import java.io.File\n// System\nval now = System.nanoTime()"
    assert jvm_names(source) == ["java.io", "System"]

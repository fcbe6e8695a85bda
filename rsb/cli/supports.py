"""`rsb supports`: the capabilities that VNN-LIB 2.0 has every verifier report."""

import argparse
from collections.abc import Iterable


def declare(parser: argparse.ArgumentParser) -> None:
    capabilities = parser.add_mutually_exclusive_group(required=True)

    def add(*names: str, answer: object, help: str) -> None:
        capabilities.add_argument(*names, dest="answer", action="store_const", const=answer, help=help)

    add("--onnx-opset-versions", answer=_opset_versions, help="the oldest and the newest")
    add("--onnx-element-types", answer=_element_types, help="those that a query may declare")
    add("--onnx-operators", answer=_operators, help="each with its element types")
    add("--vnnlib-versions", answer=("1.0", "2.0"), help="the oldest and the newest")
    add("--hidden-node-theories", answer=("NH", "H"), help="hidden tensors")
    add(
        "--multiple-input-output-theories",
        "--multiple-inputs-output-theories",  # as the standard's example spells it
        answer=("SIO", "MIO"),
        help="several inputs or outputs",
    )
    add("--multiple-network-theories", answer=("SNET", "MENET", "MINET", "MNET"), help="several networks")
    add("--multiple-node-comparison-theories", answer=("SNC", "MNC"), help="several tensors in a comparison")
    add("--arithmetic-complexity-theories", answer=("BND", "OUTC", "LIN", "POLY"), help="the terms of a comparison")
    add("--optimised-disjunctive-reasoning", answer=("false",), help="whether `or` is decided without expanding it")
    add("--serialise-assignments", answer=("true",), help="whether verify has that option")
    parser.set_defaults(run=_run)


def _run(flags: argparse.Namespace) -> None:
    print(*(flags.answer() if callable(flags.answer) else flags.answer), sep="\n")


def _element_types() -> Iterable[str]:
    from rsb.formats.vnnlib import ELEMENT_TYPES

    return ELEMENT_TYPES


def _operators() -> Iterable[str]:
    from .operator_types import operator_types

    return (" ".join([operator, *types]) for operator, types in sorted(operator_types().items()))


def _opset_versions() -> Iterable[int]:
    """The importer refuses a file that onnxruntime cannot load, which lags behind onnx. It converts the oldest."""
    import onnx
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail

    from rsb.formats.onnx import start_session

    def loads(opset: int) -> bool:
        text = f'<ir_version: 8, opset_import: ["": {opset}]> probe (float[1] x) => (float[1] y) {{ y = Relu(x) }}'
        try:
            start_session(onnx.parser.parse_model(text))
        except Fail:
            return False
        return True

    return 1, next(filter(loads, range(onnx.defs.onnx_opset_version(), 0, -1)))

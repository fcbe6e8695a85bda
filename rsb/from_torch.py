"""A user's torch modules, tensors and data sets, as ONNX and numpy. Only a caller who has loaded torch holds any."""

import io
import logging
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from onnx import ModelProto

from rsb.formats.onnx import Shape, start_session
from rsb.formats.queries import Source

from .support import InputError, describe

if TYPE_CHECKING:
    from torch.nn import Module

Model: TypeAlias = "str | Path | ModelProto | Module"

_OPSET = 20
_AGREEMENT = 1e-2  # of the largest output; a GPU may multiply with ten bits


def is_module(network: object) -> bool:
    return "torch" in sys.modules and isinstance(network, sys.modules["torch"].nn.Module)


def as_array(name: str, values: Any) -> np.ndarray:
    if "torch" in sys.modules and isinstance(values, (torch := sys.modules["torch"]).Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} must be an array or a tensor ({describe(error)})") from None


def inputs_and_labels(data: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Of an array, or of a Dataset or DataLoader of pairs."""
    kinds = sys.modules.get("torch.utils.data")
    if not (kinds and isinstance(data, kinds.Dataset | kinds.DataLoader)):
        return as_array("the data", data), None
    is_batched = isinstance(data, kinds.DataLoader) and data.batch_sampler is not None
    is_iterable = isinstance(data, kinds.DataLoader | kinds.IterableDataset)
    items = list(data) if is_iterable else [data[index] for index in range(len(data))]
    if not (items and all(isinstance(item, tuple | list) and len(item) == 2 for item in items)):
        raise InputError("the data must give pairs of an input and its label")
    columns = [[as_array("the data", one) for one in column] for column in zip(*items, strict=True)]
    try:
        inputs, labels = map(np.concatenate if is_batched else np.stack, columns)
    except ValueError:
        raise InputError("the data must give inputs of one shape, and labels of one shape") from None
    return inputs, labels


def as_source(network: Any, shape: Shape | None, seen: Sequence[int] = ()) -> Source:
    """Exports a module. Without a `shape`, its input has the one that was `seen`, with or without an axis of rows."""
    if isinstance(network, str | PathLike | ModelProto):
        return network  # type: ignore[return-value]
    if not is_module(network):
        raise InputError(f"the network must be an ONNX file or model or a torch module, not {type(network).__name__}")
    choices: list[dict[str, Sequence[int]]]
    if shape is not None:
        choices = [dict(shape) if isinstance(shape, Mapping) else {"input": shape}]
    elif seen:
        batched = (1, *seen)
        choices = [{"input": one} for one in ((seen, batched) if len(seen) > 1 and seen[0] == 1 else (batched, seen))]
    else:
        raise InputError("a torch module needs the shape of its input, as in shape=(1, 3, 32, 32)")
    for one in choices[0].values():
        if not (isinstance(one, Sequence) and all(isinstance(length, Integral) and length > 0 for length in one)):
            raise InputError(f"the shape {one!r} must hold whole numbers above 0")
    failures = []
    with _evaluating(network), _quiet():
        for shapes in choices:
            example, other = _examples(network, shapes)
            try:
                outputs = _flat(network(*(one.clone() for one in other)))
            except Exception as error:  # the user's own code
                failures.append(f"{' and '.join(str(list(one)) for one in shapes.values())} ({_cause(error)})")
                continue
            model = _exported(network, example, list(shapes))
            _check_agreement(model, dict(zip(shapes, other, strict=True)), outputs)
            return model
    raise InputError(f"the module fails on an input of the shape {failures[0]}; pass the right one as shape=")


def _examples(module: Any, shapes: Mapping[str, Sequence[int]]) -> list[tuple[Any, ...]]:
    """Two, of the module's own type and on its device."""
    import torch

    like = next((one for one in (*module.parameters(), *module.buffers()) if one.is_floating_point()), torch.zeros(1))
    random = torch.Generator().manual_seed(0)
    return [tuple(torch.rand(tuple(one), generator=random).to(like) for one in shapes.values()) for _ in range(2)]


def _exported(module: Any, example: tuple[Any, ...], names: list[str]) -> ModelProto:
    """Tracing is many times quicker than torch.export, but it keeps only the branch that the example takes."""
    import torch

    options: dict[str, Any] = {"input_names": names, "opset_version": _OPSET, "verbose": False}
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", torch.jit.TracerWarning)
        try:
            torch.onnx.export(module, example, file := io.BytesIO(), dynamo=False, **options)  # type: ignore[arg-type]
        except Exception:
            pass  # the other exporter knows more operators
        else:
            if not any(issubclass(doubt.category, torch.jit.TracerWarning) for doubt in doubts):
                return ModelProto.FromString(file.getvalue())
    try:
        return torch.onnx.export(module, example, dynamo=True, **options).model_proto  # type: ignore[union-attr]
    except Exception as error:
        raise InputError(f"torch cannot export the module to ONNX ({_cause(error.__cause__ or error)})") from None


def _check_agreement(model: ModelProto, inputs: dict[str, Any], wanted: np.ndarray) -> None:
    try:
        feeds = {one.name: as_array("", inputs[one.name]) for one in model.graph.input}
        found = _flat(start_session(model).run(None, feeds))
    except Exception:
        return  # the importer has other ways to run it, and else says what is wrong
    room = _AGREEMENT * np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-4)
    if found.shape != wanted.shape or not np.allclose(found, wanted, 0, room, equal_nan=True):
        raise InputError("the module's export to ONNX gives other outputs than the module; is it random or stateful?")


def _flat(outputs: Any) -> np.ndarray:
    if isinstance(outputs, Mapping | tuple | list):
        parts = outputs.values() if isinstance(outputs, Mapping) else outputs
        return np.concatenate([_flat(part) for part in parts if part is not None])
    return as_array("its output", outputs).astype(float).ravel()


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        yield
    finally:
        for part, mode in modes:
            part.training = mode


@contextmanager
def _quiet() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)

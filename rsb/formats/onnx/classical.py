"""The operator set ai.onnx.ml, in which skl2onnx writes scalers and linear models."""

from itertools import combinations

import numpy as np

from ..decisions import Ties
from ..rounding import Doubt
from .activations import magnitude, maximum
from .file import TEXT
from .labels import INDEX, winning_values
from .logic import is_positive
from .node import Node, Operator, Typed
from .recording import exactly, is_rounding, recorder
from .refusal import Refusal
from .roundings import approximate, stored
from .selection import gather
from .softmax import head_of, ranked_softmax
from .tensor import Computed, Value, as_weights

_FLOAT = np.dtype(np.float32)


def _rows(node: Node) -> Computed:
    tensor = node.computed(0)
    if tensor.ndim not in (1, 2):
        raise Refusal(f"input 0 must be a vector or a matrix, but has shape {tensor.shape}")
    if is_rounding() and node.type_of(0) != _FLOAT:  # they all compute in float32
        tensor = stored(tensor, recorder().precision)
    return tensor.reshape((-1, tensor.shape[-1]))


def _numbers(node: Node, name: str) -> np.ndarray:
    return as_weights(node.attribute(name))


def _linear(node: Node, weights: np.ndarray, intercepts: np.ndarray) -> Computed:
    """[rows, results], for flat weights that hold one result after another."""
    rows = _rows(node)
    weights = weights.reshape(len(intercepts), rows.shape[1])
    return rows.weighted_sums(rows.positions()[:, None], weights, node.builder.deadline) + intercepts


def _scaler(node: Node) -> Typed:
    scaled = (_rows(node) - _numbers(node, "offset")) * _numbers(node, "scale")
    return Typed(scaled.reshape(node.input(0).shape), _FLOAT)


def _imputer(node: Node) -> Value:
    node.without_effect("imputed_value_floats")  # an input is never missing
    if not np.isnan(marker := node.attribute("replaced_value_float", 0.0)):
        raise Refusal(f"attribute replaced_value_float={marker} is not supported; only NaN may mark a missing value")
    return node.computed(0)


def _binarizer(node: Node) -> Value:
    with exactly():
        return is_positive(node.computed(0) - node.attribute("threshold", 0.0), False, node.builder)


def _normalizer(node: Node) -> Typed:
    rows, norm, builder = _rows(node), node.choice("norm", ("MAX", "L1", "L2")), node.builder
    if norm == "L1" and _are_distributions(node, rows):
        return Typed(_renormalised(node, rows).reshape(node.input(0).shape), _FLOAT)
    groups = rows.positions()[:, None]
    if norm == "MAX":
        factors = builder.activate(maximum(rows, groups, builder), "reciprocal")
    else:
        terms = magnitude(rows, builder) if norm == "L1" else builder.activate(rows, "square")
        sums = terms.weighted_sums(groups, 1.0, builder.deadline)
        factors = builder.activate(sums, "reciprocal" if norm == "L1" else "rsqrt")
    return Typed(builder.product(rows, factors).reshape(node.input(0).shape), _FLOAT)


def _renormalised(node: Node, rows: Computed) -> Computed:
    """Distributions over their sums, which only rounding keeps from 1."""
    found = node.ledger.ranking_of(rows)
    assert found
    (ranking, places), precision = found, recorder().precision
    if (ties := ranking.ties) is None:
        return rows
    count, unit = rows.shape[1], precision.inner.unit
    relative = 2 * (ties.doubt.relative + count * ties.doubt.absolute + (count + 2) * unit)
    results = approximate(rows, Doubt(relative, 0.0), precision)
    doubt = Doubt(2 * relative, 2 * ties.doubt.absolute + precision.inner.tiny)
    node.ledger.note_ranking(
        results, ranking.scores.take(places), 1, True, Ties(ties.margin + 4 * unit, ties.depth, doubt)
    )
    return results


def _are_distributions(node: Node, rows: Computed) -> bool:
    if not (found := node.ledger.ranking_of(rows)):
        return False
    ranking, places = found
    members = ranking.scores.shape[1]
    return ranking.is_distribution and all(sorted(row) == list(range(members)) for row in places % members)


def _array_feature_extractor(node: Node) -> Value:
    value = node.input(0)
    return gather(node, value.reshape((1, -1)) if value.ndim == 1 else value, node.input(1).reshape((-1,)), -1)


def _classes(node: Node, integers: str) -> Typed:
    if names := node.attribute("classlabels_strings", []):
        return Typed(np.array([node.class_numbers[name] for name in names]), TEXT)
    return Typed(np.array(node.attribute(integers), np.int64), INDEX)


def _zip_map(node: Node) -> Value:
    rows, count = _rows(node), _classes(node, "classlabels_int64s").value.size
    if rows.shape[1] != count:
        raise Refusal(f"there are {count} class labels for {rows.shape[1]} columns")
    return rows


def _label(node: Node, scores: Computed, order: slice = slice(None), is_whole: bool = False) -> Typed:
    classes, dtype = _classes(node, "classlabels_ints")
    assert not isinstance(classes, Computed)
    if scores.shape[1] != len(classes) or len(classes) < 2:
        raise Refusal(f"there are {len(classes)} class labels, which needs as many scores, not {scores.shape[1]}")
    return Typed(winning_values(node, scores, classes[order], is_whole), dtype)


def _linear_regressor(node: Node) -> Typed:
    node.choice("post_transform", ("NONE",))
    intercepts = as_weights(node.attribute("intercepts", 0.0))
    intercepts = np.broadcast_to(intercepts, node.attribute("targets", 1))
    return Typed(_linear(node, _numbers(node, "coefficients"), intercepts), _FLOAT)


def _linear_classifier(node: Node) -> list[Typed]:
    node.without_effect("multi_class")  # it tells how the model was trained
    scores = _linear(node, _numbers(node, "coefficients"), _numbers(node, "intercepts"))
    label, transform = _label(node, scores), node.choice("post_transform", ("NONE", "LOGISTIC", "SOFTMAX"))
    totals = scores.weighted_sums(scores.positions(), 1.0, node.builder.deadline)
    if transform == "NONE":
        results = scores
    elif transform == "SOFTMAX":
        results = ranked_softmax(scores, 1, node.builder, node.ledger, head_of())
    elif scores.shape[1] == 2 and not (totals.weight.data.any() or totals.bias.any() or is_rounding()):
        results = ranked_softmax(scores * 0.5, 1, node.builder, node.ledger, head_of())  # they need only one sigmoid
    else:
        results = node.builder.activate(scores, "sigmoid")
        node.ledger.note_ranking(results, scores, 1, is_distribution=False)
    return [label, Typed(results, _FLOAT)]


def _require_linear_kernel(node: Node) -> None:
    node.choice("kernel_type", ("LINEAR",))
    node.choice("post_transform", ("NONE",))
    node.without_effect("kernel_params")  # a linear kernel has none


def _through_vectors(node: Node, count: int, factors: np.ndarray, rho: np.ndarray) -> Computed:
    """Weighted sums of the products with the support vectors, each of which a run rounds."""
    products = _linear(node, _numbers(node, "support_vectors"), np.zeros(count))
    return products.weighted_sums(products.positions()[:, None], factors, node.builder.deadline) + rho


def _svm_regressor(node: Node) -> Typed:
    _require_linear_kernel(node)
    node.choice("one_class", (0,))
    weights, rho = _numbers(node, "coefficients"), _numbers(node, "rho")
    if count := node.attribute("n_supports", 0):
        return Typed(_through_vectors(node, count, weights[None], rho), _FLOAT)
    return Typed(_linear(node, weights, rho), _FLOAT)


def _svm_classifier(node: Node) -> list[Typed]:
    """Each pair of classes has a margin, which is a vote for the first if positive, and otherwise for the second."""
    _require_linear_kernel(node)
    if node.attribute("prob_a", []) or node.attribute("prob_b", []):
        raise Refusal("probabilities of an SVM are not supported; fit it with probability=False")
    counts, rho = node.attribute("vectors_per_class"), _numbers(node, "rho")
    if len(rho) != len(counts) * (len(counts) - 1) // 2:
        raise Refusal(f"attribute rho must hold a number for each pair of {len(counts)} classes")
    owner, given = np.repeat(range(len(counts)), counts), _numbers(node, "coefficients").reshape(len(counts) - 1, -1)
    pairs = np.array(list(combinations(range(len(counts)), 2)))
    factors = np.array([given[j - 1] * (owner == i) + given[i] * (owner == j) for i, j in pairs])
    margins = _through_vectors(node, sum(counts), factors, rho)
    if len(counts) == 2:
        scores = margins * np.array([-1.0, 1.0])
        return [_label(node, scores, order=slice(None, None, -1)), Typed(scores, _FLOAT)]
    is_first, is_second = (side == np.arange(len(counts))[:, None] for side in pairs.T)
    won = is_positive(margins, False, node.builder)
    with exactly():
        votes = won.weighted_sums(won.positions()[:, None], 1.0 * is_first - is_second, node.builder.deadline)
        votes += is_second.sum(axis=1)
    return [_label(node, votes, is_whole=True), Typed(margins, _FLOAT)]


OPERATORS: dict[str, Operator] = {
    "ai.onnx.ml.ArrayFeatureExtractor": _array_feature_extractor,
    "ai.onnx.ml.Binarizer": _binarizer,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.LinearClassifier": _linear_classifier,
    "ai.onnx.ml.LinearRegressor": _linear_regressor,
    "ai.onnx.ml.Normalizer": _normalizer,
    "ai.onnx.ml.SVMClassifier": _svm_classifier,
    "ai.onnx.ml.SVMRegressor": _svm_regressor,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.ZipMap": _zip_map,
}

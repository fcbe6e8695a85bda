"""Real exports from skl2onnx, against scikit-learn's own predictions."""

import pickle

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import rsb
from onnx_graphs import assert_verified_near
from rsb.formats import box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.support import InputError

pytestmark = pytest.mark.filterwarnings("ignore")  # the fits are too short to converge

ROWS = np.random.default_rng(0).normal(1, 2, (60, 3)).astype(np.float32)
CLASSES = {
    "binary": (ROWS[:, 0] > ROWS[:, 1]).astype(int),
    "numbers": np.array([7, -1, 3])[ROWS.argmax(axis=1)],
    "names": np.array(["wolf", "bär", "owl"])[ROWS.argmax(axis=1)],
}
SMALL = {"hidden_layer_sizes": (6,), "solver": "lbfgs", "max_iter": 20, "random_state": 0}
CLASSIFIERS = {
    "mlp": lambda: MLPClassifier(**SMALL),
    "logistic": LogisticRegression,
    "liblinear": LinearSVC,
    "libsvm": lambda: SVC(kernel="linear"),
}


def exported(targets, *steps):
    # skl2onnx cannot export a pipeline that ends in LinearSVC.
    pipeline = (steps[-1] if isinstance(steps[-1], LinearSVC) else make_pipeline(*steps)).fit(ROWS, targets)
    return pipeline, to_onnx(pipeline, ROWS[:1])


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifier(kind, classes):
    pipeline, model = exported(CLASSES[classes], StandardScaler(), CLASSIFIERS[kind]())
    network, labels = pickle.loads(pickle.dumps(read_network(model))), pipeline.predict(ROWS)
    if classes == "names":
        labels = np.searchsorted(pipeline.classes_, labels)
    outputs = network.evaluate(ROWS)
    assert outputs[:, 0].tolist() == labels.tolist()
    assert_verified_near(model, ROWS[0].astype(float), 0, labels[0], 0.5)
    if hasattr(pipeline, "predict_proba"):
        np.testing.assert_allclose(outputs[:, 1:], pipeline.predict_proba(ROWS), atol=1e-4)
        unsure = outputs[:, 1:].max(axis=1).argmin()
        assert_verified_near(model, ROWS[unsure].astype(float), 1, outputs[unsure, 1], 0.01)

    # Between two rows of different classes, the label changes.
    ends, label = ROWS[[labels.argmin(), labels.argmax()]], np.eye(network.output_size)[0]
    witness = rsb.verify_box(model, ends.min(0), ends.max(0), [(-label, -labels.max())], timeout=20).witness
    assert pipeline.predict(witness.inputs[None]) == pipeline.classes_[-1]


@pytest.mark.parametrize("classes", ["binary", "names"])
@pytest.mark.parametrize(("kind", "activations"), [("mlp", ["relu"]), ("logistic", [])])
def test_labels_and_comparisons_of_probabilities_need_only_the_scores(kind, activations, classes):
    model = exported(CLASSES[classes], MinMaxScaler(), CLASSIFIERS[kind]())[1]
    network = read_network(model, arithmetic="exact" if classes == "binary" else "rounded")  # which keeps its sigmoid
    unit = np.eye(network.output_size)
    (case,) = cases_of(network, box_property(network, 0, 1, [(unit[0], 0), (unit[1] - unit[2], 0)], False))
    assert [layer.activation for layer in case.network.layers] == activations


@pytest.mark.parametrize(
    "regressor", [MLPRegressor(**SMALL), Ridge(), SVR(kernel="linear")], ids=["mlp", "ridge", "svr"]
)
def test_regressor(regressor):
    pipeline, model = exported(ROWS.sum(axis=1), StandardScaler(), regressor)
    assert_verified_near(model, ROWS[0].astype(float), 0, pipeline.predict(ROWS[:1]).item(), 0.001)


@pytest.mark.parametrize(
    ("classifier", "cause"), [(DecisionTreeClassifier(), "a verifier for trees"), (SVC(), "kernel_type='RBF'")]
)
def test_other_models_are_refused(classifier, cause):
    with pytest.raises(InputError, match=cause):
        read_network(exported(CLASSES["binary"], classifier)[1])

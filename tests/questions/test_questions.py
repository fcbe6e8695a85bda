"""Certified accuracy, the safe radius and an output's range, against exact answers."""

import csv
import json
import math
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit
from torch import nn

import rsb
from onnx_graphs import ML, Graph
from rsb.cli import main
from rsb.formats import Witness
from rsb.questions import Verifier
from rsb.questions.balls import Balls
from rsb.questions.bisection import narrowed
from rsb.support import NEVER, Deadline
from tiny import ABSOLUTE, Tiny

SAMPLE = Path(__file__).parents[1] / "samples/accuracy-1"
DUAL = {1: math.inf, 2: 2, math.inf: 1}
LINEAR = Tiny.random(0, (5, 3))
WEIGHT, BIAS = (part.astype(float) for part in LINEAR.layers[0])
POINTS = np.random.default_rng(0).normal(size=(12, 5))
FIRST_WINS = Tiny.of(([[1, 0], [0, 1]], [0, 0]))  # class 0 while x0 > x1
TABLE = "a,b,label\n1,0,=yes\n0.6,0.5,=yes\n0,1,no\n0.1,0.9,=yes\n0.25,2,no\n"  # at 0.1: two of them fail

norms = pytest.mark.parametrize("norm", DUAL)


def distances(points, labels, norm, mean=0.0, deviation=1.0, scale=1.0):
    """To the nearest other class of LINEAR; negative for a mistake."""
    scores = (points - mean) / deviation @ WEIGHT.T + BIAS
    return np.array(
        [
            min(
                (own[label] - own[rival])
                / np.linalg.norm((WEIGHT[label] - WEIGHT[rival]) * scale / deviation, DUAL[norm])
                for rival in {0, 1, 2} - {label}
            )
            for own, label in zip(scores, labels, strict=True)
        ]
    )


def statuses(accuracy):
    return [row.status for row in accuracy.rows]


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIRST_WINS.save("n.onnx")
    Path("d.csv").write_text(TABLE)
    return lambda line: (main(line.split() + ["--classes", "=yes", "no"] * (".csv" in line)), *capsys.readouterr())


@pytest.fixture
def searches(monkeypatch):
    seen, search = [], Verifier.search
    monkeypatch.setattr(Verifier, "search", lambda *arguments: seen.append(arguments[2]) or search(*arguments))
    return seen


@norms
def test_each_row_of_a_linear_classifier_gets_its_exact_status(norm):
    units = {"mean": np.linspace(-1, 1, 5), "deviation": np.linspace(0.5, 3, 5), "scale": np.array([1, 2, 0, 1, 0.5])}
    points = np.vstack([POINTS, POINTS[:1]])
    labels = ((points - units["mean"]) / units["deviation"] @ WEIGHT.T + BIAS).argmax(axis=1)
    labels[3] = (labels[3] + 1) % 3
    exact = distances(points, labels, norm, **units)
    for radius in np.median(exact) * np.array([0.999, 1.001]):
        found = rsb.certified_accuracy(LINEAR.model(), points, labels, radius=radius, norm=norm, threads=2, **units)
        assert (
            statuses(found) == np.select([exact < 0, exact < radius], ["misclassified", "broken"], "certified").tolist()
        )
        assert (found.certified, found.unbroken, found.clean) == ((exact > radius).mean(),) * 2 + (12 / 13,)
        for row in (row for row in found.rows if row.status == "broken"):
            step = row.witness * units["deviation"] + units["mean"] - points[row.row]
            assert np.linalg.norm(np.delete(step, 2) / [1, 2, 1, 0.5], norm) <= radius and abs(step[2]) < 1e-6
            assert (WEIGHT @ row.witness + BIAS).argmax() != labels[row.row]


def test_a_region_holds_the_whole_ball_and_a_witness_must_be_inside():
    pixels, mean, deviation, radius = np.arange(256), 0.1307, 0.3081, 2 / 255
    ends = [np.full(256, (end - mean) / deviation) for end in (0, 1)]
    balls = Balls((pixels / 255 - mean) / deviation, math.inf, np.full(256, 1 / deviation), *ends, mean / deviation)
    region = balls.region(radius, (rsb.formats.Goal(np.zeros((0, 1)), np.zeros(0), np.zeros(0, bool)),))
    for pixel, lower, upper in zip(pixels.tolist(), region.lower, region.upper, strict=True):
        lower, upper = (Fraction(end) * Fraction(deviation) + Fraction(mean) for end in (lower, upper))
        assert lower <= max(Fraction(pixel, 255) - Fraction(radius), 0) < lower + 1e-12
        assert upper >= min(Fraction(pixel, 255) + Fraction(radius), 1) > upper - 1e-12
    assert [region.goals[0].is_met(point, np.zeros(1)) for point in (balls.centre, region.upper)] == [True, False]


def test_only_images_are_clipped_unless_asked(capsys):
    """Class 1 needs a negative pixel."""
    graph = Graph((1, 1, 2, 2))
    graph.Gemm(graph.Flatten("x"), np.float32([[1, 0], [0, 0], [0, 0], [0, 0]]), np.float32([0.01, 0]))
    images = np.full((1, 1, 2, 2), 10, np.uint8)

    def status(data, **options):
        return statuses(rsb.certified_accuracy(graph.model(), data, [0], radius=0.1, **options))[0]

    assert [status(images), status(images / 255), status(images, clip=False)] == ["certified", "certified", "broken"]
    assert [status(images.reshape(1, 4) / 255, clip=clip) for clip in (None, (0, 1))] == ["broken", "certified"]
    assert "divided by 255; Linf balls, clipped to [0, 1]" in capsys.readouterr().err


def test_a_failing_row_loses_no_other_and_open_rows_are_tried_again(tmp_path, searches, monkeypatch):
    def run(**options):
        searches.clear()
        points = [[1.0, 0], [2, 0], [3, 0], [4, 0]]
        return rsb.certified_accuracy(FIRST_WINS.model(), points, [0] * 4, radius=0.1, out=tmp_path, **options)

    def faulty(self, network, region, *rest, search=Verifier.search):
        if (verdict := {2: "error", 3: "timeout", 4: "unknown"}.get(round(region.lower[0]))) == "error":
            raise RuntimeError("=boom")
        return rsb.Result(verdict, 0, 0, 0, 0) if verdict else search(self, network, region, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Verifier, "search", faulty)
        found = run()
    assert statuses(found) == ["certified", "error", "timeout", "unknown"]
    assert (found.certified, found.unbroken, found.rows[1].reason) == (0.25, 1, "RuntimeError: =boom")
    assert (statuses(run()), len(searches)) == (["certified", "certified", "timeout", "unknown"], 1)
    assert (run(timeout=100).certified, len(searches)) == (1, 2)


def test_the_command_resumes_after_a_cut_off_row_and_keeps_labels_as_text(command, searches):
    assert command("accuracy n.onnx d.csv --radius 1/10 --out o --limit 3")[0] == 0
    Path("o/rows.csv").write_text(Path("o/rows.csv").read_text()[:-12])
    searches.clear()
    status, printed, told = command("accuracy n.onnx d.csv --radius 0.1 --out o")
    assert (status, len(searches)) == (0, 2)
    assert printed.splitlines()[1] == "5 rows: 3 certified, 1 broken, 1 misclassified"
    assert "resuming with 2 done" in told
    rows = list(csv.DictReader(Path("o/rows.csv").read_text().splitlines()))
    assert [(row["label"], row["status"]) for row in rows[:2]] == [("'=yes", "certified"), ("'=yes", "broken")]
    assert np.diff(np.load("o/witness-1.npy")) >= 0


def test_no_label_is_matched_by_agreement():
    def clean(labels, **how):
        return rsb.certified_accuracy(FIRST_WINS.model(), np.eye(2), labels, radius=0.1, quiet=True, **how).clean

    assert [clean(labels) for labels in ([1, 0], ["1", "0"], np.array([1, 0], object), [0.0, 1.0])] == [0, 0, 0, 1]
    assert [clean(["Cat", "dog"], classes=classes) for classes in (["cat", "dog"], ["dog", "cat"])] == [1, 0]
    for labels in ["cat", "dog"], [1, -1]:
        with pytest.raises(rsb.InputError, match="but the classes are 0, 1; list them"):
            clean(labels)
    graph = Graph((1, 2))
    named = {"coefficients": [1.0, 0, 0, 1], "intercepts": [0.0, 0], "classlabels_strings": ["no", "yes"]}
    model = graph.model(graph.LinearClassifier("x", **named, domain=ML, outputs=2))
    for labels, share in (["no", "yes"], 1), (["yes", "no"], 0), (["yes", "yes"], 0.5):
        assert rsb.certified_accuracy(model, np.eye(2), labels, radius=0.1, quiet=True).certified == share


def test_a_threshold_is_not_guessed():
    (logit := Graph((1, 1))).Identity("x")
    (sigmoid := Graph((1, 1))).Sigmoid("x")
    clamped = Graph((1, 1))
    clamped.Clip(clamped.Sigmoid("x"), 1e-6, 0.999)
    with pytest.raises(rsb.InputError, match="a logit or a probability"):
        rsb.safe_radius(clamped.model(), [0.25], quiet=True)
    for graph, threshold in (logit, None), (sigmoid, None), (clamped, 0.5):
        found = rsb.safe_radius(graph.model(), [0.25], threshold=threshold, quiet=True)
        assert 0.248 < found.proved <= 0.25 < found.witnessed + 1e-6 < 0.252


def test_scores_of_several_tensors_or_inputs_are_not_joined():
    graph = Graph((1, 2))
    with pytest.raises(rsb.InputError, match=r"shapes \[1, 2\] and \[1, 2\]"):
        rsb.safe_radius(graph.model([graph.Relu("x"), graph.Neg("x")]), [1, 0])
    with pytest.raises(rsb.InputError, match=r"shapes \[1, 5, 3\]"):
        rsb.safe_radius(nn.Linear(4, 3), torch.zeros(5, 4))


def test_a_flat_network_takes_bytes_in_the_order_of_floats():
    images, network = np.random.default_rng(0).integers(0, 256, (20, 5, 5, 3), np.uint8), Tiny.random(0, (75, 4))
    weight, bias = network.layers[0]
    labels = (images.reshape(20, -1) / 255 @ weight.T + bias).argmax(axis=1)
    for data in images, images / 255:
        assert rsb.certified_accuracy(network.model(), data, labels, radius=0, quiet=True).clean == 1


def test_an_end_may_be_negative_with_an_exponent(command):
    assert command("range n.onnx --lower -1e-3 --upper 1e-3")[0] == 0


def test_the_first_format_still_resumes(command, searches):
    shutil.copytree(SAMPLE, "o")
    found = json.loads(command("accuracy o/network.onnx d.csv --radius 0.1 --out o --json")[1])
    assert (found["certified"], found["rows"][1]["label"], found["rows"][1]["status"]) == (0.6, "=yes", "broken")
    assert not searches


@pytest.mark.parametrize(
    "change, cause",
    [
        ("other.onnx d.csv", "network"),
        ("n.onnx other.csv", "data"),
        ("n.onnx relabelled.csv", "labels"),
        ("n.onnx d.csv --radius 0.2", "radius"),
        ("n.onnx d.csv --norm 2", "norm"),
        ("n.onnx d.csv --std 2", "normalisation"),
        ("n.onnx d.csv --scale 2", "scale"),
        ("n.onnx d.csv --clip 0 2", "clipping"),
        ("n.onnx d.csv --arithmetic exact", "arithmetic"),
    ],
)
def test_a_folder_takes_no_other_question(command, change, cause):
    Tiny.of(([[2, 0], [0, 2]], [0, 0])).save("other.onnx")
    Path("other.csv").write_text(TABLE.replace("0.6", "0.7"))
    Path("relabelled.csv").write_text(TABLE.replace("0.9,=yes", "0.9,no"))
    command("accuracy n.onnx d.csv --radius 0.1 --out o")
    before, line = Path("o/rows.csv").read_bytes(), f"accuracy --radius 0.1 --out o {change}"
    assert command(line) == (1, "", f"rsb: o: holds results with other {cause}; change --out or pass --overwrite\n")
    assert Path("o/rows.csv").read_bytes() == before
    assert command(f"{line} --overwrite")[0] == 0


@pytest.mark.parametrize(
    "line, message",
    [
        ("accuracy n.onnx d.csv --radius 1 --ignore label", "d.csv: an accuracy needs labels"),
        ("accuracy n.onnx d.csv --radius 1 --clip 0 1", "d.csv: row 4 has values outside the clipping to [0, 1]"),
        ("accuracy n.onnx pickled.npy --radius 1", "pickled.npy: not an .npy file of a plain array"),
        ("accuracy n.onnx d.csv --radius 1 --out taken", "taken: already holds rows.csv"),
        ("radius n.onnx d.csv --row 5", "d.csv: --row must be a whole number from 0 to 4"),
        ("range n.onnx --lower 0 --upper 1 --output 2", "output must be a whole number from 0 to 1"),
        ("range n.onnx --lower 0 2 --upper 1", "lower is above upper for input 1"),
        ("range n.onnx --lower 0 0 0 --upper 1", "lower has 3 values, but there are 2 inputs"),
        ("range n.onnx --lower 0", "a region needs lower and upper"),
    ],
)
def test_bad_input_gets_one_line(command, line, message):
    np.save("pickled.npy", np.array([{}]))
    Path("taken").mkdir()
    Path("taken/rows.csv").write_text("mine")
    status, printed, told = command(line)
    assert (status, printed, told.count("\n"), Path("taken/rows.csv").read_text()) == (1, "", 1, "mine")
    assert message in told


@norms
def test_the_safe_radius_of_a_linear_classifier(norm):
    label = int((WEIGHT @ (POINTS[0] / 2) + BIAS).argmax())
    [exact] = distances(POINTS[:1], [label], norm, deviation=2)
    found = rsb.safe_radius(LINEAR.model(), POINTS[0], norm=norm, deviation=2, tolerance=1e-4, timeout=None)
    assert found.proved < exact < found.witnessed + 1e-6 and found.witnessed - found.proved <= 1e-4
    assert np.linalg.norm(2 * found.witness.inputs - POINTS[0], norm) == pytest.approx(found.witnessed)
    assert found.witness.outputs.argmax() != label or np.ptp(np.sort(found.witness.outputs)[-2:]) == 0


def test_radii_with_no_threshold():
    model, constant = FIRST_WINS.model(), Tiny.of(([[1e-9, 0], [0, 0]], [1, 0])).model()
    wrong, clipped = rsb.safe_radius(model, [1, 0], 1), rsb.safe_radius(constant, [1, 0], clip=(0, 1))
    assert (wrong.proved, wrong.witnessed, clipped.proved, clipped.witnessed) == (0, 0, math.inf, math.inf)
    with pytest.raises(rsb.InputError, match="holds 7, but the classes are 0, 1"):
        rsb.safe_radius(model, [1, 0], 7)


@pytest.mark.parametrize("verdict, reason", [("timeout", "the limit on work was reached"), ("unknown", "why")])
def test_searches_that_decide_nothing_leave_a_wider_bracket(verdict, reason):
    def search(point, work):
        if abs(point - 3) < 0.5:
            return rsb.Result(verdict, 0, 0, 0, 0, reason="why")
        witness = Witness(np.zeros(1), np.array(point)) if point > 3 else None
        return rsb.Result("sat" if witness else "unsat", 0, 0, 0, 0, witness)

    found = narrowed(rsb.Bracket(0, math.inf), search, lambda one: (one.outputs.item(), one), 1, 0.01, NEVER, 1e10)
    assert (2.49 < found.proved <= 2.5, 3.5 <= found.witnessed < 3.51, found.reason) == (True, True, reason)


def test_the_cheap_round_goes_on_until_it_has_proved_something():
    """Here the first step is far too long, and any search with work would use up the time."""
    deadline = Deadline(1e6)

    def search(point, work):
        deadline.charge(1e6 * bool(work))
        witness = Witness(np.zeros(1), np.array(point)) if point > 20 else None
        return rsb.Result("sat" if witness else "unsat" if point < 0.1 else "timeout", 0, 0, 0, 0, witness)

    found = narrowed(rsb.Bracket(0, math.inf), search, lambda one: (one.outputs.item(), one), 8, 1e-3, deadline, None)
    assert 0.07 < found.proved < 0.1


def assert_brackets(found, least, greatest, tolerance=1e-3):
    for side, end, exact in (1, found.least, least), (-1, found.greatest, greatest):
        assert side * end.proved <= side * exact <= side * end.witnessed + 1e-6
        assert abs(end.proved - end.witnessed) <= tolerance and end.witnessed in end.witness.outputs


@pytest.mark.parametrize("strategy", [None, lambda subproblem: rsb.Upb()(subproblem)])
def test_the_range_of_a_relu_network(strategy):
    tiny = Tiny.random(3, (3, 4, 3, 2))
    found = rsb.output_range(tiny.model(), -1, 1, 1, strategy=strategy, timeout=None)
    assert_brackets(found, tiny.least([0, 1]), -tiny.least([0, -1]))


@norms
def test_the_range_behind_a_softmax(norm):
    graph, weight = Graph((1, 5)), WEIGHT[:2].T.astype(np.float32)
    graph.Softmax(graph.MatMul("x", weight))
    middle, reach = POINTS[0] @ (slope := WEIGHT[0] - WEIGHT[1]), 0.3 * np.linalg.norm(slope, DUAL[norm])
    found = rsb.output_range(graph.model(), centre=POINTS[0], radius=0.3, norm=norm, timeout=None)
    assert_brackets(found, expit(middle - reach), expit(middle + reach))


def test_a_range_with_no_time_claims_nothing():
    found = rsb.output_range(ABSOLUTE.model(), -1, 2, timeout=1e-9)
    assert str(found.greatest) == "proved inf, witnessed 0.5 (the time limit was reached)"


def test_printed_ends_are_rounded_outward():
    assert str(rsb.Bracket(0.123456789, 0.20000001)) == "proved 0.1234567, witnessed 0.2000001"
    assert str(rsb.Bracket(0.20000001, 0.123456789)) == "proved 0.2000001, witnessed 0.1234567"


def test_the_commands_for_a_radius_and_a_range(command):
    radius = json.loads(command("radius n.onnx d.csv --row 2 --norm l2 --json")[1])
    assert 0.706 < radius["proved"] < 0.5**0.5 <= radius["witnessed"] + 1e-9 < 0.709
    np.save("upper.npy", [1, 3])
    found = json.loads(command("range n.onnx --lower -2 --upper upper.npy --output 1 --json")[1])
    assert [found[end]["witnessed"] for end in found] == pytest.approx([-2, 3], abs=1e-3)


def module_of(dtype=torch.float32):
    """LINEAR, but only in evaluation mode."""
    module = nn.Sequential(nn.Dropout(), nn.Linear(5, 3), nn.BatchNorm1d(3, eps=1e-12), nn.Softmax(1)).to(dtype)
    module[1].load_state_dict({"weight": torch.tensor(WEIGHT), "bias": torch.tensor(BIAS)})
    module[3].eval()
    return module


@pytest.mark.parametrize("kind", ["tensors", "dataset", "loader"])
def test_a_module_is_verified_as_it_evaluates_and_left_as_it_was(kind, capfd):
    module, labels = module_of(torch.float64), (POINTS @ WEIGHT.T + BIAS).argmax(axis=1)
    tensors = torch.tensor(POINTS, requires_grad=True), torch.tensor(labels)
    dataset = torch.utils.data.TensorDataset(*tensors)
    data = {"tensors": tensors, "dataset": [dataset], "loader": [torch.utils.data.DataLoader(dataset, 5)]}[kind]
    found = rsb.certified_accuracy(module, *data, radius=0.3, quiet=True)
    assert statuses(found) == np.where(distances(POINTS, labels, math.inf) > 0.3, "certified", "broken").tolist()
    assert [part.training for part in module.modules()] == [True] * 4 + [False]
    assert (module[1].weight.dtype, module[2].num_batches_tracked, capfd.readouterr()) == (torch.float64, 0, ("", ""))


def test_the_verifier_takes_a_module_whose_shape_it_knows():
    module, first = module_of(), torch.zeros(5)
    share = module_of().eval()(first[None])[0, 0].item()
    for limit, verdict in (share - 0.1, "unsat"), (share, "sat"):
        assert rsb.verify_box(module, first - 0.01, first + 0.01, [([1, 0, 0], limit)]).verdict == verdict
    for shape, message in (None, "needs the shape of its input"), ((1, 4), r"fails on an input of the shape \[1, 4\]"):
        with pytest.raises(rsb.InputError, match=message):
            rsb.verify(module, "unread.vnnlib", shape=shape)


def test_a_trace_that_keeps_one_branch_or_a_constant_is_not_verified(monkeypatch):
    class Branching(nn.Module):
        def forward(self, x):
            return x + 1 if x.sum() >= 0 else x - 9

    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x + self.calls

    def tracing_only(*arguments, dynamo, export=torch.onnx.export, **options):
        assert not dynamo, "it takes seconds to refuse"
        return export(*arguments, dynamo=dynamo, **options)

    monkeypatch.setattr(torch.onnx, "export", tracing_only)
    for module, message in (Branching(), "cannot export"), (Counting(), "other outputs"):
        with pytest.raises(rsb.InputError, match=message):
            rsb.verify_box(module, [-1], [1], [([1], -5)])

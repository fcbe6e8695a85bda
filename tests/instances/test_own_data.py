"""How a user's data are understood: the boxes and goals that come of them, or the line that refuses them."""

import numpy as np
import onnx
import pandas as pd
import pytest

from onnx_graphs import Graph
from rsb import InputError
from rsb.instances import Reading, open_source
from tiny import Tiny

TINY = Tiny.of(([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 0, 0]), ([[1, 0, 0], [0, 1, 0]], [0, 0]))
ROWS = np.array([[1.5, 0.25, 7], [0.5, 2.75, 8], [3.5, 1.25, 9], [0.25, 4.5, 6]])
CLASSES = np.array([0, 1, 0, 1])
FRAME = pd.DataFrame(ROWS, columns=["age", "dose", "size"])
PLAIN = FRAME.assign(label=CLASSES).to_csv(index=False)


@pytest.fixture
def opened(tmp_path):
    def open_data(content, name="data.csv", model=None, **flags):
        file = tmp_path / name
        if isinstance(content, dict):
            np.savez(file, **content)
        elif isinstance(content, np.ndarray):
            np.save(file, content)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        onnx.save(model or TINY.model(), tmp_path / "net.onnx")
        return open_source(tmp_path / "net.onnx", file, Reading(**flags), tmp_path / "out")

    return open_data


def centres(source):
    return np.array([source.around(row).centre for row in source.usable])


def is_unsafe(source, row, outputs):
    return any(goal.is_met(ROWS[row], np.array(outputs, float)) for goal in source.around(row).goals)


def taking(*shape):
    graph = Graph((1, *shape))
    graph.MatMul(graph.Relu(graph.Flatten("x")), np.eye(np.prod(shape), 2, dtype=np.float32))
    return graph.model()


TABLES = {
    "plain": PLAIN,
    "pandas index": FRAME.assign(label=CLASSES).to_csv(),
    "unnamed columns": pd.DataFrame(ROWS).assign(target=CLASSES).to_csv(),
    "no header": PLAIN.partition("\n")[2],
    "Excel in Germany": "\ufeff" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "savetxt": "# " + PLAIN.replace(",", " "),
    "title and empty rows": f"Trial 4\n\n{PLAIN},,,\n\n",
    "two files joined": PLAIN + PLAIN,
    "id and words": FRAME.assign(id=[7, 3, 9, 4], sick=["Yes", "no", "yes", "No"]).to_csv(index=False),
    "signs first": pd.concat([pd.DataFrame({"y": 1 - 2 * CLASSES}), FRAME], axis=1).to_csv(index=False),
    "one-hot": FRAME.assign(label_0=CLASSES == 0, label_1=CLASSES == 1).to_csv(index=False),
}


@pytest.mark.parametrize("form", TABLES)
def test_each_form_of_a_table_gives_the_same_rows(opened, form):
    source = opened(TABLES[form])
    np.testing.assert_array_equal(centres(source), ROWS)
    assert "a classifier that gets 100%" in source.summary


@pytest.mark.parametrize(
    ("content", "name", "flags"),
    [
        (ROWS.astype(np.float16), "a.npy", {}),
        (np.asfortranarray(ROWS.astype(">f8")), "a.npy", {}),
        ({"X": ROWS, "y": CLASSES}, "a.npz", {}),
        ({"a": -ROWS, "b": ROWS, "c": CLASSES}, "a.npz", {"inputs": "b", "labels": ["c"]}),
        (FRAME.assign(a=1, b=CLASSES).to_csv(index=False), "a.csv", {"ignore": ["4"], "labels": ["B"]}),
    ],
)
def test_arrays_and_named_parts_give_the_same_rows(opened, content, name, flags):
    np.testing.assert_array_equal(centres(opened(content, name, **flags)), ROWS)


def test_labels_from_another_file_drop_the_rows_that_the_network_gets_wrong(opened, tmp_path):
    np.save(tmp_path / "y.npy", [0, 1, 1, 1])
    assert opened(ROWS, "x.npy", labels=[str(tmp_path / "y.npy")]).usable.tolist() == [0, 1, 3]


def test_a_box_follows_each_features_spread_within_the_range_of_the_data(opened):
    (region,) = opened(PLAIN).around(1).within(0.5).regions
    np.testing.assert_allclose(region.lower, np.maximum(ROWS[1] - ROWS.std(0) / 2, ROWS.min(0)), rtol=1e-6)
    np.testing.assert_allclose(region.upper, ROWS[1] + ROWS.std(0) / 2, rtol=1e-6)
    (region,) = opened(PLAIN, scale=[4, 0, 2], no_clip=True, mean=[1], deviation=[2]).around(1).within(0.5).regions
    assert (region.lower.tolist(), region.upper.tolist()) == ([-1.25, 0.875, 3], [0.75, 0.875, 4])
    np.testing.assert_allclose(centres(opened(ROWS, "a.npy", standardise=True)), (ROWS - ROWS.mean(0)) / ROWS.std(0))


def test_a_classifier_must_keep_its_class(opened):
    source = opened(PLAIN)
    assert [is_unsafe(source, 1, outputs) for outputs in ([0, 1], [1, 1], [2, 1])] == [False, True, True]
    logit = Tiny.of(TINY.layers[0], ([[-1, 1, 0]], [0])).model()
    source = opened(PLAIN, model=logit)
    assert [is_unsafe(source, row, [0.1]) for row in (0, 1)] == [True, False]


def test_a_regression_must_stay_near_its_outputs(opened):
    source = opened(ROWS, "a.npy", tolerance=[0.5, 1])
    tries = [1.9, 1.2], [1.1, -0.7], [2, 0.25], [1.5, -0.75]
    assert [is_unsafe(source, 0, outputs) for outputs in tries] == [False, False, True, True]
    table, age = FRAME.assign(target=3 * ROWS[:, 0]), Tiny.of(TINY.layers[0], ([[1, 0, 0]], [0])).model()
    summary = opened(table.to_csv(), model=age).summary
    assert summary.endswith(f"tolerance {ROWS[:, 0].std() / 2:.3g}, whose correlation with column 'target' is 1.00")
    assert (
        "check the order of the features"
        in opened(table[["dose", "age", "size", "target"]].to_csv(), model=age).summary
    )


def test_features_with_trailing_axes_take_a_mean_each(opened):
    values, means = np.random.default_rng(0).random((269, 30, 1, 1)), np.arange(30.0)
    source = opened(values, "a.npy", taking(30, 1, 1), mean=means.tolist())
    np.testing.assert_allclose(centres(source), values[:, :, 0, 0] - means)
    pixels = (values * 255).astype(np.uint8)
    source = opened({"images": pixels, "labels": np.zeros(269, int)}, "a.npz", taking(30, 1, 1), mean=means.tolist())
    box = source.around(5).within(0).regions[0]
    np.testing.assert_allclose(box.lower, pixels[5].ravel() / 255 - means, atol=1e-5)


@pytest.mark.parametrize("stored_last", [False, True])
@pytest.mark.parametrize("taken_last", [False, True])
@pytest.mark.parametrize("channels", [3, 6])
def test_the_networks_shape_decides_where_the_channels_are(opened, channels, stored_last, taken_last):
    first, means = np.random.default_rng(0).random((4, channels, 2, 5)), np.arange(channels) + 0.5
    stored = np.moveaxis(first, 1, -1) if stored_last else first
    taken = first - means[:, None, None]
    taken = np.moveaxis(taken, 1, -1) if taken_last else taken
    source = opened(stored, "a.npy", taking(*taken.shape[1:]), mean=means.tolist())
    np.testing.assert_allclose(centres(source), taken.reshape(4, -1))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (PLAIN.replace("2.75", ""), "a.csv", "line 3, column 'dose': the value is missing"),
        (PLAIN.replace("2.75", "2.75mg"), "a.csv", "line 3, column 'dose': '2.75mg' is not a number"),
        (PLAIN.replace("2.75", "1e39"), "a.csv", "line 3, column 'dose': '1e39' is too large"),
        (PLAIN.replace("2.75", "2,75"), "a.csv", "line 3: has 5 cells, but the table has 4 columns"),
        (PLAIN + "Total,1,2,3\n", "a.csv", "line 6: 'Total' seems to start a row of totals"),
        ("a;b;c\n1.234;2;3\n4;5;6\n", "a.csv", "line 2, column 'a': '1.234' may have decimals or thousands"),
        (FRAME.assign(sex=[0, 0, 1, 1]).to_csv(index=False), "a.csv", "has 4 columns, but the network has 3 inputs"),
        (FRAME.assign(note=[*"abcd"]).to_csv(index=False), "a.csv", "there is text in column 'note'"),
        (FRAME.assign(label=1 - CLASSES).to_csv(), "a.csv", "gets none of the labels in column 'label' right"),
        (PLAIN.encode("utf-16"), "a.csv", "not UTF-8"),
        ("", "a.csv", "holds no row of numbers"),
        (PLAIN, "a.xlsx", "must be a .csv, .npy or .npz file"),
        (PLAIN, "a.npy", "not an .npy file"),
        (np.array([{}]), "a.npy", "not an .npy file of a plain array"),
        (np.where(ROWS == 9, np.nan, ROWS), "a.npy", "holds nan at [2, 2]"),
        (ROWS.T, "a.npy", "a row has 4 values (the shape is [3, 4]), but the network has 3 inputs"),
        (np.ones((4, 3)), "a.npy", "no input may move"),
        ({"x": ROWS, "y": CLASSES[1:]}, "a.npz", "`y` has 3 rows, but the data have 4"),
    ],
    ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value[:20],
)
def test_bad_data_get_one_line_with_the_file_and_the_cause(opened, tmp_path, content, name, cause):
    with pytest.raises(InputError) as refusal:
        opened(content, name)
    (line,) = str(refusal.value).splitlines()
    assert line.startswith(str(tmp_path / name))
    assert cause in line


def labelling():
    graph = Graph((1, 3))
    probabilities = graph.Softmax(graph.Mul("x", [1.0, 1.0, 0.2]))
    return graph.model([graph.Gather(np.array([4, 9, 1]), graph.ArgMax(probabilities, axis=1)), probabilities])


@pytest.mark.parametrize(
    ("labels", "usable"), [([4, 9, 4, 4], [0, 1, 2]), (["low", "high", "low", "high"], [0, 1, 2, 3])]
)
def test_a_network_that_gives_its_label_must_keep_it(opened, labels, usable):
    source = opened(FRAME.assign(label=labels).to_csv(index=False), model=labelling(), labels=("label",))
    assert source.usable.tolist() == usable
    assert [is_unsafe(source, 0, [label, 0, 1, 0]) for label in (1, 4, 9)] == [True, False, True]
    assert [is_unsafe(source, 1, [label, 0, 1, 0]) for label in (1, 4, 9)] == [True, True, False]


def test_integer_inputs_need_specifications(opened):
    graph = Graph((1, 3), dtype=np.uint8)
    with pytest.raises(InputError, match=r"input 'x' has the type uint8.*folder of specifications"):
        opened(PLAIN, model=graph.model(graph.Cast("x", to=onnx.TensorProto.FLOAT)))


def test_a_probability_is_not_held_against_zero(opened):
    graph = Graph((1, 3))
    graph.HardSigmoid(graph.MatMul("x", np.float32([[-1], [1], [0]])))
    with pytest.raises(InputError, match=r"a logit or a probability.*--threshold"):
        opened(PLAIN, model=graph.model())
    for table in PLAIN, FRAME.to_csv(index=False):
        source = opened(table, model=graph.model(), threshold=0.5)
        assert source.usable.tolist() == [0, 1, 2, 3]
        unsafe = [is_unsafe(source, row, [score]) for row in (0, 1) for score in (0.49, 0.51)]
        assert unsafe == [False, True, True, False]
    with pytest.raises(InputError, match="is for --task classification"):
        opened(PLAIN, model=graph.model(), threshold=0.5, task="regression")
    with pytest.raises(InputError, match="a single score"):
        opened(PLAIN, threshold=0.5)

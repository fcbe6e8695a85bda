import itertools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from onnx import numpy_helper
from scipy.optimize import linprog

import rsb
from rsb import InputError
from rsb.bounds.kernel import certify, view
from rsb.compiled import METER
from rsb.instances import TABULAR_DIRECTORY, TABULAR_SUITES, BoxInstance, load_suite, tiny_instance
from rsb.tabular import store, suites
from rsb_agents import SearchVecEnv
from rsb_env import REWARDS, BranchingEnv, Graph, Tables, TabularEnv
from tiny import Tiny

FIVE_NEURONS = (900004, 0.0187, 0.107223), (900011, 0.0409, -0.099568)  # two layers, and three


@pytest.fixture(scope="module")
def sample():
    return Tables(load_suite("tabular-sample")[:4])


def every_field(step):
    return (
        step.parent_bound / step.root_bound + min(step.bounds) - 2 * step.continues[0] - step.continues[1] - step.depth
        - step.lookaheads / 7 - step.work / 1e6 - step.root_work - step.move.candidate / 50 - step.subproblems
    )  # fmt: skip


def plain_bounds(instance, unstable):
    """For each set of fixed neurons, from the file's own weights and the intervals alone."""
    weights = [numpy_helper.to_array(one).astype(float) for one in instance.network.graph.initializer]
    inputs, count, first = len(weights[0]), len(unstable.id), len(weights[0])
    values, rows = np.eye(inputs, inputs + count + 1), {}  # over the inputs, the unstable outputs, and a one
    centre, one = np.zeros(inputs), np.eye(inputs + count + 1)[-1]
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        z, at_centre = weight.T @ values + np.outer(bias, one), centre @ weight + bias
        values, centre = z * (at_centre > 0)[:, None], at_centre.clip(0)
        for place in np.flatnonzero((first <= unstable.id) & (unstable.id < first + len(z))):
            rows[place], values[unstable.id[place] - first] = (
                z[unstable.id[place] - first],
                np.eye(len(one))[inputs + place],
            )
        first += len(z)
    bounds, box = {}, [(instance.lower, instance.upper)] * inputs + [(0, None)] * count + [(1, 1)]
    for fixed in itertools.product(range(3), repeat=count):
        at_most_zero = []
        for place, (digit, lower, upper) in enumerate(zip(fixed, unstable.lower, unstable.upper, strict=True)):
            own, h = rows[place], np.eye(len(one))[inputs + place]
            at_most_zero += [own - h, h - upper / (upper - lower) * (own - lower * one), *[[], [h - own], [h]][digit]]
        found = linprog(z[0], at_most_zero, np.zeros(len(at_most_zero)), bounds=box)
        bounds[fixed] = found.fun - instance.unsafe[0][1][0] if found.success else np.inf
    return bounds


def trees(bounds, fixed, discount):
    """The size and the return of every tree. A split earns its closed children, less a tenth of its neuron's place."""
    if bounds[fixed] > 0:
        return {(0, 0.0)}
    found = set()
    for place in (place for place, digit in enumerate(fixed) if not digit):
        children = [(*fixed[:place], digit, *fixed[place + 1 :]) for digit in (1, 2)]
        reward = sum(bounds[child] > 0 for child in children) - place / 10
        for (size, value), (other, more) in itertools.product(*(trees(bounds, child, discount) for child in children)):
            found.add((2 + size + other, round(reward + discount * (value + more), 9)))
    return found


@pytest.mark.parametrize("row", FIVE_NEURONS)
def test_bounds_and_optima_are_those_of_plain_enumeration(row):
    table = (tables := Tables([instance := tiny_instance(*row)])).table(0)
    bounds, ids = plain_bounds(instance, table.root.candidates), table.ids.tolist()
    tabled = dict(zip(map(tuple, table.graph().fixed.tolist()), table.bounds, strict=True))
    assert tabled == pytest.approx({fixed: bound for fixed, bound in bounds.items() if bound <= 0}, abs=1e-7)
    listed = trees(bounds, (0,) * 5, 0.5)
    assert table.smallest[0] == min(listed)[0] < max(listed)[0]
    (optimum,) = tables.optima(0, lambda step: 2 - sum(step.continues) - ids.index(step.move.candidate) / 10, [0.5])
    best = max(value for _, value in listed)
    assert optimum.q[0].max() == pytest.approx(best)
    sizes = [size for size, value in listed if value == best]
    assert min(sizes) <= optimum.subproblems <= max(sizes)


def test_the_multipliers_behind_the_features_give_the_bound(sample):
    table = sample.table(0)
    for row in range(0, len(table), 37):
        subproblem = table.subproblem(row)
        folded, state = subproblem.folded, subproblem.node.state
        multipliers, scratch = view(folded, state).multiplier.astype(float), np.zeros(folded.inputs + folded.neurons)
        confirmed = certify.call(
            folded, subproblem.problem.objective, state, multipliers, np.ones(1), scratch, METER.counts
        )
        assert confirmed == pytest.approx(subproblem.bound, abs=1e-6)


def test_the_order_of_the_splits_changes_nothing(sample):
    table, env = sample.table(1), TabularEnv(sample)
    fixed = table.graph().fixed[row := int(np.flatnonzero(table.graph().depths == 3)[5])]
    for order in itertools.permutations(np.flatnonzero(fixed)):
        subproblem = table.root
        for place in order:
            subproblem = subproblem.probe(rsb.Split(int(table.ids[place]))).children[fixed[place] - 1]
        assert (table.row_of(subproblem), subproblem.depth) == (row, 3)
        assert data_equivalence(env.observer(subproblem), env.observer(table.subproblem(row)), exact=True)


@pytest.mark.parametrize("move", [rsb.Cut(), rsb.Tighten(), rsb.Optimise(5), rsb.Rebound(1), rsb.Attack(1), None])
def test_a_table_refuses_all_other_moves(sample, move):
    root = sample.table(0).root
    move = move or rsb.Split(int(root.candidates.id[0]), at=float(root.candidates.upper[0]) / 2)
    with pytest.raises(rsb.IllegalMove, match="a table holds only"):
        root.probe(move)


def test_it_has_the_spaces_of_branching_and_offers_every_free_neuron(sample):
    env, real = gymnasium.make("rsb_env:Tabular-v0", instances=sample).unwrapped, BranchingEnv([])
    assert (env.observation_space, env.action_space) == (real.observation_space, real.action_space)
    check_env(env, skip_render_check=True)
    assert env.reset(seed=0)[0]["mask"].sum() == 9
    env.step(8)
    assert data_equivalence(pickle.loads(pickle.dumps(env)).step(1), env.step(1), exact=True)


def test_regrets_sum_to_the_excess_in_every_form(sample):
    vector, random = gymnasium.make_vec("rsb_env:Tabular-v0", 4, instances=sample), np.random.default_rng(0)
    options = [{"instance": index} for index in range(4)]
    singles, sb3 = [TabularEnv(sample) for _ in options], SearchVecEnv("Tabular-v0", 4, instances=sample)
    sb3.set_options(options)
    (
        vector.reset(options=options),
        sb3.reset(),
        [env.reset(options=own) for env, own in zip(singles, options, strict=True)],
    )
    regrets, playing = np.zeros(4), set(range(4))
    while playing:
        observations, *_, info = vector.step(actions := random.integers(5, size=4))
        infos = sb3.step(actions)[3]
        for index in sorted(playing):
            observation, _, ended, _, own = singles[index].step(actions[index])
            assert 0 <= own["regret"] == info["regret"][index] == infos[index]["regret"]
            assert own["work"] == info["work"][index]
            np.testing.assert_array_equal(observation["features"], observations["features"][index])
            regrets[index] += own["regret"]
            if ended:
                assert (own["verdict"], regrets[index]) == (
                    "unsat",
                    own["subproblems"] - sample.table(index).smallest[0],
                )
                playing.remove(index)
    assert regrets.all()


@pytest.mark.parametrize(
    ("reward", "observation"),
    [
        *((name, "shortlist") for name in REWARDS),
        (every_field, "shortlist"),
        (every_field, Graph(actions=12, nodes=64)),
    ],
)
def test_the_optimal_values_meet_the_bellman_equation_in_the_env(reward, observation):
    env = TabularEnv([tiny_instance(*FIVE_NEURONS[0])], observation, reward)
    env.reset(seed=0)
    values, steps, ended = [], [], False
    while not ended:
        q = env.optimal_values(0.9)
        assert np.isfinite(q).tolist() == env.action_masks().tolist()
        _, earned, ended, _, info = env.step(q.argmax())
        values.append(q.max())
        steps.append((earned, sum(info["successor_masks"])))
    waiting = []
    for value, (earned, children) in zip(reversed(values), reversed(steps), strict=True):
        waiting.append(earned + 0.9 * sum(waiting.pop() for _ in range(children)))
        assert waiting[-1] == pytest.approx(value)


def test_ties_are_drawn_at_random(sample):
    graph, env, random = sample.table(2).graph(), TabularEnv(sample), np.random.default_rng(0)
    assert sample.optima(2, "bound_improvement", [1])[0].subproblems == pytest.approx(graph.tree_size())
    vector = gymnasium.make_vec("rsb_env:Tabular-v0", 500, instances=sample, weights=[0, 0, 1, 0])
    observations, sizes = vector.reset(seed=0)[0], np.zeros(500)
    while not sizes.all():
        observations, _, ended, _, info = vector.step(random.integers(observations["mask"].sum(-1).clip(1)))
        sizes = np.where(ended & (sizes == 0), info["subproblems"], sizes)
    assert abs(sizes.mean() - graph.tree_size()) < 4 * sizes.std() / 500**0.5
    with pytest.raises(InputError, match="discount must be from 0 to 1"):
        env.reset(), env.optimal_values(1.5)


def test_the_suites_share_no_network_and_begin_as_they_are_drawn():
    names = [[instance.name for instance in load_suite(suite)] for suite in TABULAR_SUITES]
    assert len(set(itertools.chain(*names))) == sum(map(len, names)) == 732
    (seed, radius, limit), first = next(suites.rows_of("tabular-sample")), load_suite("tabular-sample")[0]
    assert (f"tiny-{seed}", radius, limit) == (first.name, first.upper, pytest.approx(first.unsafe[0][1][0], abs=2e-6))


def test_the_shipped_tables_are_those_of_today():
    instances = load_suite("tabular-sample")
    assert {path.name for path in TABULAR_DIRECTORY.glob("*.npz")} == set(map(store.file_name, instances))
    table, built = store.stored_table(instances[0]), store.built("", store.root_of(instances[0]))
    assert table.smallest.tolist() == built.smallest.tolist()
    np.testing.assert_allclose(table.bounds, built.bounds[built.solved_by], atol=1e-7)


def test_a_table_is_built_once_and_a_damaged_one_again(tmp_path, monkeypatch):
    monkeypatch.setenv("RSB_CACHE_DIR", str(tmp_path))
    instance, builds, build = tiny_instance(*FIVE_NEURONS[0]), [], store.built
    monkeypatch.setattr(store, "built", lambda *arguments: builds.append(1) or build(*arguments))
    bounds = store.stored_table(instance).bounds
    assert (store.stored_table(instance).bounds.tolist(), len(builds)) == (bounds.tolist(), 1)
    (file,) = (tmp_path / "tables").iterdir()
    other = (TABULAR_DIRECTORY / store.file_name(load_suite("tabular-sample")[0])).read_bytes()
    file.write_bytes(file.read_bytes().replace(bounds[:1].tobytes(), bytes(8)))
    assert (store.stored_table(instance).bounds.tolist(), len(builds)) == (bounds.tolist(), 2)
    file.write_bytes(other)
    assert (store.stored_table(instance).bounds.tolist(), len(builds)) == (bounds.tolist(), 3)


@pytest.mark.parametrize(
    ("instance", "cause"),
    [
        (tiny_instance(900004, 0.0187, 5.0), "a property that holds, and this one is sat"),
        (tiny_instance(900004, 0.0187, -5.0), "needs no split"),
        (tiny_instance(900004, 1.0, 0.0), "unstable neurons, and a table takes 12"),
        (BoxInstance(Tiny.random(0).model(), -1, 1, [([[1, 0]], [9])]), "needs exact arithmetic"),
        (
            BoxInstance(Tiny.random(0, activation="Sigmoid").model(), -1, 1, [([[1, 0]], [9])], arithmetic="exact"),
            "ReLUs",
        ),
    ],
)
def test_an_instance_that_can_have_no_table_is_refused(instance, cause):
    with pytest.raises(InputError, match=f"{instance.name}: .*{cause}"):
        TabularEnv([instance]).reset()


def test_the_instances_that_an_env_draws_do_not_depend_on_its_actions(sample):
    def drawn(action):
        env, names, longest = TabularEnv(sample, reward="resolved", dive=True), [], 0
        for episode in range(6):
            names.append(env.reset(seed=None if episode else 0)[1]["instance"])
            while not env.step(action(env))[2]:
                longest = max(longest, env.episode.moves)
        return names, longest

    (names, longest), (others, shorter) = drawn(lambda env: env.optimal_values().argmax()), drawn(lambda env: 0)
    assert names == others
    assert shorter < 64 < longest  # the sides of a dive are drawn 64 at a time

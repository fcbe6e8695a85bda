"""Fitting the GCN to FSB's scores of the unstable neurons, before any reinforcement learning."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.stats import spearmanr
from stable_baselines3.common.logger import Logger
from torch import Tensor

from rsb.search import Search, Subproblem
from rsb.strategies.features import adjacency_of, graph_of, objective_features
from rsb.strategies.heuristics import Fsb
from rsb.strategies.policies import GraphEncoder, GraphSettings
from rsb.support import NEVER
from rsb_agents.networks import Gcn
from rsb_agents.settings import PretrainingSettings
from rsb_env import RootCache

_DIVE_LENGTH = 16
_HELD_OUT_SHARE = 8  # one subproblem held out for this many that are fitted


class _Sample(NamedTuple):
    adjacency: csr_array
    mixed: Tensor  # the adjacency times the nodes' features
    rows: np.ndarray  # of the adjacency, for the unstable neurons
    scores: Tensor


class Fit(NamedTuple):
    """On subproblems of other instances than the GCN was fitted to."""

    error: float  # mean squared
    error_of_the_mean: float  # of the best constant, for scale
    rank_correlation: float  # Spearman's, within a subproblem, averaged


def pretrain(
    graph: GraphSettings,
    settings: PretrainingSettings,
    training: RootCache,
    held_out: RootCache,
    seed: int,
    logger: Logger,
    advance: Callable[[], None],
) -> tuple[GraphEncoder, Fit]:
    """`advance` is called once for each epoch."""
    torch.manual_seed(seed)
    gcn, random = Gcn(graph), np.random.default_rng(seed)
    samples = _collect(training, graph, settings.subproblems, random)
    unseen = _collect(held_out, graph, -(-settings.subproblems // _HELD_OUT_SHARE), random)
    optimiser = torch.optim.Adam(gcn.parameters(), settings.learning_rate)
    for epoch in range(1, settings.epochs + 1):
        order = random.permutation(len(samples))
        for first in range(0, len(order), settings.batch_size):
            batch = order[first : first + settings.batch_size]
            optimiser.zero_grad()
            for index in batch:
                loss = _loss(gcn, samples[index], settings) / len(batch)
                loss.backward()
                logger.record_mean("pretraining/loss", loss.item() * len(batch))
            optimiser.step()
        fit = _measure(gcn, unseen, settings)
        for name, value in fit._asdict().items():
            logger.record(f"pretraining/held_out_{name}", value)
        logger.dump(epoch)
        advance()
    return gcn.freeze(), fit


def _collect(cache: RootCache, graph: GraphSettings, count: int, random: np.random.Generator) -> list[_Sample]:
    """Subproblems from short random dives under FSB. The cache must hold an instance that needs a split."""
    samples: list[_Sample] = []
    while len(samples) < count:
        roots = cache.roots(int(random.integers(len(cache))))
        search = Search([roots[random.integers(len(roots))]] if roots else [])
        while not search.finished and search.subproblems < 2 * _DIVE_LENGTH and len(samples) < count:
            samples.append(_sample(search.current, graph))
            search.commit(search.probe(Fsb()(search.current)), int(random.integers(2)))
    return samples


def _sample(subproblem: Subproblem, settings: GraphSettings) -> _Sample:
    """FSB's score of every unstable neuron, as a share of the best: the raw features say nothing of its scale."""
    problem = subproblem.problem
    neurons = np.flatnonzero(problem.candidates(subproblem))
    estimates = np.array([max(child.bound for child in _rough_children(subproblem, j)) for j in neurons.tolist()])
    gains = (estimates - subproblem.bound).clip(0)
    scores = gains / max(gains.max(), 1e-30)
    graph = graph_of(subproblem, settings.neuron_mask, neurons)
    adjacency, nodes = adjacency_of(problem.case.network, settings.edge_weights), graph.nodes
    if settings.objective:
        nodes = np.pad(nodes, ((0, 0), (0, settings.node_width - nodes.shape[1])))
        nodes[graph.candidates, graph.nodes.shape[1] :] = objective_features(subproblem)[neurons]
    rows = settings.rows_of(graph.candidates)
    return _Sample(adjacency, torch.tensor(adjacency @ nodes), rows, torch.tensor(scores).float())


def _rough_children(subproblem: Subproblem, choice: int) -> tuple[Subproblem, ...]:
    """Bounded with their parent's multipliers."""
    problem = subproblem.problem
    (request := problem.request_for(subproblem, move := problem.move_of(choice))).iterations = 0
    problem.make(subproblem, request, NEVER)
    return problem.children_of(subproblem, move, request)


def _outputs(gcn: Gcn, sample: _Sample) -> Tensor:
    return gcn.head(gcn.embed_rows(sample.mixed, torch.from_numpy(sample.adjacency[sample.rows].toarray())))[:, 0]


def _loss(gcn: Gcn, sample: _Sample, settings: PretrainingSettings) -> Tensor:
    outputs, scores = _outputs(gcn, sample), sample.scores
    if settings.loss == "squared":
        return (outputs - scores).square().mean()
    return -(outputs.log_softmax(0) * scores).sum() / scores.sum().clamp(min=1)


def _estimates(gcn: Gcn, sample: _Sample, settings: PretrainingSettings) -> Tensor:
    """The ranking loss is least where the outputs are the logarithms of the scores, plus any constant."""
    outputs = _outputs(gcn, sample)
    return outputs if settings.loss == "squared" else (outputs - outputs.max()).exp()


@torch.no_grad()
def _measure(gcn: Gcn, samples: Sequence[_Sample], settings: PretrainingSettings) -> Fit:
    pairs = [(_estimates(gcn, sample, settings).numpy(), sample.scores.numpy()) for sample in samples]
    mean = np.mean([scores.mean() for _, scores in pairs])
    correlations = [
        spearmanr(ours, scores).statistic if np.ptp(ours) else 0 for ours, scores in pairs if np.ptp(scores)
    ]
    return Fit(
        float(np.mean([np.square(ours - scores).mean() for ours, scores in pairs])),
        float(np.mean([np.square(mean - scores).mean() for _, scores in pairs])),
        float(np.mean(correlations or [0])),
    )

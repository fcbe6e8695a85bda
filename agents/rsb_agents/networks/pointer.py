"""The published actor and critics: pointer networks over the candidates' raw features and GCN embeddings."""

import torch
from torch import Tensor, nn

from rsb.strategies.policies import LOGIT_LIMIT, GraphSettings

from .batch import MASKED_LOGIT, Observations


class _Fusion(nn.Module):
    """Projects the raw features to the embedding's width, joins the two, and projects again."""

    def __init__(self, graph: GraphSettings, width: int) -> None:
        super().__init__()
        self._raw_width = graph.raw_width
        self.raw = nn.Linear(graph.raw_width, graph.width) if graph.raw else None
        self.joined = nn.Linear(graph.width * (graph.raw + graph.gcn), width)

    def forward(self, rows: Tensor) -> Tensor:
        if self.raw is not None:
            rows = torch.cat([self.raw(rows[..., : self._raw_width]), rows[..., self._raw_width :]], -1)
        return self.joined(rows)


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.query = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, encoded: Tensor, queries: Tensor) -> Tensor:
        """[batch, queries, candidates] from [batch, candidates, width] and [batch, queries, width]."""
        return self.score((self.key(encoded)[:, None] + self.query(queries)[:, :, None]).tanh())[..., 0]


class _Reader(nn.Module):
    """An LSTM encoder over the candidates, and a decoder whose query glimpses at them."""

    def __init__(self, width: int, glimpses: int) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.LSTM(width, width, batch_first=True), nn.LSTMCell(width, width)
        self.glimpses = nn.ModuleList(_Attention(width) for _ in range(glimpses))

    def encode(self, fused: Tensor, mask: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The output at each candidate, and the LSTM's state after the last one, which padding must not reach."""
        counts = mask.sum(-1).long().clamp(min=1).cpu()
        if bool((counts == mask.shape[1]).all()):
            encoded, (output, memory) = self.encoder(fused)
        else:
            packed, (output, memory) = self.encoder(nn.utils.rnn.pack_padded_sequence(fused, counts, True, False))
            encoded = nn.utils.rnn.pad_packed_sequence(packed, True, total_length=mask.shape[1])[0]
        return encoded, (output[0], memory[0])

    def glimpse(self, encoded: Tensor, mask: Tensor, queries: Tensor) -> Tensor:
        for attention in self.glimpses:
            queries = attention(encoded, queries).masked_fill(mask[:, None] == 0, MASKED_LOGIT).softmax(-1) @ encoded
        return queries


class PointerScores(nn.Module):
    """The actor's log weights [batch, candidates], which start at zero."""

    def __init__(self, graph: GraphSettings, width: int, glimpses: int) -> None:
        super().__init__()
        self.fusion, self.reader, self.pointer = _Fusion(graph, width), _Reader(width, glimpses), _Attention(width)
        self.start = nn.Parameter(torch.zeros(width))
        nn.init.zeros_(self.pointer.score.weight)

    def decoder_state(self, observations: Observations) -> Tensor:
        """The fused features of the neuron that was split last, or a learned start at a root."""
        previous = observations["previous"]
        return torch.where(previous.any(-1, keepdim=True), self.fusion(previous), self.start)

    def forward(self, observations: Observations) -> Tensor:
        mask = observations["mask"]
        encoded, last = self.reader.encode(self.fusion(observations["features"]), mask)
        query = self.reader.decoder(self.decoder_state(observations), last)[0][:, None]
        return LOGIT_LIMIT * self.pointer(encoded, self.reader.glimpse(encoded, mask, query))[:, 0].tanh()


class _PointerCritic(nn.Module):
    def __init__(self, graph: GraphSettings, width: int, glimpses: int, scalar: bool) -> None:
        super().__init__()
        self.fusion, self.reader = _Fusion(graph, width), _Reader(width, glimpses)
        self.pointer = None if scalar else _Attention(width)
        self.value = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations: Observations, decoder_state: Tensor) -> Tensor:
        mask, fused = observations["mask"], self.fusion(observations["features"])
        encoded, last = self.reader.encode(fused, mask)
        state = self.reader.decoder(decoder_state, last)
        if self.pointer is None:  # a scalar for the action taken: the decoder reads that action, for each in turn
            repeated = tuple(part.repeat_interleave(mask.shape[1], 0) for part in state)
            queries = self.reader.decoder(fused.flatten(0, 1), repeated)[0].view_as(fused)
        else:
            queries = state[0][:, None]
        glimpsed = self.reader.glimpse(encoded, mask, queries)
        value = self.value(torch.cat([queries, glimpsed], -1))[..., 0]
        return value if self.pointer is None else value + self.pointer(encoded, glimpsed)[:, 0]


class PointerCritics(nn.Module):
    """Q [critics, batch, candidates]. Each critic has its own parameters, and decodes from the actor's state."""

    def __init__(self, members: int, graph: GraphSettings, width: int, glimpses: int, scalar: bool) -> None:
        super().__init__()
        self.members = nn.ModuleList(_PointerCritic(graph, width, glimpses, scalar) for _ in range(members))

    def forward(self, observations: Observations, decoder_state: Tensor) -> Tensor:
        return torch.stack([member(observations, decoder_state) for member in self.members])

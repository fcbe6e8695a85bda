"""A network as SMV words, with a DEFINE for each neuron, once its widths are seen to suffice."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from rsb.support import InputError

from ..batches import Undecidable
from ..circuit import Gate
from ..model import INT
from ..networks import Encoding
from .quantised import Quantised, whole
from .scores import as_read
from .tables import REGRESSION_VALUES, Grid

CHECKER_BITS = 64
_PRODUCTS = {np.int64: 2e10, object: 3e8}  # that checking all inputs may take; past these, a sample is checked
_INLINED_LETTERS, _CHANGES_SHOWN = 50_000_000, 20


class Writer(Protocol):
    notes: list[str]

    def define(self, text: str, name: str = ...) -> str: ...

    def table(self, grid: Grid, values: np.ndarray, literal: Callable[[float], str]) -> str: ...


class Neurons:
    """One call of a network, shared by the net gates that read its outputs."""

    def __init__(self, gates: list[Gate], encoding: Encoding, writer: Writer, name: str) -> None:
        self._leaf, self._writer, self._inputs = gates[0].value[0], writer, gates[0].arguments[:-1]
        if isinstance(network := self._leaf.imported("exact"), InputError):
            raise Undecidable(f"only the encoding table can hold it: {network}")
        if any(gate.kind != INT or (network.softmax and gate.value[1] is not None) for gate in gates):
            raise Undecidable("a regression that is REAL or ends in a softmax needs the encoding table")
        grids = [Grid([gate]) for gate in self._inputs]
        columns = [grid.values(gate) for grid, gate in zip(grids, self._inputs, strict=True)]
        lower, upper = self._leaf.fed(np.array([list(map(end, columns)) for end in (np.min, np.max)]))
        if not np.abs([lower, upper]).max() < 1e30:
            raise Undecidable("an input is too large")
        network, self._reads = as_read(network, gates)
        self._quantised = quantised = Quantised(network, encoding, lower, upper)
        needed = self._checked(gates, quantised.reach(lower, upper)).bit_length() + 1
        self._bits = quantised.total or max(needed, quantised.shift + 2)
        if needed > self._bits:
            raise Undecidable(f"words of {self._bits} bits can overflow; with this fraction they need {needed}")
        if self._bits > CHECKER_BITS:
            writer.notes.append(
                f"{self._leaf.path.name}: NuSMV 2.5 cannot check words of more than {CHECKER_BITS} bits"
            )
        names = []
        for place, (grid, column, exponent) in enumerate(zip(grids, columns, quantised.input_exponents, strict=True)):
            fed = self._leaf.fed(np.broadcast_to(column[:, None], (len(column), len(columns))))[:, place]
            table = writer.table(grid, np.rint(np.ldexp(fed, -exponent)), self._word)
            names.append(self._named(table, f"{name}_input{place}", exponent))
        self._outputs = self._layers(names, name, encoding.kind == "fixed_direct")

    def result(self, gate: Gate) -> str:
        rows, classes = self._reads[gate]
        outputs = self._outputs[rows]
        if classes:  # a class wins if no later one beats it, as no earlier one has won
            wins = (" & ".join(f"{own} >= {rival}" for rival in outputs[k + 1 :]) for k, own in enumerate(outputs[:-1]))
            tests = "".join(f"{test} : {value}; " for test, value in zip(wins, classes, strict=False))
            return f"case {tests}TRUE : {classes[-1]}; esac"
        if not gate.ends[1] - gate.ends[0] < REGRESSION_VALUES:
            raise Undecidable(
                f"an output can take more than {REGRESSION_VALUES:,} values, so it needs the encoding table"
            )
        word, exponent, lines = outputs[0], int(self._quantised.layers[-1].exponents[0]), []
        low, high = map(int, gate.ends)
        for value in range(low, high):
            # The largest word that truncates to at most this value.
            last = -_shifted(-value - 1, -exponent) - 1 if value >= 0 else _shifted(value, -exponent)
            if last >= 1 << self._bits - 1:
                high = value
                break
            if last > -1 << self._bits - 1:
                lines.append(f"{word} <= {self._word(last)} : {value}; ")
        return f"case {''.join(lines)}TRUE : {high}; esac"

    def _checked(self, gates: list[Gate], bound: int) -> int:
        """Note the inputs on which the results change, and return the largest magnitude of any word."""
        quantised, grid, dtype = self._quantised, Grid(self._inputs), np.int64 if bound < 1 << 62 else object
        affordable = int(_PRODUCTS[dtype] / sum(np.count_nonzero(layer.weight) + 1 for layer in quantised.layers))
        sample = np.random.default_rng(0).choice(grid.size, affordable, False) if affordable < grid.size else None
        most, count, shown = quantised.largest_constant, 0, list[str]()
        for batch in grid.batches([*self._inputs, *gates], sample):
            inputs, wanted = np.split(batch, [len(self._inputs)], axis=1)
            for words in quantised.words(self._leaf.fed(inputs), dtype):
                most = max(most, int(abs(words).max()))
            found = np.column_stack([self._results(words, gate) for gate in gates])
            changed = np.flatnonzero((found != wanted).any(1))
            count += len(changed)
            for row in changed[: _CHANGES_SHOWN - len(shown)]:
                before, after = (", ".join(f"{value:.0f}" for value in one[row]) for one in (wanted, found))
                shown.append(f"  at ({', '.join(f'{value:g}' for value in inputs[row])}): {before} becomes {after}")
        what = "class" if self._reads[gates[0]].classes else "value"
        among = f"{grid.size:,} inputs" if sample is None else f"{affordable:,} inputs drawn from {grid.size:,}"
        self._writer.notes += [
            f"{self._leaf.path.name}: quantisation changes the {what} on {count:,} of {among}",
            *shown,
        ]
        return most if sample is None else bound

    def _results(self, outputs: np.ndarray, gate: Gate) -> np.ndarray:
        rows, classes = self._reads[gate]
        if classes:
            return np.array(classes, float)[outputs[:, rows].argmax(1)]
        words, exponent = whole(outputs[:, rows.start].astype(object)), int(self._quantised.layers[-1].exponents[0])
        return (np.sign(words) * _shifted(abs(words), exponent)).astype(float).clip(*gate.ends)

    def _layers(self, names: list[str], name: str, inlines: bool) -> list[str]:
        quantised, zero = self._quantised, self._word(0)
        for depth, (weight, bias, exponents) in enumerate(quantised.layers, 1):
            earlier, is_last = list(names), depth == len(quantised.layers)
            if inlines and ((weight != 0) @ np.array(list(map(len, earlier)))).sum() > _INLINED_LETTERS:
                raise Undecidable("with its neurons inlined it is too long; use the encoding fixed")
            for place, row in enumerate(weight):
                products = " + ".join(f"{self._word(row[j])} * {earlier[j]}" for j in np.flatnonzero(row)) or zero
                own, z = (
                    f"{name}_layer{depth}_{place}",
                    f"((({products}) >> {quantised.shift}) + {self._word(bias[place])})",
                )
                if not is_last:
                    z = z if inlines else self._writer.define(z, f"{own}_sum")
                    z = f"case {z} > {zero} : {z}; TRUE : {zero}; esac"
                names.append(z if inlines and not is_last else self._named(z, own, exponents[place]))
        return names[-len(bias) :]

    def _named(self, text: str, name: str, exponent: int) -> str:
        if self._quantised.is_float:
            self._writer.define(str(exponent), f"{name}_exponent")
        return self._writer.define(text, name)

    def _word(self, value: float) -> str:
        return f"0sd{self._bits}_{int(value)}" if value >= 0 else f"(-0sd{self._bits}_{-int(value)})"


def _shifted(value: "int | np.ndarray", exponent: int) -> "int":
    """value · 2^exponent, rounded down."""
    return value << exponent if exponent >= 0 else value >> -exponent  # type: ignore[return-value]

"""Plain interval arithmetic, layer by layer. It beats linear bounds on maxima, and on some wide boxes."""

import numpy as np
from scipy.sparse import csr_array

from rsb.compiled import BLOCK, WIDTH, spend
from rsb.formats import Affine, Convolution, Goal, Layer, Network, Region

from .expressions import ROUNDING, UNDERFLOW


class PlainIntervals:
    """A neuron h with a base a stands here for the maximum a + h, as the two are far from independent."""

    def __init__(self, network: Network, region: Region) -> None:
        self._network, self._region, self._known = network, region, network.input_size
        self._least, self._most, self._size = np.zeros((3, network.output.weight.shape[1]))
        self._least[: self._known], self._most[: self._known] = region.lower, region.upper
        self._size[: self._known] = np.maximum(np.abs(region.lower), np.abs(region.upper))  # of h, and of a + h
        self._alone = np.stack([self._least, self._most])  # of h; a convolution cannot be rewritten in the maxima
        self._bases: list[Affine] = []
        self._outputs: np.ndarray | None = None

    def restart(self) -> None:
        """Forget the layers that were added."""
        self._known, self._bases = self._network.input_size, []

    def of(self, affine: Affine, allowance: np.ndarray | float = 0.0) -> np.ndarray:
        """[rows, 2], for a function of the layers that were added, which a run's rounding moves by `allowance`."""
        weight, bias, width = affine.weight, affine.bias, affine.weight.shape[1]
        size, magnitude, terms, slack = self._size[:width], affine.magnitude, affine.terms, UNDERFLOW
        (least, most), bases = (self._least[:width], self._most[:width]), self._bases
        if isinstance(affine, Convolution):
            (least, most), bases = self._alone[:, :width], []
        with np.errstate(all="ignore"):
            summed = magnitude @ size + np.abs(bias)
            for base in reversed(bases):
                first = base.weight.shape[1]
                if first < width and (read := weight[:, first : first + len(base.bias)]).nnz:
                    summed = summed + Affine(read, bias).magnitude @ (base.magnitude @ size[:first] + np.abs(base.bias))
                    slack = slack + ROUNDING * (len(base.bias) + 2) * summed
                    wide = csr_array(
                        (base.weight.data, base.weight.indices, base.weight.indptr), (len(base.bias), width)
                    )
                    weight, bias = weight - read @ wide, bias - read @ base.bias
                    magnitude, terms = Affine(weight, bias).magnitude, np.diff(weight.indptr)
                    spend(BLOCK, 4 * weight.nnz)
            middle = weight @ (least / 2 + most / 2) + bias
            reach = magnitude @ (most / 2 - least / 2) + slack + 2 * ROUNDING * (terms + 4) * summed + allowance
            spend(BLOCK, 16 * weight.nnz // WIDTH)
            return np.stack([np.fmax(middle - reach, -np.inf), np.fmin(middle + reach, np.inf)], axis=1)

    def add(self, layer: Layer, intervals: np.ndarray, allowance: np.ndarray | float) -> None:
        """Go on to the next layer, given the best intervals known for this one."""
        least, most = layer.image(*intervals.T)
        least, most = least - 4 * ROUNDING * np.abs(least), most + 4 * ROUNDING * np.abs(most)
        size = np.maximum(np.abs(least), np.abs(most))
        own = slice(self._known, self._known + len(size))
        self._alone[:, own] = least, most
        if layer.base is not None:
            first, second = (
                self.of(layer.base),
                self.of(Affine(layer.base.weight + layer.weight, layer.base.bias + layer.bias), allowance),
            )
            known = self._size[: self._known]
            summed = (layer.base.magnitude + layer.magnitude) @ known
            slack = 2 * ROUNDING * (summed + np.abs(layer.base.bias) + np.abs(layer.bias))  # of adding the two
            least, most = np.maximum(first[:, 0], second[:, 0] - slack), np.maximum(first[:, 1], second[:, 1] + slack)
            size = np.maximum(size, np.maximum(np.abs(least), np.abs(most)))
            self._bases.append(layer.base)
        self._least[own], self._most[own], self._size[own], self._known = least, most, size, own.stop

    def excludes(self, goal: Goal, allowance: np.ndarray | float) -> bool:
        """Whether some row fails all over the box. Every layer must have been added."""
        if self._outputs is None:
            self._outputs = self.of(self._network.output, allowance)
        rows, ends = goal.outputs, self._outputs
        if goal.inputs is not None:
            rows = np.hstack([rows, goal.inputs])
            ends = np.vstack([ends, np.column_stack([self._region.lower, self._region.upper])])
        with np.errstate(all="ignore"):
            terms = np.where(rows == 0, 0, rows * np.where(rows > 0, ends[:, 0], ends[:, 1]))
            slack = ROUNDING * (len(ends) + 2) * np.abs(terms).sum(axis=1) + UNDERFLOW
            return bool((terms.sum(axis=1) - slack > goal.limits).any())

"""From a model to a verdict on each specification."""

import math
from contextlib import suppress
from typing import Literal

from threadpoolctl import threadpool_limits

from rsb.formats import Arithmetic
from rsb.support import Deadline, OutOfTime

from ..batches import Undecidable
from ..machine import Machine
from ..model import REAL, Model
from .ctl import ctl_counterexample
from .exploration import STATE_WORDS, Exploration
from .ltl import ltl_counterexample
from .questions import Question, invariant_of, question_of, watched_for
from .scripts import Scripts
from .ticks import TickRecorder, Ticks
from .traces import Runner, Sightings, Verdict

Method = Literal["auto", "states", "contracts"]

_FOR_STATES = 0.8  # of the time; contracts may decide at once what takes long to list
_OUT_OF_TIME = "the time ran out"
_CLAIM_FAILS = (
    "the specification itself can divide by zero, give a function or an array a value outside its range, "
    "or read a network that fails"
)
_NO_RUN = "the contracts leave a violation open, but no run was found that shows one"


def verify_model(
    model: Model, method: Method = "auto", timeout: float | None = None, arithmetic: Arithmetic = "rounded"
) -> list[Verdict]:
    check = _Check(model, Deadline(timeout), arithmetic)
    with threadpool_limits(1), suppress(OutOfTime):
        check.run(method)
    return [
        {"line": specification.line, "logic": specification.logic, "arithmetic": arithmetic} | verdict
        for specification, verdict in zip(model.specifications, check.verdicts, strict=True)
    ]


class _Check:
    """Whenever it is stopped, `verdicts` says what is known."""

    def __init__(self, model: Model, deadline: Deadline, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        self._model, self._deadline, self._runner = model, deadline, Runner(model, deadline)
        self._invariants = [place for place, one in enumerate(model.specifications) if invariant_of(one)]
        self.verdicts = [_unknown(_OUT_OF_TIME) for _ in model.specifications]

    def run(self, method: Method) -> None:
        machine = Machine(self._model, lazy_networks=True, deadline=self._deadline)
        questions = [question_of(machine, specification) for specification in self._model.specifications]
        if why := {"auto": _too_large(machine), "contracts": "contracts were asked for"}.get(method):
            for place, question in enumerate(questions):
                if question.formula:
                    logic = question.specification.logic.removesuffix("SPEC")
                    self.verdicts[place] = _unknown(f"{logic} needs a list of all states, and {why}")
        elif questions:
            self._by_states(machine, questions, _FOR_STATES if method == "auto" and self._invariants else 1)
        left = [place for place in self._invariants if _is_open(self.verdicts[place])]
        if method != "states" and left:
            self._by_contracts(left)

    def _by_states(self, machine: Machine, questions: list[Question], share_of_time: float) -> None:
        labels = list(dict.fromkeys(atom for question in questions if question.formula for atom in question.atoms))
        sightings, recorder, obstacle = Sightings(self._runner), TickRecorder(labels), None
        exploration = Exploration(machine, watched_for(machine, questions), sightings, recorder)
        try:
            enough = [] if labels else [question.broken for question in questions if question.broken]
            exploration.run(Deadline(self._deadline.remaining() * share_of_time), enough)
        except (Undecidable, OutOfTime) as error:
            obstacle = _cause(error)
        self.verdicts = [_verdict(machine, question, sightings, obstacle) for question in questions]
        if not exploration.finished:
            return
        temporal = {p: q for p, q in enumerate(questions) if q.formula and self.verdicts[p]["verdict"] == "holds"}
        self._by_graph(machine, temporal, exploration, recorder)
        for place, question in enumerate(questions):
            if question.broken and (count := exploration.counts[question.broken]):
                self.verdicts[place]["violating_states"] = count
            self.verdicts[place]["states"] = exploration.states.count

    def _by_graph(
        self, machine: Machine, questions: dict[int, Question], exploration: Exploration, recorder: TickRecorder
    ) -> None:
        ticks, scripts = None, Scripts(machine, exploration.states, self._deadline)
        # The short ones go first, so that a hard one does not take their time.
        for place in sorted(questions, key=lambda place: len(questions[place].atoms)):
            try:
                self._deadline.check()
                ticks = ticks or recorder.ticks(exploration.states.count, exploration.initial, self._deadline)
                self.verdicts[place] = self._temporal(questions[place], ticks, scripts)
            except (Undecidable, OutOfTime) as error:
                self.verdicts[place] = _unknown(_cause(error))

    def _temporal(self, question: Question, ticks: Ticks, scripts: Scripts) -> Verdict:
        assert question.formula
        search = ltl_counterexample if question.specification.logic == "LTLSPEC" else ctl_counterexample
        if (path := search(question.formula, ticks)) is None:
            return {"verdict": "holds"}
        return self._runner.replayed(scripts.along(ticks, path.edges), None if path.loop is None else path.loop + 1)

    def _by_contracts(self, places: list[int]) -> None:
        from .contracts import Contracts  # listing the states should not wait for the verifier to load
        from .regions import Regions

        machine = Machine(self._model, deadline=self._deadline)
        questions = [question_of(machine, self._model.specifications[place]) for place in places]
        contracts, sightings, obstacle = Contracts(self._deadline, self._arithmetic), Sightings(self._runner), _NO_RUN
        regions = Regions(machine, watched_for(machine, questions), sightings, contracts)
        try:
            regions.run()
        except (Undecidable, OutOfTime) as error:
            obstacle = _cause(error)
        for place, question in zip(places, questions, strict=True):
            is_open = not regions.doubtful.isdisjoint(watched_for(machine, [question]))
            verdict = _verdict(machine, question, sightings, obstacle if is_open else None)
            self.verdicts[place] = verdict | {"contracts": contracts.proven}


def _too_large(machine: Machine) -> str | None:
    choices = [choice.gate for choice in (*machine.start.choices, *machine.tick.choices)]
    if any(gate.kind == REAL for gate in choices):
        return "the model chooses real numbers"
    always = [gate for gate in choices if gate.arguments[0] is machine.circuit.true]
    if sum(math.log(gate.ends[1] - gate.ends[0] + 1) for gate in always) > math.log(10 * STATE_WORDS):
        return "the model has too many states to list"
    return None


def _verdict(machine: Machine, question: Question, sightings: Sightings, obstacle: str | None) -> Verdict:
    if question.broken and (seen := sightings.get(question.broken)):
        return dict(seen)
    if seen := sightings.get(machine.tick.fault):
        return seen | _unknown(seen.get("reason", "a tick can fail"))
    if seen := sightings.get(question.fault):
        return seen | _unknown(_CLAIM_FAILS)
    return _unknown(obstacle) if obstacle else {"verdict": "holds"}


def _unknown(reason: str) -> Verdict:
    return {"verdict": "unknown", "reason": reason}


def _is_open(verdict: Verdict) -> bool:
    return verdict["verdict"] == "unknown" and "trace" not in verdict


def _cause(error: Exception) -> str:
    return str(error) or _OUT_OF_TIME

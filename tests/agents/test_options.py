"""An algorithm's own settings."""

from dataclasses import asdict, dataclass, field
from typing import Literal

import pytest

from rsb import InputError
from rsb_agents import AgentSettings, Settings
from rsb_agents.commands.train import train_main
from rsb_agents.settings import as_yaml, layered_settings, options_of, preset_settings, settings_parser, with_changes
from rsb_agents.studies.study import run_name
from rsb_agents.training import RunFolder


@dataclass
class Options:
    period: int
    rate: float = 1.0
    double: bool = False
    loss: Literal["huber", "square"] = "huber"
    layers: list[int] = field(default_factory=list)


def test_flags_and_files_give_the_same_options_and_they_are_stored(tmp_path):
    (tmp_path / "c.yaml").write_text("agent:\n  options: {period: 1e2, rate: 1e-3, double: true, layers: [8, 4]}")
    words = (
        "--agent.options.period 1e2 --agent.options.rate=1e-3 --agent.options.double true --agent.options.layers [8,4]"
    )
    flags = settings_parser().parse_args(words.split(), defaults=False).as_dict()
    settings = preset_settings(tmp_path / "c.yaml")
    assert layered_settings([("flags", flags)]) == settings
    assert options_of(settings.agent, Options) == Options(100, 0.001, True, "huber", [8, 4])
    assert type(options_of(settings.agent, Options).period) is int
    (tmp_path / "c.yaml").write_text(as_yaml(asdict(settings)))
    assert preset_settings(tmp_path / "c.yaml") == settings
    changed = with_changes(settings, {"agent.options.rate": 2})
    assert options_of(changed.agent, Options) == Options(100, 2, True, "huber", [8, 4])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "agent.options.period has no default"),
        ({"period": 1.5}, "agent.options.period: .*int"),
        ({"period": None}, "agent.options.period has no value"),
        ({"period": 1, "loss": "l1"}, "agent.options.loss: .*huber"),
        ({"period": 1, "rat": 1}, "no setting 'agent.options.rat'; the algorithm has period, rate"),
    ],
)
def test_a_bad_option_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        options_of(AgentSettings(options=given), Options)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--agent.options.epsilon_end 0.1", "DualSuccessorSAC has no dataclass Options"),
        ("--config tree-dqn --agent.options.epsilon_end 2", "agent.options: epsilon_end must be from 0 to 1, not 2"),
        ("--config tree-dqn --env.reward resolved", "cannot take the reward 'resolved'"),
        ("--config tree-dqn --agent.successors sampled", "TreeDQN needs agent.successors both"),
    ],
)
def test_a_bad_option_starts_no_run(tmp_path, capsys, flags, cause):
    assert train_main([*flags.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()


def test_options_tell_runs_apart(tmp_path):
    plain, own = Settings(), Settings(agent=AgentSettings(options={"rate": 0.5}))
    assert run_name(plain) != run_name(own)
    (folder := RunFolder(tmp_path)).start(own)
    assert folder.difference(own, {}) is None
    assert folder.difference(plain, {}) == "its run has agent.options.rate 0.5, so it cannot resume with unset"

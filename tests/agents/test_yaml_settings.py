from dataclasses import asdict

import pytest
import yaml

from rsb import InputError
from rsb_agents.settings.config import config_file, flat_settings, layered_settings, settings_parser
from rsb_agents.settings.schema import AgentSettings, EnvSettings, Settings
from rsb_agents.settings.yaml_files import as_yaml, read_yaml
from rsb_agents.training.run_folder import RunFolder


def read(path):
    return layered_settings([(path.name, read_yaml(path))])


def from_text(folder, text):
    (folder / "c.yaml").write_text(text)
    return read(folder / "c.yaml")


def from_flags(*flags):
    return layered_settings([("the flags", settings_parser().parse_args(flags, defaults=False).as_dict())])


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("seed", "010", 10),
        ("seed", "0o10", 8),
        ("steps", "1e5", 100_000),
        ("episodes", "2.5e+3", 2500),
        ("episodes", "null", None),
        ("agent.learning_rate", "1e-5", 1e-5),
        ("agent.return_scale", "010", 10.0),
        ("env.dive", "no", False),
        ("agent.multiply", "Yes", True),
        ("env.suite", "no", "no"),
        ("start_from", "1e-3", "1e-3"),
    ],
)
def test_files_and_flags_read_a_value_alike(tmp_path, key, text, value):
    for settings in from_text(tmp_path, f"{key}: {text}"), from_flags(f"--{key}", text), from_flags(f"--{key}={text}"):
        found = flat_settings(settings)[key]
        assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agent: {width: 8}\nagent.width: 16", "c.yaml: 'agent.width' is given twice"),
        ("env.graph: {width: 8}\nenv: {graph.width: 8}", "c.yaml: 'env.graph.width' is given twice"),
        ("<<: {steps: 5}\nseed: 1\nseed: 2", "line 3: 'seed' is given twice"),
        ("steps: 1:30", "c.yaml: steps must be a whole number"),
        ("steps: 15e-1", "c.yaml: steps must be a whole number"),
        ("seed: yes", "c.yaml: seed must be a whole number"),
        ("seed: !!python/object/apply:int [1]", "c.yaml, line 1"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        from_text(tmp_path, text)


@pytest.mark.parametrize("name", ["1e-3", "08", "010", "0o7", "no", "1:30", "2026-01-01", "my runs/é"])
def test_settings_read_back_as_written_now_and_by_pyyaml(tmp_path, name):
    env, agent = EnvSettings(suite=[name, "train"]), AgentSettings(learning_rate=1e-5, return_scale=1e20)
    settings = Settings(start_from=name, env=env, agent=agent)
    (folder := RunFolder(tmp_path)).start(settings)
    assert read(folder.settings) == settings
    assert from_text(tmp_path, yaml.safe_dump(asdict(settings), sort_keys=False)) == settings


def test_waits_are_cut_only_where_the_budget_is_short():
    def waits(**changes):
        agent = layered_settings([("", read_yaml(config_file("finetune"))), ("", changes)]).budgeted_agent()
        return agent.warm_up, agent.actor_delay

    assert (waits(), waits(steps=6000), waits(episodes=3)) == ((200, 10_000), (200, 2000), (32, 32))


def test_plain_values_are_those_of_yaml_1_2_and_text_is_stored_as_text(tmp_path):
    (file := tmp_path / "c.yaml").write_text("a: [no, on, 1:30, 2020-01-01, -.5, 0x1F, 1_000, TRUE, ~]")
    assert read_yaml(file) == {"a": ["no", "on", "1:30", "2020-01-01", -0.5, 31, 1000, True, None]}
    file.write_text(as_yaml(content := {"z": ["-.5", "true", "null", "", "é", "<<"], "a": 0.25}))
    assert list(read_yaml(file).items()) == list(content.items())

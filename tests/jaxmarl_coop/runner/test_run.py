import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop.runner.run import resolve

CLEAN = "env: hanabi\nenv.players: 3\nlr: 3e-4\nsteps: 1e10\nsad: true\nepsilons: [0.1, 0]\n"


def from_file(tmp_path, content, **given):
    path = tmp_path / "settings.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return resolve("r2d2", {"config": str(path), **given}).change(config=None)


def test_later_wins(tmp_path):
    run = from_file(tmp_path, "env: hanabi\npreset: paper\nlr: 1e-3\nwidth: 8\n", width="16")
    assert run.config.huber_delta == 1  # the default
    assert (run.config.gamma, run.env.max_len) == (0.999, 80)  # the preset
    assert run.config.lr == 1e-3  # the file
    assert run.config.width == 16  # the command line


def test_numbers_in_a_file_have_their_types(tmp_path):
    config = from_file(tmp_path, CLEAN).config
    assert (config.lr, config.steps, config.epsilons) == (3e-4, 10**10, (0.1, 0.0))
    assert isinstance(config.steps, int)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        ("# caf\xe9\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.upper(),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("true", "yes").replace("3e-4", "'0.0003'"),
        CLEAN.replace("env: hanabi\nenv.", "env:\n\tname: hanabi\n\t"),
        '{"env": "hanabi", "env.players": 3, "lr": 3e-4, "steps": 1e10, "sad": true,'
        ' "epsilons": [0.1, 0]}',
    ],
    ids=lambda _: "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert from_file(tmp_path, content) == from_file(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "gama: 1\n", "Did you mean 'gamma'"),
        (CLEAN + "players: 2\n", "Did you mean 'env.players'"),
        (CLEAN + "lr: 1\n", "line 7: 'lr' is set twice"),
        (CLEAN + "LR: 1\n", "'lr' is set twice"),
        (CLEAN + "gamma: 0,99\n", "decimal point"),
        (CLEAN + "gamma:\n", "gamma must be a number"),
        (CLEAN + "gamma: [\n", "line 8, is not valid YAML"),
        (CLEAN + "algorithm: ppo\n", "for the learner 'ppo'"),
        (CLEAN + "config: other.yaml\n", "do not nest"),
        (CLEAN + "minutes: 2\n", "give one of them"),
        (CLEAN + "preset: papr\n", "Did you mean 'paper'"),
        ("env=hanabi\n", "key: value"),
        ("", "name a game"),
        ("a: &a [*a]\n", "too deep"),
        ("#" * 2**20 + "\n", "larger than 1 MiB"),
        (b"\x00\x01\x02", "not valid YAML"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        from_file(tmp_path, content)


def test_steps_and_minutes_displace_each_other(tmp_path):
    assert from_file(tmp_path, CLEAN, minutes="2").settings.minutes == 2
    run = from_file(tmp_path, "env: hanabi\nminutes: 2\n", steps="5")
    assert (run.settings.minutes, run.config.steps) == (None, 5)


@pytest.mark.parametrize(
    "given",
    [
        {"env": "hanabi", "preset": "paper-sad", "env.max_len": "none", "seed": 4},
        {"env": "hanabi-small", "minutes": 2, "temperatures": "[1e-5]", "init": "no"},
        {"env": "tests.toy_games:Counter", "env.truncate": "true"},
    ],
)
def test_the_recorded_settings_repeat_the_run(tmp_path, given):
    run = resolve("r2d2", given)
    assert from_file(tmp_path, run.to_yaml()) == run


def test_a_recorded_run_does_not_silently_undo_an_override(tmp_path):
    recorded = resolve("r2d2", {"env": "hanabi"}).to_yaml()
    assert from_file(tmp_path, recorded, **{"env.players": 4}).env.hand_size == 4
    for override in ({"env": "hanabi-small"}, {"preset": "paper"}):
        with pytest.raises(UserError, match="would override"):
            from_file(tmp_path, recorded, **override)


def test_a_preset_follows_the_keys_that_are_given():
    def chosen(learner, **values):
        return resolve(learner, {"env": "hanabi"} | values)

    assert chosen("r2d2", **{"env.players": 5}).config.steps < chosen("r2d2").config.steps
    assert chosen("r2d2", steps=7, **{"env.players": 5}).config.steps == 7
    assert chosen("ppo", **{"env.players": "3.0"}) == chosen("ppo", **{"env.players": 3})
    lengths = [{"minutes": "2"}, {"steps": "3e6"}, {"minutes": 20}, {"minutes": "none"}, {}]
    assert [chosen("ppo", **x).config.games for x in lengths] == [256, 256, 512, 512, 512]
    assert chosen("r2d2", net="publ-lstm").env.observation == "v0"
    assert chosen("ppo", env="pursuit", hidden="[8]").config.net == "mlp"
    started = chosen("r2d2", init="hanabi-2p-obl-v1")
    assert (started.env.observation, started.config.width) == ("v0+grouped+odds", 160)


@pytest.mark.parametrize("learner", ["r2d2", "pqn", "best_response"])
@pytest.mark.parametrize("preset", ["fast", "gpu"])
def test_hanabis_q_learners_still_explore_without_their_softmax(learner, preset):
    def config(**values):
        return resolve(learner, {"env": "hanabi", "preset": preset} | values).config

    assert config().samples_softmax
    for keys in ({"temperatures": "[]"}, {"boltzmann": "false"}, {"temperatures": ()}):
        assert (config(**keys).samples_softmax, config(**keys).epsilon >= 0.03) == (False, True)
    for length in ({}, {"minutes": 2}):
        ladder = config(boltzmann="true", max_temperature=0.02, **length)
        assert (ladder.temperatures, ladder.temperature_end) == ((), 1)
    assert config(epsilon_alpha=2, epsilon_per="seat").epsilon_alpha == 2


def test_a_run_recorded_before_there_was_a_precision_keeps_float32(tmp_path):
    text = resolve("r2d2", {"env": "hanabi", "preset": "gpu"}).to_yaml()
    text = text.replace("format_version: 2\n", "")
    (file := tmp_path / "config.yaml").write_text(text.replace("precision: bf16\n", ""))
    assert resolve("r2d2", {"config": str(file)}).config.precision == "f32"

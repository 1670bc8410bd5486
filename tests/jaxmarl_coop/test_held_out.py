"""Play beside held-out partners, with policies whose scores are known."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop.cli import main
from jaxmarl_coop.evaluation.held_out import held_out_play
from jaxmarl_coop.report.held_out import refuse_training_partners
from tests.jaxmarl_coop.test_crossplay import Digits, Fixed, command, runs  # noqa: F401

KEY = jax.random.key(0)


def test_each_policy_plays_each_seat_and_differences_are_paired_on_the_partners():
    """Over its three seats, x beside y earns 37x + 74y and the deal."""
    policies, partners = [Fixed(x) for x in (0, 1, 2, 4, 4)], [Fixed(y) for y in (5, 6, 9)]
    groups = [*"aabbb", *"ppp"]
    result = held_out_play(Digits(), policies, partners, KEY, 300, groups=groups)
    luck = result.tables[0, 5, 5].score - 55
    assert result.tables[5, 1, 5].score == pytest.approx(515 + luck)
    assert len(result.tables) == 4 * 3 * 3
    expected = np.add.outer(37 * np.array([0, 1, 2, 4, 4]), 74 * np.array([5, 6, 9]))
    np.testing.assert_allclose(result.matrix, expected + luck)

    mean, gap = result.means["b", "p"], result.differences["a", "b", "p"]
    of_partners = 74 * np.std([5, 6, 9], ddof=1) / np.sqrt(3)
    assert mean.score == pytest.approx(37 * 3 + 74 * 20 / 3 + luck)
    assert mean.error == pytest.approx(np.hypot(37, of_partners))
    assert (gap.score, gap.error) == pytest.approx((-37 * 2.5, np.hypot(37 / 2, 37)))
    assert gap.interval[1] - gap.score == pytest.approx(12.706 * gap.error, rel=1e-4)
    # The two seeds widen only their own part of the error.
    reach = np.hypot(12.706 * 37, 4.303 * of_partners)
    assert mean.interval[1] - mean.score == pytest.approx(reach, rel=1e-4)


def test_too_many_tables_are_refused():
    with pytest.raises(UserError, match="4,800 tables"):
        held_out_play(Digits(), [Fixed(0)] * 40, [Fixed(1)] * 40, KEY)


def test_the_command_gives_means_by_group(runs, capsys):  # noqa: F811
    for name, seeds, lr in (("a", [0, 1], 0.1), ("b", [2], 0.2), ("others", [3, 4, 5], 0.1)):
        runs(name, seeds, lr)
    result, text = command(capsys, "a b against=[others,random] out=x")
    assert result == json.loads(Path("x/crossplay.json").read_text())
    assert np.shape(result["matrix"]) == (3, 4)
    assert (len(result["tables"]), result["against"][-1]) == (3 * 4 * 2, "random")
    means = {(x["group"], x["partners"]): x for x in result["means"]}
    assert means["a", "others"]["score"] == pytest.approx(
        np.mean(np.array(result["matrix"])[:2, :3])
    )
    assert means["b", "random"]["interval"] is None
    gap = means["a", "others"]["score"] - means["b", "others"]["score"]
    assert f"a minus b: {gap:z.2f} (95%" in text
    assert [note.split(",")[0] for note in result["notes"]] == ["b has one seed"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a against=others", "the partner others/seed-0 is the same policy as a"),
        ("b against=others/seed-1", "b has trained with others/seed-1"),
        ("b against=others/seed-1/snapshot-9.safetensors", "another snapshot of its seed"),
        ("others/seed-1 against=others/seed-1/snapshot-9.safetensors", "of one seed"),
        ("b against=others/seed-0", "b started from others/seed-0"),
        ("others/seed-1 against=b", "b has trained with others/seed-1"),
        ("others/seed-0 against=b", "b started from others/seed-0"),
        ("b against=random", "b has trained with random"),
        ("a against=random seatings=matrix", "no effect with against="),
    ],
)
def test_a_partner_that_is_not_held_out_is_refused(line, message, runs, capsys):  # noqa: F811
    for name, seeds in (("a", [0]), ("b", [2]), ("others", [0, 1])):
        runs(name, seeds)
    shutil.copytree("others/seed-1", "b/inputs/partners/0/seed-1")
    shutil.copy("a/policy.safetensors", "others/seed-1/snapshot-9.safetensors")
    with Path("b/config.yaml").open("a") as file:
        file.write("partners: [inputs/partners/0/seed-1, random]\n")
        file.write("init: ../others/seed-0\n")
    assert main(["crossplay", *line.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_partner_that_began_with_the_same_weights_is_no_stranger(runs, capsys):  # noqa: F811
    for name, seeds in (("a", [0, 1]), ("b", [2])):
        runs(name, seeds)
    (config := Path("b/config.yaml")).write_text(config.read_text() + "seed: 1\n")
    assert main(["crossplay", "a", "against=b"]) == 2
    assert "a/seed-1 and b began with the same weights" in capsys.readouterr().err
    assert "a/seed-1 and b began with one seed's weights, so" in command(capsys, "a b")[1]
    config.write_text(config.read_text() + "init: elsewhere\n")
    assert command(capsys, "a against=b")[0]["notes"] == []


def test_the_partners_of_another_seed_are_held_out(runs):  # noqa: F811
    runs("chain", [0, 1])
    for seed in (0, 1):
        runs(f"member-{seed}", [5 + seed])
        (stage := Path(f"chain/seed-{seed}/response")).mkdir()
        (stage / "config.yaml").write_text(f"partners: [../../../member-{seed}]\n")
    refuse_training_partners(["chain/seed-0"], ["member-1"])
    with pytest.raises(UserError, match="chain/seed-1 has trained with member-1"):
        refuse_training_partners(["chain/seed-0", "chain/seed-1"], ["member-1"])

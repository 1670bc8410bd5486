import csv
import json
import shutil
import sys

import numpy as np
import pytest
from matplotlib.axes import Axes

from jaxmarl_coop._display import plots
from jaxmarl_coop._display.tables import as_columns, cell_text
from jaxmarl_coop.cli import main
from jaxmarl_coop.report import findings, runs
from tests.helpers import DATA

HOSTILE = ["<b>x</b>", "=1+1", "_$a|b$"]


def save(folder, scores, first=0, finished=True, summary={}, files={}, **keys):  # noqa: B006
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    settings = {"algorithm": "ppo", "env": "levers", "seed": first, **keys}
    (folder / "config.yaml").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
    seeds = list(range(first, first + len(scores)))
    rows = [
        {"step": 100 * i, "seconds": 2.0 * i, "seed": seed, "score": (score or 0) * i / 4}
        | {"error": 0.5}
        for i in range(1, 5)
        for seed, score in zip(seeds, scores, strict=True)
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if finished:
        own = {"scores": scores, "seeds": seeds, "steps": keys.get("steps", 400), "seconds": 8.0}
        (folder / "summary.json").write_text(json.dumps(own | summary))
    return str(folder)


def report(home):
    return findings.find(runs.group(runs.read_runs([str(home)])[0]))


def rows(home):
    return [(x.game, x.method, x.seeds) for x in report(home).scores]


def hostile_report(home):
    names = [save(home / x, [i, i + 2, i + 3], lr=i + 1) for i, x in enumerate(HOSTILE)]
    assert main(["report", *names, f"out={home / 'report'}"]) == 0
    return home / "report"


def test_seeds_pool_into_methods_and_methods_are_compared(tmp_path):
    save(tmp_path / "a1", [1, 3], lr=0.5)
    save(tmp_path / "a2", [4, None], first=2, lr=0.5)
    save(tmp_path / "b", [2, 3], lr=0.25)
    save(tmp_path / "b-again", [2, 3], lr=0.25)
    save(tmp_path / "going", [9], finished=False, lr=0.125)
    (tmp_path / "other").mkdir()
    saved, notes = runs.read_runs([str(path) for path in sorted(tmp_path.iterdir())])
    assert [note.split()[0] for note in notes] == ["other", "a2:", "going"]
    found = findings.find(runs.group(saved))
    assert [(x.method, x.seeds, x.iqm) for x in found.scores] == [
        ("b", 2, 2.5),
        ("b-again", 2, 2.5),
        ("ppo lr=0.5", 4, 2),
    ]
    by_time = next(x for x in found.curves if (x.method, x.axis) == ("b", "seconds"))
    assert (by_time.x.tolist(), by_time.iqm[1], by_time.band[1, 1]) == ([2, 4, 6, 8], 1.25, 1.5)
    assert found.curves[-1].method == "going"


NETWORK = (DATA / "run-v1-inventory" / "inputs" / "network.yaml").read_text()
SALES = (DATA / "run-v1-inventory" / "inputs" / "sales.csv").read_text()


@pytest.mark.parametrize("game", ["inventory", "received.notes:Game"])
@pytest.mark.parametrize(
    "other",
    [
        {"inputs/network.yaml": NETWORK.replace("price: 9", "price: 90")},
        {"inputs/sales.csv": SALES.replace(",14", ",41")},
    ],
)
def test_games_differ_by_what_their_files_hold(game, other, tmp_path):
    files = {"inputs/network.yaml": NETWORK, "inputs/sales.csv": SALES}
    keys = {"env": game, "env.network": "inputs/network.yaml"}
    save(tmp_path / "north", [130], files=files, **keys)
    save(tmp_path / "north-2", [140], first=2, files=files, **keys)
    save(tmp_path / "south", [14129], first=1, files=files | other, **keys)
    assert [(x.game, x.iqm) for x in report(tmp_path).scores] == [
        (f"{game} env.network=network.yaml of north", 135),
        (f"{game} env.network=network.yaml of south", 14129),
    ]


def test_one_network_under_two_names_is_one_game_and_a_lost_one_is_its_own(tmp_path):
    files = {"inputs/network.yaml": NETWORK, "inputs/sales.csv": SALES}
    renamed = "# Ours\n" + NETWORK.replace("sales.csv", "2026.csv")
    keys = {"env": "inventory", "env.network": "inputs/network.yaml"}
    save(tmp_path / "a", [1], files=files, **keys)
    save(
        tmp_path / "b",
        [2],
        1,
        files={"inputs/network.yaml": renamed, "inputs/2026.csv": SALES},
        **keys,
    )
    assert rows(tmp_path) == [("inventory", "ppo", 2)]
    save(tmp_path / "c", [3], 2, **keys)
    save(tmp_path / "d", [4], 3, **keys)
    assert [seeds for *_, seeds in rows(tmp_path)] == [2, 1, 1]


def test_an_option_that_a_run_does_not_record_has_its_default(tmp_path):
    save(tmp_path / "a", [1], env="hanabi", steps=80_003_072)
    save(tmp_path / "b", [2], 1, env="hanabi", steps=80_003_072, **{"env.hand_size": "null"})
    save(tmp_path / "c", [0], 2, env="hanabi", steps=400)
    assert rows(tmp_path) == [("hanabi", "ppo steps=80.0M", 2), ("hanabi", "c", 1)]


def test_another_version_of_a_game_is_another_game(tmp_path):
    save(tmp_path / "a", [1], summary={"versions": {"env": 1}})
    save(tmp_path / "b", [2], first=1, summary={"versions": {"env": 2}})
    assert [game for game, *_ in rows(tmp_path)] == ["levers version=1", "levers version=2"]


def test_an_option_that_is_left_to_jaxmarl_makes_no_other_game(tmp_path):
    game = "jaxmarl:overcooked_v2"
    save(tmp_path / "a", [1], env=game, **{"env.layout": "null"})
    save(tmp_path / "b", [2], 1, env=game, **{"env.layout": "cramped_room", "env.horizon": "null"})
    save(tmp_path / "c", [3], env=game, **{"env.layout": "cramped_room", "env.horizon": 9})
    found = [(x.game, x.seeds) for x in report(tmp_path).scores]
    assert found == [(game, 2), (f"{game} env.horizon=9", 1)]


def test_partners_and_first_weights_are_the_same_by_content(tmp_path):
    one, two = (DATA / "run-v1-modular" / f"seed-{seed}" for seed in range(2))
    shutil.copytree(one, outside := tmp_path / "old" / "pop")
    (outside / "curve.png").write_text("no part of the policy")
    for seed, (key, algorithm) in enumerate([("partners", "best_response"), ("init", "ppo")] * 3):
        copy, run = f"inputs/{key}/0/pop", tmp_path / key / f"run-{seed}"
        value = outside if seed < 2 else copy
        keys = {"algorithm": algorithm, key: f"[{value}]" if key == "partners" else value}
        save(run, [9 - seed], seed, **keys)
        shutil.copytree(one if seed < 4 else two, run / copy)
    assert rows(tmp_path / "partners") == [
        ("levers, with pop of run-0", "best_response partners=[pop] of run-0", 2),
        ("levers, with pop of run-4", "run-4", 1),
    ]
    assert rows(tmp_path / "init") == [
        ("levers", "ppo init=pop of run-1", 2),
        ("levers", "run-5", 1),
    ]


def test_the_same_stage_of_a_chain_s_seeds_is_one_method(tmp_path):
    (tmp_path / "config.yaml").write_text("algorithm: obl\nlevels: 2\nseeds: 2\n")
    for seed in range(2):
        copy = "inputs/init/0/level-1"
        files = {f"{home}/policy.safetensors": f"weights {seed}" for home in ("../level-1", copy)}
        stage = tmp_path / f"seed-{seed}" / "level-2"
        save(stage, [seed], seed, files=files, algorithm="obl", init=copy)
    assert rows(tmp_path) == [("levers", "obl", 2)]


def test_responses_to_the_populations_of_a_chain_s_seeds_are_one_method(tmp_path):
    (tmp_path / "config.yaml").write_text("algorithm: fcp\nseeds: 2\n")
    for seed in range(2):
        names = "policy.safetensors", f"snapshot-{seed}.safetensors"
        homes = "inputs/partners/0", "../population/seed-7"
        files = {f"{home}/{name}": f"{name} {seed}" for home in homes for name in names}
        partners = [f"{homes[0]}/{name}" for name in names]
        stage = tmp_path / f"seed-{seed}" / "response"
        save(stage, [seed], seed, files=files, algorithm="fcp", population=0, partners=partners)
    assert rows(tmp_path) == [("levers, with population", "fcp", 2)]


def test_kinds_of_score_are_not_compared(tmp_path):
    save(tmp_path / "a", [1, 2, 3], algorithm="r2d2")
    save(tmp_path / "b", [4, 5, 6], algorithm="best_response", partners="[random]")
    save(tmp_path / "c", [7, 8, 9], algorithm="best_response", partners="[random]", levels=2)
    save(tmp_path / "d", [0, 1, 2], algorithm="belief", policy="rule-based")
    assert [game for game, *_ in rows(tmp_path)] == [
        "levers",
        "levers, with random",
        "levers, with its own lower levels, built on random",
        "levers, beliefs about rule-based",
    ]
    assert not report(tmp_path).comparisons


def test_only_equal_budgets_are_compared(tmp_path):
    save(tmp_path / "long", [7, 8, 9], steps=200_000)
    save(tmp_path / "short", [4, 5, 6], first=3, steps=20_000, summary={"steps": 24_576})
    save(tmp_path / "theirs", [1, 2, 3], algorithm="a2c", steps=20_000, summary={"steps": 20_480})
    found = report(tmp_path)
    assert [x[1:3] for x in found.comparisons] == [("short", "theirs")]
    assert [x.steps for x in found.scores] == [200_000, 24_576, 20_480]
    assert "the budgets differ" in found.notes[0]


def test_rounding_and_a_machine_s_speed_split_no_method(tmp_path):
    for seed, steps in enumerate([100, 128]):
        save(tmp_path / f"a{seed}", [9], seed, steps=steps, summary={"steps": 128})
    for seed, steps in enumerate([983_040, 1_024_000]):
        save(tmp_path / f"b{seed}", [8], seed, steps=steps)
    for seed, steps in enumerate([4_000_000, 5_000_000]):
        save(tmp_path / f"c{seed}", [7], seed, steps=steps, summary={"minutes": 10})
    save(tmp_path / "d", [5], algorithm="pqn", steps=9_000_000, summary={"minutes": 10})
    assert [seeds for *_, seeds in rows(tmp_path)] == [2, 2, 2, 1]
    assert [x[1:3] for x in report(tmp_path).comparisons] == [("ppo minutes=10", "d")]


def test_a_chain_s_budget_is_that_of_all_its_stages(tmp_path):
    save(tmp_path / "a", [1], algorithm="obl", steps=400)
    save(
        tmp_path / "b",
        [2],
        algorithm="obl",
        steps=400,
        levels=2,
        summary={"steps": 900, "stages": []},
    )
    assert not report(tmp_path).comparisons


@pytest.mark.parametrize("seeds", [1, 2])
def test_one_or_two_seeds_give_a_lead_in_points_and_no_certainty(seeds, tmp_path, capsys):
    names = save(tmp_path / "a", [7, 8][:seeds]), save(tmp_path / "b", [3, 4][:seeds], lr=1)
    assert main(["report", *names, f"out={tmp_path / 'out'}", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert list(result["comparisons"][0].values())[3:] == [None, None, None, 4]
    assert [(x["low"], x["high"]) for x in result["scores"]] == [(None, None)] * 2
    assert "4.00 too few seeds" in " ".join(printed.err.split())
    assert "| 4.00 | too few seeds |" in (tmp_path / "out" / "report.md").read_text()


def test_three_seeds_that_always_win_or_all_agree_prove_nothing(tmp_path):
    save(tmp_path / "a", [8, 8, 8])
    save(tmp_path / "b", [1, 2, 3], lr=1)
    (alike, spread), (pair,) = (found := report(tmp_path)).scores, found.comparisons
    assert (alike.low, alike.high) == (None, None)
    # Student's t for two degrees is 4.303, and Wilson's bound for 3 of 3 is 3 / (3 + 1.96²).
    assert (spread.low, spread.high) == pytest.approx((-0.484, 4.484), abs=1e-3)
    assert (pair.probability, pair.low, pair.high) == pytest.approx((1, 0.4385, 1), abs=1e-4)


def test_a_diverged_seed_is_a_loss(tmp_path):
    save(tmp_path / "steady", [8, 8, 8])
    save(tmp_path / "wild", [9, None], summary={"diverged": [1]}, lr=1, steps=400)
    files = {"diverged.json": '{"diverged": [2]}'}
    save(tmp_path / "wild-2", [None], 2, finished=False, files=files, lr=1, steps=400)
    found = report(tmp_path)
    assert [(x.seeds, x.iqm, x.diverged) for x in found.scores] == [(3, 8, 0), (3, 3, 2)]
    assert found.comparisons[0].probability == pytest.approx(2 / 3)
    assert found.curves[-1].iqm[-1] == 3
    assert "counts as 0.00" in found.notes[0]


def test_games_are_joined_by_wins_alone_so_that_no_run_moves_another_s_figures(tmp_path):
    for game, unit in (("levers", 1), ("two-step", 100)):
        save(tmp_path / f"{game}-a", [unit * x for x in (0, 2, 4)], env=game)
    assert [game for game, *_ in rows(tmp_path)] == ["levers", "two-step"]
    for game, unit in (("levers", 1), ("two-step", 100)):
        save(tmp_path / f"{game}-b", [unit * x for x in (3, 5, 6)], env=game, algorithm="a2c")
    before = report(tmp_path)
    assert before.comparisons[-1][:4] == ("all games", "a2c", "ppo", pytest.approx(8 / 9))
    save(tmp_path / "lonely", [1000], algorithm="impala")
    after = report(tmp_path)
    assert {*before.scores, *before.comparisons} < {*after.scores, *after.comparisons}


def test_a_lone_seed_s_curves_have_the_error_of_its_games(tmp_path, monkeypatch):
    (run,), _ = runs.read_runs([save(tmp_path / "a", [4])])
    band = [x - 0.98 for x in (1, 2, 3, 4)], [x + 0.98 for x in (1, 2, 3, 4)]
    np.testing.assert_allclose(report(tmp_path).curves[0].band, band, atol=1e-3)
    drawn = []
    monkeypatch.setattr(Axes, "fill_between", lambda _, x, *ends, **style: drawn.append(ends))
    plots.learning_curve(run.curves[0], "one seed")
    np.testing.assert_allclose(drawn, [band], atol=1e-3)


def test_no_module_that_a_run_names_is_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "received_notes.py").write_text("raise SystemExit('imported')")
    save(tmp_path / "a", [1], algorithm="received_notes:Learner", env="received_notes:Game")
    shutil.copy(DATA / "policy-v1.safetensors", tmp_path / "a" / "policy.safetensors")
    save(tmp_path / "b", [2], env="received_notes:Game", init=tmp_path / "a")
    save(tmp_path / "c", [3], env="received_notes:Game", net="received_notes:Net", head_width=8)
    assert [game for game, *_ in rows(tmp_path)] == ["received_notes:Game"] * 3
    assert "received_notes" not in sys.modules


def test_names_stay_text_in_every_file(tmp_path):
    out = hostile_report(tmp_path)
    page, markdown = (out / "report.html").read_text(), (out / "report.md").read_text()
    assert "<b>" not in page + markdown
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert r"| \_\$a\|b\$ |" in markdown
    assert "http" not in page.replace("http-equiv", "").split("<img")[0]
    for name in ("scores", "comparisons", "curves", "profiles", "runs"):
        with (out / f"{name}.csv").open(encoding="utf-8-sig") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert {"<b>x</b>", "'=1+1"} <= cells
        assert "=1+1" not in cells
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.browser
def test_the_page_in_a_browser(tmp_path, page):
    page.goto((hostile_report(tmp_path) / "report.html").as_uri())
    assert {*HOSTILE} <= set(page.locator("td").all_text_contents())
    assert page.locator("b").count() == 0
    assert page.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True] * 3


@pytest.mark.browser
def test_a_phone_shows_every_number_and_steps_are_short(tmp_path, page):
    run = save(tmp_path / ("hanabi-with-a-long-name-" * 3), [23.1, 23.4, 23.5], steps=80_003_072)
    assert main(["report", run, f"out={tmp_path / 'out'}"]) == 0
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "out" / "report.html").as_uri())
    edges = "[...document.querySelectorAll('td')].map(x => x.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) <= 390
    assert page.locator("td", has_text="23.33").first.is_visible()
    assert "80003072" not in page.inner_text("body")
    assert "80.0M" in page.inner_text("body")


def test_files_that_an_editor_has_saved_read_the_same(tmp_path):
    (clean,), _ = runs.read_runs([save(tmp_path / "a", [1, 2])])
    for encoding in ("utf-8-sig", "utf-16"):
        for file in (tmp_path / "a").iterdir():
            text = file.read_bytes().decode("utf-8-sig").replace("\n", "\r\n\r\n")
            file.write_bytes(text.encode(encoding))
        assert runs.read_runs([str(tmp_path / "a")])[0] == [clean]


def test_a_sweep_with_no_finished_run_says_so_and_shows_its_curves(tmp_path, capsys):
    save(tmp_path / "sweep" / "a", [1], finished=False)
    assert main(["report", str(tmp_path / "sweep"), f"out={tmp_path / 'out'}"]) == 0
    page = (tmp_path / "out" / "report.html").read_text()
    for text in (capsys.readouterr().out, page):
        assert "No run has finished" in text
        assert "Interquartile mean" not in text
    assert "Learning curves" in page


def test_a_terminal_s_table_keeps_markup_as_text_and_lines_up_wide_letters():
    table = [["name", "score"], ["[bold]:smile:\x1b[0m", 1234.5], ["東京", None], ["x" * 300, 7]]
    assert as_columns(table[:3]).splitlines() == [
        "name                  score",
        "[bold]:smile:?[0m  1,234.50",
        "東京" + " " * 23,
    ]
    assert as_columns(table).splitlines()[3] == "x" * 300 + "         7"


def test_mistakes_are_named(tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    save(tmp_path / "cut", [1])
    (tmp_path / "cut" / "summary.json").write_text("{")
    for name, message in (("no", "no run folder"), ("empty", "no run with"), ("cut", "damaged")):
        assert main(["report", str(tmp_path / name), f"out={tmp_path / 'out'}"]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_run_that_began_trained_is_not_compared_with_a_fresh_one(tmp_path):
    save(tmp_path / "fresh", [1, 2, 3])
    save(tmp_path / "tuned", [7, 8, 9], init=DATA / "policy-v1.safetensors")
    found = report(tmp_path)
    assert not found.comparisons and "budgets differ" in found.notes[0]


def test_seeds_that_agree_by_chance_are_no_surer_than_their_games(tmp_path):
    for seed, score in enumerate([4.0, 4.001, 4.002]):
        save(tmp_path / str(seed), [score], first=seed, summary={"error": 0.3})
    (score,) = report(tmp_path).scores
    assert score.high - score.iqm == pytest.approx(4.303 * 0.3 / 3**0.5, rel=1e-3)


def test_more_seeds_do_not_narrow_the_error_of_held_out_rows(tmp_path):
    for seed in range(9):
        save(
            tmp_path / str(seed),
            [10 + seed / 100],
            first=seed,
            summary={"error": 1.0, "freedom": 4},
        )
    (score,) = report(tmp_path).scores
    assert (score.high - score.low) / 2 == pytest.approx(2.776, abs=1e-3)  # Student's, at 4


def test_a_share_that_falls_short_never_reads_as_one():
    values = 0.994, 0.996, 0.99999, 1.0, 1234.5, 3, None
    assert [*map(cell_text, values)] == ["0.99", "0.996", "0.999", "1.00", "1,234.50", "3", ""]


def test_a_users_learner_with_the_keys_of_ppo_is_scored_in_self_play(tmp_path):
    keys = {"partners": "[]", "seat": "null", "refresh": "false"}
    save(tmp_path / "a", [1], **keys)
    save(tmp_path / "b", [2], algorithm="mine:Learner", **keys)
    assert {game for game, _, _ in rows(tmp_path)} == {"levers"}


def test_a_presets_case_for_one_learner_is_no_departure_from_it(tmp_path):
    keys = {"env": "jaxmarl:overcooked", "algorithm": "fcp", "population_steps": 2_000_000}
    (run,) = runs.read_runs([save(tmp_path / "a", [1], **keys)])[0]
    assert runs._departures(run) == {"algorithm": "fcp"}

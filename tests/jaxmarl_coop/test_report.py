import csv
import json

import pytest

from jaxmarl_coop.cli import main
from jaxmarl_coop.report import findings, runs

HOSTILE = ["<b>x</b>", "=1+1", "_$a|b$"]


def save(folder, scores, first=0, finished=True, **keys):
    folder.mkdir(parents=True)
    settings = {"algorithm": "ppo", "env": "levers", "seed": first, **keys}
    (folder / "config.yaml").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
    seeds = list(range(first, first + len(scores)))
    rows = [
        {"step": 100 * i, "seconds": 2.0 * i, "seed": seed, "score": (score or 0) * i / 4}
        for i in range(1, 5)
        for seed, score in zip(seeds, scores, strict=True)
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if finished:
        summary = {"scores": scores, "seeds": seeds, "steps": 400, "seconds": 8.0}
        (folder / "summary.json").write_text(json.dumps(summary))
    return str(folder)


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
        ("ppo lr=0.5", 3, pytest.approx(8 / 3)),
        ("b", 2, 2.5),
        ("b-again", 2, 2.5),
    ]
    assert (found.scores[1].low, found.scores[1].high) == (2, 3)
    assert found.comparisons[0].probability == pytest.approx(3.5 / 6)
    by_time = next(x for x in found.curves if (x.method, x.axis) == ("b", "seconds"))
    assert (by_time.x.tolist(), by_time.iqm[1], by_time.band[1, 1]) == ([2, 4, 6, 8], 1.25, 1.5)
    assert found.curves[-1].method == "going"


def test_games_are_scaled_and_pooled_for_the_methods_that_ran_on_all(tmp_path):
    for game, unit in (("levers", 1), ("two-step", 100)):
        save(tmp_path / f"{game}-a", [0, 2 * unit], env=game)
        save(tmp_path / f"{game}-b", [3 * unit, 4 * unit], env=game, algorithm="a2c")
    save(tmp_path / "lonely", [1], algorithm="impala")
    found = findings.find(runs.group(runs.read_runs([str(tmp_path)])[0]))
    pooled = [x[1:4] for x in found.scores if x.game == findings.ALL_GAMES]
    assert pooled == [("a2c", 4, 0.875), ("ppo", 4, 0.25)]
    assert next(x for x in found.scores if x.method == "lonely").low is None


def test_names_stay_text_in_every_file(tmp_path):
    out = hostile_report(tmp_path)
    page, markdown = (out / "report.html").read_text(), (out / "report.md").read_text()
    assert "<b>" not in page + markdown
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert r"| \_\$a\|b\$ |" in markdown
    assert "http" not in page.replace("http-equiv", "").split("<img")[0]
    for name in ("scores", "comparisons", "curves", "runs"):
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
    assert page.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True, True]


def test_files_that_an_editor_has_saved_read_the_same(tmp_path):
    (clean,), _ = runs.read_runs([save(tmp_path / "a", [1, 2])])
    for encoding in ("utf-8-sig", "utf-16"):
        for file in (tmp_path / "a").iterdir():
            text = file.read_bytes().decode("utf-8-sig").replace("\n", "\r\n\r\n")
            file.write_bytes(text.encode(encoding))
        assert runs.read_runs([str(tmp_path / "a")])[0] == [clean]


def test_mistakes_are_named(tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    save(tmp_path / "cut", [1])
    (tmp_path / "cut" / "summary.json").write_text("{")
    for name, message in (("no", "no run folder"), ("empty", "no run with"), ("cut", "damaged")):
        assert main(["report", str(tmp_path / name), f"out={tmp_path / 'out'}"]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()

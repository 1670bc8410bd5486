"""What a report writes for a paper: labels, references, profiles, vector figures and LaTeX."""

import csv
import dataclasses
import io
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from jaxmarl_coop._display.tables import plain_latex
from jaxmarl_coop.cli import main
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import summarize
from jaxmarl_coop.report import figures, findings, latex, runs
from jaxmarl_coop.report.paper import read_paper
from jaxmarl_coop.runner.evaluators import metric_errors
from tests.helpers import DATA, ROOT
from tests.jaxmarl_coop.test_report import save

PAPER = """
methods:
  a2c: Theirs
  ppo: Ours
games:
  two-step:
    label: Two steps
    low: 100
    high: 500
    references: {Published: 412.5}
  levers:
    low: 0
    high: 10
"""
ODD = [r"\input{x}_$a^2$ 5% #1&~", '[1cm]<b>|"q" --', "*λ é ą", "_a\x1b\nb", r"^^5cend{tabular}"]


@pytest.fixture
def two_games(tmp_path):
    save(tmp_path / "l-ppo", [8, 9, 10])
    save(tmp_path / "l-a2c", [1, 2, 3], algorithm="a2c")
    save(tmp_path / "t-ppo", [300, 400, 500], env="two-step")
    save(tmp_path / "t-a2c", [200, 300, 400], env="two-step", algorithm="a2c")
    return tmp_path


def read(home, text="methods:", metric="score"):
    (file := home / "paper.yaml").write_text(text, "utf-8")
    paper = read_paper(str(file), runs.group(runs.read_runs([str(home)])[0]), metric)
    return findings.find(paper.grouped, paper.games), paper


def table(home, text="methods:"):
    """Return the rows of table.tex, without their spaces and small print's size."""
    lines = latex.files(*read(home, text), {})["table.tex"].decode().splitlines()
    rows = [re.sub(r"~?\{\\scriptsize (.*?)\}", r" \1", x[:-3]) for x in lines if x.endswith(r"\\")]
    return [[cell.strip() for cell in row.split(" & ")] for row in rows]


def texts(svg):
    return [x.text for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_table_has_labels_references_and_a_score_over_all_games(two_games):
    # Student's t for two degrees is 4.303, so three seeds reach 2.484 deviations to each side.
    header, *body = table(two_games, PAPER)
    names = "Theirs", "Ours", r"\textit{Published}"
    assert header == ["Game", *(rf"\multicolumn{{2}}{{c}}{{{name}}}" for name in names)]
    assert [" ".join(filter(None, row)) for row in body[:2]] == [
        r"Two steps \textbf{300.0} [51.6, 548.4] \textbf{400.0} [151.6, 648.4] \textit{412.5}",
        r"levers 2.00 [$-$0.48, 4.48] \textbf{9.00} [6.52, 11.48] --",
    ]
    # Normalised, theirs are .1 .2 .25 .3 .5 .75 and ours .5 .75 .8 .9 1 1.
    scores = {x.method: x.iqm for x in read(two_games, PAPER)[0].scores if x.game == "all games"}
    assert scores == pytest.approx({"Theirs": 0.3125, "Ours": 0.8625})
    assert body[2][0].startswith("All games")
    assert re.search(r"0\.86[23]", body[2][3])


def test_a_table_claims_no_winner_from_few_seeds_or_unequal_budgets(tmp_path):
    save(tmp_path / "few" / "a", [8, 9])
    save(tmp_path / "few" / "b", [1, 1, None], lr=1)
    assert table(tmp_path / "few")[1][1:] == [
        "8.50",
        "2 seeds",
        "0.67",
        "[$-$0.77, 2.10] 3 seeds, 1 diverged",
    ]
    save(tmp_path / "long" / "a", [9, 9, 9], steps=4000)
    save(tmp_path / "long" / "b", [1, 1, 1], lr=1)
    row = table(tmp_path / "long")[1]
    assert row == ["levers unequal budgets", "9.00", "4.0k steps", "1.00", "400 steps"]


@pytest.mark.parametrize("seeds", [2, 3])
def test_a_winner_over_all_games_needs_three_seeds_on_each(tmp_path, seeds):
    for game in ("levers", "two-step"):
        save(tmp_path / f"{game}-ppo", [9, 9.1, 9.2][:seeds], env=game)
        save(tmp_path / f"{game}-a2c", [1, 1.1, 1.2][:seeds], env=game, algorithm="a2c")
    last = table(tmp_path, "games: {levers: {low: 0, high: 9}, two-step: {low: 0, high: 9}}")[-1]
    assert last[0].startswith("All games")
    assert "".join(last).count(r"\textbf") == (seeds == 3)


def test_many_methods_are_rows_and_the_table_keeps_the_best(tmp_path):
    for place in range(26):
        save(tmp_path / f"m{place:02}", [place], lr=place + 1)
    assert [row[0] for row in table(tmp_path)] == ["Method", *(f"m{x:02}" for x in range(2, 26))]
    found, _ = read(tmp_path)
    assert "24 methods" in latex.notes(found)[0]
    assert "10 best" in figures.notes(found)[0]


def test_the_profile_over_all_games_weighs_games_alike_and_no_run_moves_another_s(two_games):
    save(two_games / "l-ppo-more", [None, 9, 9], first=3)

    def ours():
        found, _ = read(two_games, PAPER)
        return found, next(x for x in found.profiles if x[:2] == ("all games", "Ours"))

    _, profile = ours()
    assert profile.thresholds[1:].tolist() == [0.5, 0.75, 0.8, 0.9, 1]
    assert 12 * profile.shares == pytest.approx([11, 9, 7, 6, 3, 0])
    save(two_games / "lonely", [1000], algorithm="impala")
    found, again = ours()
    assert again.thresholds.tolist() == profile.thresholds.tolist()
    assert "there is none for lonely" in found.notes[-1]


def test_games_are_not_joined_until_each_has_a_scale(two_games):
    found, _ = read(two_games, "games: {levers: {low: 0, high: 10}}")
    assert {x.game for x in [*found.scores, *found.profiles]} == {"levers", "two-step"}
    assert "give two-step a low and a high" in found.notes[-1]


def test_one_label_joins_settings_tuned_for_each_game_and_a_run_names_its_game(tmp_path):
    save(tmp_path / "a", [1], lr=1)
    save(tmp_path / "b", [3], lr=2, env="two-step")
    games = "{a: {low: 0, high: 2}, b: {LOW: 0, High: 4}}"
    found, _ = read(tmp_path, f"Methods: {{a: PPO, b: PPO}}\ngames: {games}")
    assert found.scores[-1][:4] == ("all games", "PPO", 2, 0.625)


def test_the_file_that_a_report_writes_says_what_it_read(two_games):
    for place, name in enumerate([*ODD, "null", "a: b", "x" * 200]):
        save(two_games / name, [1], lr=place + 1, algorithm="pqn")
    for text in ("methods:", PAPER):
        _, paper = read(two_games, text)
        assert read(two_games, paper.text)[1] == paper
    save(two_games / "no\xa0break", [1], algorithm="impala")
    assert "no break" in read(two_games, read(two_games)[1].text)[1].methods


def test_the_manual_s_file(tmp_path):
    for players in (2, 3):
        for learner in ("ppo", "pqn"):
            keys = {"algorithm": learner, "env": "hanabi", "env.players": players}
            save(tmp_path / f"{learner}{players}", [20], **keys)
    text = re.search("```yaml\n(.*?)```", (ROOT / "docs/reports.md").read_text("utf-8"), re.S)[1]
    assert read(tmp_path, text)[0].scores[-1][:4] == ("all games", "PQN with Q(λ)", 2, 0.8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Nothing", "is empty"),
        ("method: {ppo: A}", "Did you mean 'methods'"),
        ("methods: {pop: A}", "unknown method 'pop'"),
        ("methods: [A, B]", "methods must hold lines"),
        ("methods: {ppo: [A]}", "Put it in quotes"),
        ("methods: {ppo: A, a2c: A}", "cannot share the label 'A'"),
        ("methods: {ppo: a2c}", "cannot share the label 'a2c'"),
        ("methods: {ppo: A, l-ppo: B}", "has two entries"),
        (f"methods: {{ppo: {'x' * 81}}}", "longer than 80"),
        ("games: {lever: A}", "Did you mean 'levers'"),
        ("games: {levers: two-step}", "different games"),
        ("games: {levers: All games}", "cannot be labelled"),
        ("games: {levers: {best: 1}}", "unknown key 'best'"),
        ("games: {levers: {low: 1}}", "both a low and a high"),
        ("games: {levers: {low: 1, high: 1}}", "must be the greater"),
        ("games: {levers: {low: 0, high: nan}}", "high of levers: the score must be a number"),
        ("games: {levers: {references: {A: '1,5'}}}", "A on levers.*decimal point"),
        ("games: {levers: {references: 3}}", "references of levers must hold"),
        (json.dumps({"games": {"levers": {"references": dict.fromkeys(range(11), 1)}}}), "most 10"),
    ],
)
def test_mistakes_in_the_file_are_named(two_games, text, message):
    with pytest.raises(UserError, match=f"paper.yaml.*{message}"):
        read(two_games, text)


def test_a_metric_stands_in_for_the_score(tmp_path):
    won = {"metrics": {"won": 0.5}, "metrics_by_seed": {"won": [0.25, 0.75, None]}}
    save(tmp_path / "a", [7, 8, None], summary=won)
    rows = [{"step": 1, "seconds": 1, "seed": x, "score": 7, "eval_won": 0.2} for x in range(3)]
    (tmp_path / "a" / "metrics.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for found, _ in read(tmp_path, metric="won"), read(tmp_path, "games: {a: {metric: won}}"):
        assert (found.scores[0].iqm, found.scores[0].diverged) == (pytest.approx(0.4), 1)
        assert found.curves[0].iqm == pytest.approx([0.2])
    with pytest.raises(UserError, match=r"a: unknown metric 'win'\. Did you mean 'won'"):
        read(tmp_path, metric="win")
    with pytest.raises(UserError, match="are scores"):
        read(tmp_path, "games: {a: {references: {Published: 8}}}", metric="won")


def test_a_metrics_interval_is_as_wide_as_the_noise_of_its_games(tmp_path):
    wins = [summarize({"score": np.arange(100), "won": np.arange(100) < n}) for n in (50, 50, 51)]
    errors = metric_errors([dataclasses.asdict(x) for x in wins])
    assert errors == {"won": pytest.approx(0.05 / 3**0.5, rel=0.01)}
    won = {"metrics": {"won": 0.503}, "metrics_by_seed": {"won": [0.5, 0.5, 0.51]}}
    save(tmp_path / "a", [7, 8, 9], summary=won | {"error": 0.6, "metric_errors": errors})
    (tmp_path / "a" / "metrics.jsonl").write_text("")
    (score,) = read(tmp_path, metric="won")[0].scores
    assert score.high - score.iqm == pytest.approx(4.303 * errors["won"], rel=0.01)


@pytest.mark.parametrize("shares", [["won"], []])
def test_the_interval_of_a_share_ends_at_one(shares, tmp_path):
    wins = [1, 0.9, 1]
    won = {"metrics": {"won": np.mean(wins)}, "metrics_by_seed": {"won": wins}}
    save(tmp_path / "a", [7, 8, 9], summary=won | {"share_metrics": shares})
    rows = [{"seed": i, "step": 9, "seconds": 1, "score": 7, "eval_won": wins[i]} for i in range(3)]
    (tmp_path / "a" / "metrics.jsonl").write_text("".join(json.dumps(x) + "\n" for x in rows))
    found = read(tmp_path, metric="won")[0]
    ends = [found.scores[0].high, found.curves[0].band.max()]
    assert ends == ([1, 1] if shares else pytest.approx([1.11, 1.11], abs=0.01))
    assert found.scores[0].low == pytest.approx(0.823, abs=0.001)
    assert read(tmp_path)[0].scores[0].high > 9


def test_a_stored_run_gives_a_metric_only_if_it_has_each_seed_s():
    one, two = (runs.read_runs([str(DATA / x)])[0][0] for x in ("run-v1", "run-v1-modular"))
    assert [*one.scored_by("length").scores.values()] == [one.summary["metrics"]["length"]]
    with pytest.raises(UserError, match="only as a mean over its seeds"):
        two.scored_by("length")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_b$c%d#e&f", r"a\_b\$c\%d\#e\&f"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ('<|">', r"\textless{}\textbar{}\texttt{\char34}\textgreater{}"),
        ("[1cm] x", "{[}1cm] x"),
        (" *a*", "{*}a*"),
        ("a--b!`", r"a-\mbox{}-b!\textasciigrave{}"),
        ("a\n\nb\x00\u202e", "a b??"),
        ("Q(λ) Ω e\u0301", r"Q(\ensuremath{\lambda}) \ensuremath{\Omega} \'{e}"),
        ("東", r"{\ifdefined\Uchar 東\else U+6771\fi}"),
        ("\u1fef", r"\textasciigrave{}"),  # Normalising turns this into ASCII.
    ],
)
def test_a_name_stays_text_in_latex(name, expected):
    assert plain_latex(name) == expected


def test_every_name_in_the_table_is_escaped(tmp_path):
    save(tmp_path / r"\a_", [1], env=r"\b_")
    text = latex.files(*read(tmp_path, r"games: {\b_: {references: {\c_: 1}}}"), {})["table.tex"]
    assert re.findall(rb"\\textbackslash\{\}(.)\\_", text) == [b"a", b"c", b"b"]
    assert not re.search(rb"\\[abc]_", text)


@pytest.fixture(scope="module")
def odd_report(tmp_path_factory):
    """A report of odd names, made with a matplotlibrc that asks for LaTeX."""
    home = tmp_path_factory.mktemp("odd")
    for place, name in enumerate([*ODD, os.fsdecode(b"caf\xe9")]):
        save(home / "runs" / name, [place - 3, place, place + 1], lr=place + 1)
    (home / "paper.yaml").write_text(r"games: {levers: {label: $\a$, references: {_$\b$: 2}}}")
    with matplotlib.rc_context({"text.usetex": True}):
        keys = f"paper={home / 'paper.yaml'}", "width=7", f"out={home / 'out'}"
        assert main(["report", str(home / "runs"), *keys]) == 0
    return home / "out"


@pytest.mark.parametrize("figure", ["curves", "scores", "profiles"])
def test_figures_are_vectors_in_which_names_stay_text(odd_report, figure):
    svg, pdf = ((odd_report / f"{figure}.{kind}").read_bytes() for kind in ("svg", "pdf"))
    names = {*ODD, r"caf\xe9", r"$\a$", r"_$\b$", "_a? b"} - {"_a\x1b\nb"}
    assert names <= set(texts(svg))
    assert b"<image" not in svg
    assert re.search(rb"/MediaBox \[ 0 0 504 ", pdf)
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Type3|/Subtype /Image", pdf)


def test_the_profiles_numbers_are_written(odd_report):
    with (odd_report / "profiles.csv").open(encoding="utf-8-sig") as file:
        rows = [x for x in csv.DictReader(file) if x["method"] == ODD[0]]
    assert [x["threshold"] for x in rows] == ["", "-3", "0", "1"]
    assert [float(x["share"]) for x in rows] == pytest.approx([1, 2 / 3, 1 / 3, 0])


def test_figures_follow_the_file_s_order_and_come_out_the_same_each_time(two_games):
    first, second = (figures.draw(*read(two_games, PAPER), ["steps"], 5.5) for _ in range(2))
    assert first == second
    words = {name: texts(figure.files["svg"]) for name, figure in first.items()}
    assert words["curves"][-3:] == ["Theirs", "Ours", "Published"]
    assert [x for x in words["scores"] if x in ("Ours", "Theirs")] == ["Theirs", "Ours"] * 3
    assert "minutes" not in words["curves"]
    assert {"All games", "normalised score"} <= {*words["profiles"]} & {*words["scores"]}


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    (file := tmp_path / "paper.yaml").write_text("methods: {a: é λ}", "utf-8")
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["report", save(tmp_path / "a", [1]), f"paper={file}", f"out={tmp_path}/out"]) == 0
    assert b"\xe9 \\u03bb" in pipe.buffer.getvalue()


def compiled(folder):
    """Compile report.tex, and return its log."""
    if not shutil.which("pdflatex"):
        pytest.skip("there is no pdflatex on PATH")
    command = "pdflatex -no-shell-escape -interaction=nonstopmode -halt-on-error report.tex"
    result = subprocess.run(command.split(), cwd=folder, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
    return (folder / "report.log").read_text(errors="replace")


@pytest.mark.slow
def test_the_document_of_odd_names_compiles_and_fits_its_pages(odd_report):
    assert not re.search("Overfull|too large|Missing character", compiled(odd_report))


@pytest.mark.slow
def test_both_layouts_of_the_table_and_every_kind_of_character_compile(two_games):
    wide = PAPER.replace("412.5", "412.5, '[b': -2")
    tables = [latex.files(*read(two_games, x), {})["table.tex"].decode() for x in (PAPER, wide)]
    assert ["{lr@{}lr@{}lr@{}l}" in text for text in tables] == [True, False]
    codes = [*range(0x530), *range(0x1E00, 0x2300), 0x6771, 0xDC80, 0x1F600]
    body = "\n\n".join([*tables, *(plain_latex(chr(code)) for code in codes)])
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (two_games / "report.tex").write_text(start + "\n" + body + "\n\\end{document}", "utf-8")
    assert "Missing character" not in compiled(two_games)

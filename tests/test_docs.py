"""The manual, held to the code."""

import ast
import dataclasses
import importlib.util
import json
import operator
import re
import runpy
import shlex
import types

import pytest
import yaml

from jaxmarl_coop import registry
from jaxmarl_coop.cli import main
from jaxmarl_coop.cli.arguments import parse
from jaxmarl_coop.runner.keys import HostSettings, Keys
from jaxmarl_coop.runner.run import RunSettings, resolve
from jaxmarl_coop.settings import glossary
from tests.helpers import DATA, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_examples(page):
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    return names


def test_the_readme_example_steps_many_games():
    names = run_examples("README.md")
    assert names["obs"].shape == (1024, 2, 658)
    assert not names["outcomes"].illegal.any()


@pytest.mark.slow
def test_the_examples_of_the_games_page():
    assert run_examples("docs/games.md")["result"].games == 5000


@pytest.mark.long
@pytest.mark.slow
def test_the_example_of_the_learners_page():
    assert run_examples("docs/learners.md")["result"].score == 8


def test_the_example_of_the_belief_filter():
    assert run_examples("docs/ia2c.md")["shares"][0] == pytest.approx(0.892222)


OWN_PAGES = {
    "r2d2": ["value-learners"],
    "pqn": ["value-learners"],
    "ppo": ["actor-critic", "partners"],
    "fcp": ["actor-critic", "partners"],
    "obl": ["value-learners", "off-belief"],
    "belief": ["off-belief", "partners"],
    "best_response": ["value-learners", "partners"],
    "clone": ["partners"],
    "ia2c": ["ia2c"],
    "modular": ["actor-critic", "conventions"],
}


@pytest.mark.parametrize("learner", OWN_PAGES)
def test_every_key_is_documented(learner):
    pages = "running", "learners", *OWN_PAGES[learner]
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    keys = dataclasses.fields(RunSettings) + dataclasses.fields(
        registry.learner_module(learner).Config
    )
    assert not [f.name for f in keys if not re.search(f"`{f.name}[`=]", text)]


def test_every_training_command_is_valid():
    text = "\n".join(page.read_text() for page in PAGES)
    commands = re.findall(r"python -m algorithms\.(\w+) (env=[^`#\n]*)", text)
    commands += re.findall(r"jaxmarl-coop train (\w+) (env=(?!.*\w:[A-Z])[^`#\n]*)", text)
    short = " ".join(re.findall(r'short="(?:\$short )?(.*)"', text))
    commands = [(x, keys.replace("$short", short).replace("$seed", "0")) for x, keys in commands]
    assert len(commands) > 30
    for learner, keys in commands:
        if "jaxmarl:" in keys and not importlib.util.find_spec("jaxmarl"):
            continue
        values = parse(shlex.split(keys), 0).values
        own = {k: v for k, v in values.items() if k not in vars(HostSettings())}
        grid = Keys.read(learner, own).split()
        assert resolve(learner, grid.given | grid.points()[0]).algorithm == learner


def test_the_glossary_has_the_terms_that_the_commands_answer_with():
    text = (ROOT / "docs" / "glossary.md").read_text().split("## Keys")[1].split("\n## ")[0]
    rows = [line.replace("`", "").split("|")[1:-1] for line in text.splitlines()]
    cells = [[cell.strip() for cell in row] for row in rows if row][2:]
    shown = {key: (a.replace(",", ""), b.replace(",", ""), note) for key, a, b, note in cells}
    assert shown == glossary.TERMS


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def follow(page, folder, monkeypatch, capsys, section=""):
    """Save the page's module, run its other Python, and return what its command prints."""
    text = (ROOT / "docs" / page).read_text()
    text = text.split(f"## {section}\n")[1].split("\n## ")[0] if section else text
    module, *others = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    (folder / re.search(r"as `(\w+\.py)`", text)[1]).write_text(module)
    monkeypatch.chdir(folder)
    for code in others:
        exec(code, {})
    assert main([*shlex.split(re.search("```sh\njaxmarl-coop (.*)", text)[1]), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch):
    module, program = blocks("docs/tutorial.md", "python")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "residual.py").write_text(module)
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        assert main(shlex.split(line.removeprefix("jaxmarl-coop "))) == 0
    for run in ("mlp", "residual"):
        scores = json.loads((tmp_path / "runs" / run / "summary.json").read_text())["scores"]
        assert len(scores) == 3
        assert min(scores) > 2  # An untrained policy scores under 1.
    assert (tmp_path / "runs/report/curves.png").read_bytes().startswith(b"\x89PNG")
    exec(program, names := {})
    assert names["result"].games == 1000


@pytest.mark.slow
def test_the_page_of_your_own_game(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "own-game.md").read_text()
    (module, *others), names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "meeting.py").write_text(module)
    for line in re.findall("```sh\njaxmarl-coop (.*)", text):
        assert main([*shlex.split(line), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["score"] == 1
    (file := tmp_path / re.search(r"as `(presets/.*?)`", text)[1]).parent.mkdir()
    file.write_text(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1])
    for code in others:
        exec(code, names)
    assert names["summary"]["score"] == 1
    assert (names["env"].size, names["config"].steps, names["config"].lr) == (11, 400_000, 1e-3)


@pytest.mark.slow
def test_the_page_of_your_own_learner(tmp_path, monkeypatch, capsys):
    best, worst = follow("own-learner.md", tmp_path, monkeypatch, capsys, "A learner from nothing")[
        "runs"
    ]
    assert best["values"] == {"lr": "3e-2"}
    assert best["score"] > 0.89 > 0.5 > worst["score"]


@pytest.mark.slow
def test_an_extra_loss_term(tmp_path, monkeypatch, capsys):
    assert (
        len(follow("own-learner.md", tmp_path, monkeypatch, capsys, "An extra loss term")["runs"])
        == 2
    )
    free, held = (
        json.loads(file.read_text().splitlines()[-1])["extra_loss"]
        for file in sorted(tmp_path.glob("runs/term/*/metrics.jsonl"))
    )
    assert held < free


@pytest.fixture(scope="module")
def reference():
    return types.SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_reference.py")))


def test_the_reference_is_what_the_code_says(reference):
    stored = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert stored == reference.page(), "python docs/make_reference.py"


def test_the_reference_covers_every_public_module(reference):
    modules = {f"jaxmarl_coop.{x.stem}" for x in (ROOT / "jaxmarl_coop").glob("[!_]*.py")}
    assert modules <= reference.PUBLIC.keys()


def names_used(program):
    """Yield the (module, name) pairs of our packages that a program imports or reads."""
    nodes, modules = list(ast.walk(ast.parse(program))), {"jaxmarl_coop": "jaxmarl_coop"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and is_module(node.module):
            for alias in node.names:
                path = f"{node.module}.{alias.name}"
                if is_module(path):
                    modules[alias.asname or alias.name] = path
                else:
                    yield node.module, alias.name
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in modules:
            yield modules[ast.unparse(node.value)], node.attr


def is_module(name):
    path = ROOT / name.replace(".", "/")
    return path.is_dir() or path.with_suffix(".py").exists()


def test_the_manual_and_the_examples_use_only_what_the_reference_lists(reference):
    programs = [code for page in PAGES for code in blocks(page, "python")]
    programs += [path.read_text() for path in (ROOT / "examples").glob("*.py")]
    used = {pair for program in programs for pair in names_used(program)}
    listed = {(x, name) for x in reference.PUBLIC for name in reference.public_names(x)}
    listed |= {(f"algorithms.{x}", name) for x in registry.LEARNERS for name in ("Config", "build")}
    assert ("jaxmarl_coop.belief_filter", "update") in used
    assert not used - listed, "add them to PUBLIC in docs/make_reference.py"


RELEASED_NAMES = yaml.safe_load((DATA / "names-v1.yaml").read_text())


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_the_names_of_the_released_reference_still_import(module):
    if (peer := module.removeprefix("jaxmarl_coop.adapters.")) in ("jaxmarl", "pettingzoo"):
        pytest.importorskip(peer)
    assert operator.attrgetter(*RELEASED_NAMES[module].split())(importlib.import_module(module))


@pytest.mark.peers
def test_the_examples_of_the_adapters_page():
    for peer in ("jaxmarl", "pettingzoo"):
        pytest.importorskip(peer)
    names = run_examples("docs/adapters.md")
    assert (len(names["obs"]), names["env"].num_moves) == (8, 31)

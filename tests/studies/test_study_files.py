import pytest

import bayes_uq as uq
from bayes_uq.cli.app import run
from bayes_uq.studies import EXAMPLES, load_study

LEAST = 'data = "d.csv"\nformula = "y ~ x"\n'


@pytest.mark.parametrize(
    "name, rows",
    [("sine", 300), ("two_classes", 400), ("engel", 235), ("penguins", 342), ("stability", 36), ("learning_curve", 64)],
)
def test_examples_state_their_models(name, rows):
    study = load_study(EXAMPLES / f"{name}.toml")
    model = study.model()
    assert model.rows == rows
    assert model.new_rows(study.rows_at())[1].all()


def test_byte_order_mark_relative_paths_and_simulation(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes((LEAST + "[simulation]\nany = [1, {a = 2}]\n").replace("\n", "\r\n").encode("utf-8-sig"))
    study = load_study(path)
    assert (study.data, study.title, study.seed) == (tmp_path / "d.csv", "mine", 0)
    assert study.simulation == {"any": [1, {"a": 2}]}


def test_a_short_form_states_the_same_model_as_formulas(tmp_path):
    head, names = f'data = {str(EXAMPLES / "sine.csv")!r}\nformula = "y ~ x"\n', []
    for text in ("", 'sigma = "x"', '[formulas]\nsigma = "x"'):
        (tmp_path / "s.toml").write_text(head + text)
        names.append(list(load_study(tmp_path / "s.toml").model().parameter_names))
    assert names[1] == names[2] and len(names[1]) == len(names[0]) + 1


def test_the_option_formula_overrides_a_study(tmp_path, capsys):
    command = ["compare", str(EXAMPLES / "sine.toml"), "--methods", "", "--no-report", "-o", str(tmp_path)]
    assert run([*command, "--formula", "sigma=x"]) == 0
    assert "log sigma ~ x\n" in capsys.readouterr().out
    assert run([*command, "--formula", "sigma=x", "--sigma", "1"]) == 2
    assert "two formulas" in capsys.readouterr().err
    assert run([*command, "--formula", "sgima=x"]) == 2
    assert "no sgima to take a formula" in capsys.readouterr().err


def test_dates_to_predict_at(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n" + "".join(f"2020-01-{day:02},{day % 7}\n" for day in range(1, 21)))
    (tmp_path / "s.toml").write_text(LEAST + "at = {x = [2020-01-01, 2020-01-11]}")
    study = load_study(tmp_path / "s.toml")
    model = study.model()
    assert list(model.new_rows(study.rows_at())[0]["x"]) == list(model.data["x"].iloc[[0, 10]])


@pytest.mark.parametrize(
    "text, message",
    [
        (LEAST + "sead = 1", "Did you mean 'seed'"),
        (LEAST + "seed = true", "whole number"),
        (LEAST + 'methods = "laplace"', "a list"),
        (LEAST + 'model = "code.py:f"', "no key 'model'"),
        (LEAST + "tolerance = [1, 2, 3]", r"tolerance must be a pair such as \[0.25, 0.15\], not \[1, 2, 3\]"),
        (LEAST + "at = {x = [[1]]}", "at must be a file's name, or a table"),
        (LEAST + "skip = 1.5", "skip must be a whole number, not 1.5"),
        (LEAST + "reading = {}", "no key 'reading'"),
        (LEAST + "formulas = {sigma = 1}", "formulas must be a table such as"),
        (LEAST + 'sigma = "x"\nformulas = {sigma = "1"}', "sigma has two formulas"),
        ('data = "d.csv"', "no formula"),
        ("data = ", "not valid TOML"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(uq.InputError, match=message):
        load_study(tmp_path / "s.toml")

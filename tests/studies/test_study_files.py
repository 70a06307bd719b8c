import pytest

import bayes_uq as uq
from bayes_uq.studies import EXAMPLES, load_study

LEAST = 'data = "d.csv"\nformula = "y ~ x"\n'


@pytest.mark.parametrize("name, rows", [("sine", 300), ("two_classes", 400), ("engel", 235), ("penguins", 342)])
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


@pytest.mark.parametrize(
    "text, message",
    [
        (LEAST + "sead = 1", "Did you mean 'seed'"),
        (LEAST + "seed = true", "whole number"),
        (LEAST + 'methods = "laplace"', "a list"),
        (LEAST + 'model = "code.py:f"', "no key 'model'"),
        ('data = "d.csv"', "no formula"),
        ("data = ", "not valid TOML"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(uq.InputError, match=message):
        load_study(tmp_path / "s.toml")

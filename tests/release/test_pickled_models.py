"""Models that users have pickled keep opening, and keep their answers.

`0.1/models.pickle` holds X and y, and each estimator of that release, fitted to them, beside what
its `predict`, or else its `transform`, gave for X.
"""

import io
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from alchemist import InputError, ml

SAMPLES = sorted(Path(__file__).parent.glob("*/models.pickle"))


class PublicUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "alchemist.ml" or module.startswith("numpy"), f"it names {module}"
        return super().find_class(module, name)


def load(data):
    return PublicUnpickler(io.BytesIO(data)).load()


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.parent.name)
def test_a_stored_model_answers_as_it_did_and_a_new_fit_has_its_attributes(server, file):
    stored = load(file.read_bytes())
    X, y = stored["X"], stored["y"]
    with server.connect(workers=2):
        for model, expected in stored["models"]:
            promise = f"pickles of {type(model).__name__}, and its attributes, are promised"
            answer = model.predict if hasattr(model, "predict") else model.transform
            assert_allclose(answer(X), expected, atol=1e-10, err_msg=promise)
            again = load(pickle.dumps(clone(model).fit(X, y)))
            assert {key for key in vars(model) if key[0] != "_"} <= set(vars(again)), promise


def test_each_estimator_has_a_stored_sample():
    models = [model for file in SAMPLES for model, _ in load(file.read_bytes())["models"]]
    assert {type(model).__name__ for model in models} == set(ml.__all__)


def test_a_pickle_of_a_later_format_says_to_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(ml._base, "_FORMAT", 2)
        data = pickle.dumps(ml.PCA())
    with pytest.raises(InputError, match=r"version 2 .* version 1; upgrade this client"):
        pickle.loads(data)

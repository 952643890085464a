"""The open task of 07 may call any earlier answer, and a bug there costs marks only there."""

from tests.support import grade, make_course, reference, submit, with_answer

NAME = "07-churn"
BUGGY = {
    "evaluate": "def evaluate(model, X, y):\n    return 0.0, 0.0",
    "make-preprocessor": "def make_preprocessor(numeric, categorical, scale):\n    return None",
    "capacity-table": "def capacity_table(*args, **settings):\n    return [], pd.DataFrame()",
    "hidden-features": "def hidden_features(model, X):\n    return model[0].transform(X)",
    "rebuild-proba": "def rebuild_proba(model, H):\n    return np.zeros((len(H), 2))",
    "campaign": "def campaign(risks, y, threshold, cost, value):\n    return 0, 0, 0",
    "break-even": "def break_even(cost, value):\n    return 1 - cost / value",
}
DESIGN = """
def choose_offers(X_train, y_train, X_new, cost, value):
    from sklearn.preprocessing import FunctionTransformer

    logs = FunctionTransformer(lambda X: np.log1p(X[["recency", "frequency"]]))
    step = make_pipeline(logs, make_preprocessor(["recency", "frequency"], [], scale=True))
    rows = X_train, y_train
    (model,), table = capacity_table(step, *rows, *rows, [(16, 8)], max_iter=40)
    assert table["parameters"][0] == 193
    assert table["test_auc"][0] == evaluate(model, *rows)[1] > 0.7
    assert campaign(np.ones(1), np.ones(1), 0.5, cost, value)[2] == value - cost
    risks = rebuild_proba(model, hidden_features(model, X_new))
    assert np.allclose(risks, model.predict_proba(X_new))
    return risks[:, 1] > break_even(cost, value)
"""


def test_a_design_built_on_buggy_answers_keeps_its_marks(tmp_path):
    notebook = reference(NAME)
    for cell, code in {**BUGGY, "choose-offers": DESIGN}.items():
        notebook = with_answer(notebook, cell, code)
    submit(make_course(tmp_path, NAME), "ada", NAME, notebook)

    marks = grade(tmp_path, NAME)["ada"]

    earned = {cell: score for (_, cell), score in marks.scores.items() if score}
    assert earned == {"plot-spaces-input": 3, "plot-spaces-hidden": 3, "choose-offers-check": 10}

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

from mra_mm.classification import ShotGroupMetric
from mra_mm.errors import UserError
from tests.classification_cases import counts_of


def evaluate(sizes, labels, scores):
    metric = ShotGroupMetric()
    metric.set_counts(counts_of(sizes))
    rows = zip(labels, torch.as_tensor(scores), strict=True)
    metric.process(None, [dict(gt_label=torch.tensor([label]), pred_score=row) for label, row in rows])
    assert all(len(result) == 29 for result in metric.results)  # not a score for each class
    return {key.removeprefix("shots/"): value for key, value in metric.evaluate(len(labels)).items()}, metric.details


def test_by_hand():
    scores = [[0.9, 0.1, 0, 0], [0.9, 0.1, 0, 0], [0.4, 0.6, 0, 0], [0, 0.6, 0.4, 0], [0, 0.6, 0.4, 0]]
    values, details = evaluate([101, 100, 20, 19], [0, 0, 0, 1, 2], scores)
    ece = 100 * (abs(1.8 - 2) + abs(1.8 - 1)) / 5
    assert values == pytest.approx(dict(top1=60, mean_class=500 / 9, many=200 / 3, medium=50, ece=ece))
    assert [(each["group"], each["accuracy"]) for each in details["classes"]][2:] == [("medium", 0), ("few", None)]


def test_equals_scikit_learn():
    random = np.random.default_rng(0)
    labels, scores = random.integers(7, size=300), random.dirichlet(np.ones(7), 300)
    values, details = evaluate([500, 200, 90, 30, 10, 5, 1], labels, scores)
    guesses = scores.argmax(1)
    assert values["mean_class"] == pytest.approx(100 * reference.balanced_accuracy_score(labels, guesses))
    assert values["few"] == pytest.approx(
        100 * reference.recall_score(labels, guesses, labels=[4, 5, 6], average="macro")
    )
    matrix = reference.confusion_matrix(labels, guesses)
    assert details["confusion"] == [[*cell, matrix[*cell]] for cell in np.argwhere(matrix).tolist()]


@pytest.mark.parametrize(
    ("label", "scores", "message"), [(2, [1.0, 0], "label 2"), (0, [np.nan, 0], "not finite"), (0, [1.0], "1 classes")]
)
def test_what_cannot_be_scored_is_refused(label, scores, message):
    with pytest.raises(UserError, match=message):
        evaluate([5, 5], [label], [scores])


def test_calibration_bins_are_closed_on_the_right():
    scores = [[0.6, 0.4], [0.59, 0.41], [0.61, 0.39], [1.0, 0]]
    assert evaluate([5, 5], [0, 1, 0, 1], scores)[0]["ece"] == pytest.approx(100 * (0.19 + 0.39 + 1) / 4)


def test_the_temperature_of_a_model_that_is_twice_too_sure_is_2():
    torch.manual_seed(0)
    metric, logits = ShotGroupMetric(), 2 * torch.randn(3000, 5)
    labels, scores = torch.multinomial(logits.softmax(1), 1), (2 * logits).softmax(1)
    metric.set_counts(counts_of([9] * 5))
    metric.process(None, [dict(gt_label=label, pred_score=row) for label, row in zip(labels, scores, strict=True)])
    metric.evaluate(3000)
    assert metric.samples.choose_point() == dict(temperature=2)
    assert metric.samples.loss == pytest.approx(reference.log_loss(labels.numpy(), scores.numpy()), rel=1e-3)
    calibrated = evaluate([9] * 5, labels[:, 0].tolist(), logits.softmax(1))[0]["ece"]
    assert 100 * metric.samples.calibration_error(2) == pytest.approx(calibrated, abs=0.01)

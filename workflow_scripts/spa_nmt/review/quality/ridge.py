"""Ridge regression from a sentence's features to its label, with the penalty chosen by cross-validation."""

import numpy as np

PENALTIES = 10.0 ** np.arange(-1, 4.1, 0.5)
FOLDS = 5


def _solutions(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights [d, penalties] and intercepts, through whichever Gram matrix is smaller."""
    centre = x.mean(0)
    x, residual, wide = x - centre, y - y.mean(), len(x) < x.shape[1]
    values, axes = np.linalg.eigh((x @ x.T if wide else x.T @ x).astype(np.float64))
    solved = axes @ (
        (axes.T @ (residual if wide else x.T @ residual))[:, None]
        / (values.clip(0)[:, None] + PENALTIES)
    )
    weights = x.T @ solved if wide else solved
    return weights, y.mean() - centre @ weights


def fit_ridge(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """The weights, the intercept, and each row's prediction by a fit that never saw its group."""
    _, numbers = np.unique(groups, return_inverse=True)
    folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % FOLDS
    unseen, centred = np.empty((2, len(y), len(PENALTIES)))
    for fold in range(FOLDS):
        weights, intercepts = _solutions(x[folds != fold], y[folds != fold])
        unseen[folds == fold] = x[folds == fold] @ weights + intercepts
        # Otherwise each fold's intercept would anticorrelate with its labels.
        centred[folds == fold] = unseen[folds == fold] - y[folds != fold].mean() + y.mean()
    best = np.square(unseen - y[:, None]).sum(0).argmin()
    weights, intercepts = _solutions(x, y)
    return weights[:, best], float(intercepts[best]), centred[:, best]

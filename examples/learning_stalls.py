"""Backprop on digits with short weights.

Round-to-nearest drops every update that is under half a step, so learning stalls. Stochastic rounding keeps
each update on average, and learning goes on with several bits fewer.
"""

import warnings

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import neurosim as ns

MODES = ("half-even", "stochastic")


def main(bits=(4, 5, 6, 7, 8, 9, 10, 12), seeds=5, epochs=20, jobs=None, path="learning_stalls.png"):
    X, y = load_digits(return_X_y=True)
    model = ns.Backprop(hidden=(32,), epochs=epochs, rate=1 / 16, halvings=0)
    curves = ns.precision_curves(model, X, y, stage="learning", bits=bits, rounding=MODES, seeds=seeds, jobs=jobs)

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    ns.plot(curves, on=left)
    left.set_title(f"After {epochs} passes, with 95% intervals over {seeds} seeds")
    for mode in MODES:
        with warnings.catch_warnings(action="ignore"):  # it warns that it has stalled
            model.set_params(formats={"weights": 7}, rounding=mode).fit(X, y)
        right.plot(range(1, epochs + 1), model.history_["error"], marker=".", label=mode)
    right.set(xlabel="passes", ylabel="squared error a sample", ylim=(0, None), title="With 7-bit weights")
    right.xaxis.get_major_locator().set_params(integer=True)
    right.grid(alpha=0.3)
    right.legend()
    figure.savefig(path, dpi=120)
    return curves


if __name__ == "__main__":
    print(main())
    print("Wrote learning_stalls.png")

"""Neural networks as hardware runs them. Each public name is imported when it is first used."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "neurosim.errors": "NeurosimError InputError LimitError CheckError MissingToolError",
    "neurosim.fixed.format": "Fixed",
    "neurosim.fixed.tables": "Table",
    "neurosim.network.network": "Network",
    "neurosim.network.clocks": "Synchronous Sequential Periodic Blocks Shuffled Random Poisson Sweeps",
    "neurosim.network.neurons": "Threshold McCullochPitts Leaky IntegrateAndFire Stochastic WinnerTakeAll",
    "neurosim.network.activations": "Linear Ramp Step ReLU Sigmoid Tanh Gaussian ExtendedSquare",
    "neurosim.network.rules": "Hebb Oja WidrowHoff Grossberg Competitive Reinforcement GeneralDelta STDP",
    "neurosim.network.pe": "PE",
    "neurosim.network.topologies": "all_to_all one_to_one random_sparse ring grid from_edges from_graph",
    "neurosim.network.layers": "improved_mcculloch_pitts lateral_feedback winner_take_all",
    "neurosim.engines.simulator": "Simulator simulate",
    "neurosim.engines.run": "Run",
    "neurosim.models.hopfield.estimator": "Hopfield",
    "neurosim.models.memories.bam": "BAM",
    "neurosim.models.memories.hamming": "HammingNetwork",
    "neurosim.models.memories.associator": "LinearAssociator",
    "neurosim.models.art1.estimator": "ART1",
    "neurosim.models.annealing.boltzmann": "Boltzmann",
    "neurosim.models.annealing.quadratic": "MaxCut QUBO Ising",
    "neurosim.models.annealing.tsp": "TSP",
    "neurosim.models.annealing.hopfield_tank": "HopfieldTank",
    "neurosim.models.annealing.sampler": "AnnealingSampler",
    "neurosim.models.learners.perceptron": "Perceptron",
    "neurosim.models.backprop.estimator": "Backprop BackpropRegressor",
    "neurosim.models.kohonen.estimator": "Kohonen",
    "neurosim.models.kohonen.counterprop": "Counterprop CounterpropClassifier",
    "neurosim.models.learners.statistical": "Statistical",
    "neurosim.models.learners.separability": (
        "separable smallest_weights count_threshold_functions largest_weight_needed"
    ),
    "neurosim.models.learners.regions": "region",
    "neurosim.models.spiking.estimator": "SpikingModel",
    "neurosim.models.dense.features": "ClippingWarning",
    "neurosim.files.saved": "save load",
    "neurosim.files.tables": "read_table",
    "neurosim.files.datasets": "read_dataset",
    "neurosim.files.problems": "read_problem",
    "neurosim.files.from_sklearn": "from_sklearn",
    "neurosim.files.from_onnx": "from_onnx",
    "neurosim.files.from_nir": "from_nir",
    "neurosim.lab.landscapes.exact": "landscape",
    "neurosim.lab.landscapes.sampled": "sample_landscape",
    "neurosim.lab.fixed_points.search": "fixed_points",
    "neurosim.lab.stability": "stability",
    "neurosim.lab.analogue.linearization": "linearize",
    "neurosim.lab.analogue.lyapunov": "lyapunov",
    "neurosim.lab.energy": "energy",
    "neurosim.lab.observables": "overlap activity settling",
    "neurosim.lab.spike_statistics": "spike_statistics",
    "neurosim.report.spikes": "plot_spikes",
    "neurosim.lab.starts": "with_initial random_patterns",
    "neurosim.lab.spreading": "damage_spreading derrida",
    "neurosim.lab.faults": "Dead Stuck Cut FlippedBits inject",
    "neurosim.lab.robustness": "recall_against_damage",
    "neurosim.lab.solve": "solve",
    "neurosim.lab.precision.narrow": "narrow",
    "neurosim.lab.precision.profile": "profile",
    "neurosim.lab.precision.curves": "precision_curves",
    "neurosim.lab.sweeps.sweep": "sweep",
    "neurosim.lab.sweeps.summary": "summarize",
    "neurosim.report.plot": "plot",
    "neurosim.report.precision": "write_report",
    "neurosim.report.vcd": "write_vcd",
    "neurosim.report.phases": "plot_phases",
    "neurosim.report.traces": "plot_energy",
    "neurosim.report.animation": "animate",
    "neurosim_hdl.precision": "precision",
    "neurosim_hdl.export": "export",
    "neurosim_hdl.fpga.build": "build",
    "neurosim_hdl.fpga.program": "program",
    "neurosim_sim.verify": "verify",
    "neurosim_sim.proof.prove": "prove",
    "neurosim_sim.connect": "connect",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [name for name in _HOMES if name != "AnnealingSampler"]  # importing that one needs an extra


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neurosim' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(_HOMES)

"""Proves that the Verilog of a bundle, as it stands on disk, equals the bundle's saved model."""

from importlib.util import find_spec
from pathlib import Path

from neurosim.arrays import number
from neurosim.errors import CheckError, InputError, MissingToolError
from neurosim.files.reading import PathLike, reading
from neurosim_hdl.art1.layout import ART1Layout
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.design import Design
from neurosim_hdl.fpga.tools import ICARUS, YOSYS
from neurosim_hdl.layers.layout import LayersLayout
from neurosim_hdl.processes import waiting
from neurosim_sim.proof.circuit import FlatCircuit, read_circuit
from neurosim_sim.proof.dialect import VerilogFile
from neurosim_sim.proof.doubt import BeyondProof, Deadline, Doubt
from neurosim_sim.proof.replay import replay_inputs, replay_samples, replay_steps
from neurosim_sim.proof.result import Proof

_ASSUMPTIONS = (
    "The core is reset before use. Inputs are 0 or 1 at each rising edge of clk; nothing counts while rst is high.",
    "Yosys reads the Verilog correctly, and Z3 and neurosim's own algebra are sound.",
    "The host's scaling, the wrappers, synthesis and timing are not covered.",
)
_ART1_ASSUMPTION = "ART1's search, its learning, its memory and its handshake are not covered; `verify` checks them."


def prove(bundle: PathLike, *, minutes: float = 10) -> Proof:
    """Prove that a bundle's Verilog equals its model, for every input. It needs the `prove` extra, and Icarus.

    It covers pipelined and shared layers, from request to response, and the comparison layer of ART1.

    Parameters
    ----------
    bundle : Bundle, str or path
        Its `rtl/*.v` are read as they stand, and the model is its `model.npz`.
    minutes : float, default=10
        The most that reading and solving may take. The simulation that follows is not counted.

    Returns
    -------
    Proof
        What was proved, and what was assumed.

    Raises
    ------
    CheckError
        If the Verilog is refuted. The error's `result` is a `Proof`, with a counterexample that the simulator showed.
    LimitError
        If it is neither proved nor refuted: the core is of another kind, its Verilog cannot be modelled exactly,
        no input was found for a difference inside it, or the time ran out. This error has a `result` too.

    Examples
    --------
    >>> import neurosim as ns
    >>> model = ns.Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> ns.prove(ns.export(model, "gate")).proved
    True
    """
    if not number(minutes, "minutes") > 0:
        raise InputError(f"minutes is {minutes}; give a time above 0")
    opened = Bundle.open(bundle)
    design = opened.design
    subject = f"the {opened.top} core"
    if isinstance(design, ART1Layout):
        subject = f"the comparison layer of {subject}"
    try:
        proof = _attempt(opened, _provable(design), subject, Deadline(minutes))
    except (BeyondProof, CheckError) as error:
        proof = Proof(subject, reason=str(error))
    except RecursionError:
        proof = Proof(subject, reason="its logic is nested too deeply")
    return proof.require()


def _provable(design: Design) -> LayersLayout | ART1Layout:
    if isinstance(design, LayersLayout) and not design.pipelined:
        raise BeyondProof("the folded form has no proof; export with --form pipelined or shared, or use `verify`")
    if not isinstance(design, LayersLayout | ART1Layout):
        kind = type(design).__name__.removesuffix("Design")
        raise BeyondProof(
            f"{kind} cores have no proof, only pipelined or shared layers and ART1's comparison layer; use `verify`"
        )
    return design


def _require_tools() -> None:
    if find_spec("z3") is None or not YOSYS.present:
        raise MissingToolError('a proof needs Z3 and Yosys; run `pip install ".[prove]"` in a clone of neurosim')
    ICARUS.command()


def _attempt(bundle: Bundle, design: LayersLayout | ART1Layout, subject: str, deadline: Deadline) -> Proof:
    _require_tools()
    circuit = read_circuit([_checked(path) for path in bundle.verilog], bundle.top, deadline)
    try:
        with waiting("Proving"):
            claims = prove_circuit(design, circuit, deadline)
    except Doubt as doubt:
        found = replay_inputs(bundle, doubt.inputs) if doubt.inputs else None
        found = found or replay_samples(bundle) or replay_steps(bundle, design.script())
        reason = str(doubt) if found else f"{doubt}; no input was found that shows a fault"
        return Proof(subject, reason=reason, counterexample=found)

    # The simulator must also accept the Verilog, and read it as Yosys did.
    found = replay_samples(bundle)
    if found:
        return Proof(subject, reason="the simulation differs from the model", counterexample=found)
    assumptions = (_ART1_ASSUMPTION, *_ASSUMPTIONS) if isinstance(design, ART1Layout) else _ASSUMPTIONS
    return Proof(subject, tuple(claims), assumptions)


def prove_circuit(design: LayersLayout | ART1Layout, circuit: FlatCircuit, deadline: Deadline) -> list[str]:
    """The claims that hold of `circuit`. Raises `Doubt` or `BeyondProof` unless all of them do."""
    from neurosim_sim.proof.comparison import prove_comparison  # these need the extra
    from neurosim_sim.proof.layers import prove_layers
    from neurosim_sim.proof.solver import CutSolver

    if isinstance(design, ART1Layout):
        return prove_comparison(design, circuit, CutSolver(deadline))
    return prove_layers(design, circuit, CutSolver(deadline))


def _checked(path: Path) -> VerilogFile:
    with reading(path):
        return VerilogFile(path.name, path.read_bytes())

"""Networks that were quantised elsewhere export, and their cores match them."""

import numpy as np
import pytest

import neurosim as ns
from tests.files.test_from_qdq import BODIES, quantized
from tests.files.test_from_qdq import SAMPLES as QDQ_SAMPLES
from tests.files.test_from_qonnx import PUBLISHED, SAMPLES, imported, mixed_network, published


@pytest.mark.parametrize("form", ["folded", pytest.param("pipelined", marks=pytest.mark.full)])
def test_gains_tables_and_one_bit_weights_verify(form, tmp_path):
    model = imported(mixed_network(np.random.default_rng(0)))
    assert ns.verify(ns.export(model, tmp_path, form=form), SAMPLES[:10])


@pytest.mark.full
def test_a_network_from_onnx_runtime_verifies(tmp_path):
    model = ns.from_onnx(quantized(tmp_path, BODIES["softmax"], per_channel=True))
    assert ns.verify(ns.export(model, tmp_path / "core", form="folded", outputs="scores"), QDQ_SAMPLES[:10])


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_networks_verify(name, data, tmp_path):
    model, samples, _ = published(name, data)
    assert ns.verify(ns.export(model, tmp_path), samples[:10], simulator="verilator")


@pytest.mark.full
@pytest.mark.parametrize("options", [{"form": "pipelined"}, {"form": "shared", "outputs": "scores"}])
def test_gains_tables_and_one_bit_weights_are_proved(options, tmp_path):
    model = imported(mixed_network(np.random.default_rng(0)))
    assert ns.prove(ns.export(model, tmp_path, **options)).proved

"""ONNX graphs, spelled as PyTorch 2.13's two exporters spell them."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def graph(body, shape="N, 6", **constants):
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20], producer_name: "pytorch"> '
        f"main (float[{shape}] x) => (float[] y) {{ {body} }}"
    )
    for name, value in constants.items():
        array = np.asarray(value)
        model.graph.initializer.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
    return model


def save_with_data(model, path):
    """The default exporter keeps the weights in a second file."""
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data", size_threshold=64)

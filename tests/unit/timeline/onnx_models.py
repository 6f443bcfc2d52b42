"""ONNX files, built from weights."""

import numpy as np
import pytest


def logistic(path, weights, intercept):
    """As a classifier is exported: a predicted class, then the probabilities of both."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, kinds = onnx.helper, onnx.TensorProto
    constants = {"w": np.outer(weights, [0, 1]), "b": np.array([0, intercept])}
    graph = make.make_graph(
        [
            make.make_node("Gemm", ["X", "w", "b"], ["logits"]),
            make.make_node("Softmax", ["logits"], ["probabilities"]),
            make.make_node("ArgMax", ["logits"], ["label"], axis=1, keepdims=0),
        ],
        "logistic",
        [make.make_tensor_value_info("X", kinds.FLOAT, [None, len(weights)])],
        [
            make.make_tensor_value_info("label", kinds.INT64, [None]),
            make.make_tensor_value_info("probabilities", kinds.FLOAT, [None, 2]),
        ],
        [onnx.numpy_helper.from_array(v.astype(np.float32), n) for n, v in constants.items()],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), path)
    return path

"""Small files that use most of what the problem readers know."""

import onnx.parser

ONNX_MODEL = """
<ir_version: 10, opset_import: ["": 22, "local": 1, "vendor": 1]>
network (float[N, 3, 32, 24] x, float[8, 3, 3, 3] w, bool flag) => (y, z, r) {
    a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)
    b = MaxPool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER"> (a)
    c = AveragePool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (b)
    y = local.Head(c)
    z = If (flag) <
        then_branch = pooled () => (t) { t = MaxPool <kernel_shape = [2, 2]> (c) },
        else_branch = plain () => (e) { e = Identity(c) }
    >
    flat = Constant <value = int64[3] {0, 8, -1}> ()
    d = Reshape(c, flat)
    r = MaxPool <kernel_shape = [2], dilations = [3]> (d)
}
<domain: "local", opset_import: ["": 22]>
Head (p) => (q) { q = GlobalAveragePool(p) }
"""


def onnx_bytes(text):
    return onnx.parser.parse_model(text).SerializeToString()

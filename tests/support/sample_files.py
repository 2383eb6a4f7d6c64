"""Small files that use most of what the readers know."""

import onnx.parser

PROBLEM_FILES = (
    "# ours\nn2_c32_i16x12_k3x2_s2x1_d1x2_p1x0:-1_ceil_nopad_off1:0\nn1_c3_i4x4x4_k2\n",
    'mb8ic32_ih32oh16kh3sh2_n"a name"\nic5_id12od4kd3sd3pd0dd1 # a cube\nic1_iw9kw2pw1\n',
    "--reset --mb=0,3 --alg=max,avg_np --dt=f32, \\\n f16 ic3_ih4kh2_iw5kw3\n",
    "step 1\nMIOpen(HIP): Command ./bin/MIOpenDriver poolfp16 -M 0 --input 8x64x12x9,NCHW -y 3 -x 2 -v 2\n",
    "MIOpenDriver pool -d 3 -n 1 -c 2 -D 6 -H 7 -W 8 -Z 2 -s 2 -o 1 -u 3 -m avg -z same | tee log\n",
)

CONFIG = """{"version": 1, "_comment": "x", "datatypes": ["fp16", "bf8"], "targets": ["gfx942"],
"tile_config": {"block_m": {"min": 64, "max": 256, "step": 64, "exclude": [192]}, "warp_m": {"values": [1, 2]}},
"trait_config": {"reduce_op": {"values": ["MAX", "avg"]}, "output_index": {"values": [true, false]}},
"include": [{"block_n": 2, "thread_tile_m": [1, 4], "variant": "plain"}],
"derived_problems": false,
"test_params": {"problems": ["n1_c2_i4x4_k2"],
"problem_sizes_2d": [{"N": 1, "C": 3, "H": 8, "W": 9, "Y": 2, "X": 3, "stride_h": 2, "pad_w_left": 1}],
"problem_sizes_3d": [{"N": 2, "C": 1, "D": 4, "H": 4, "W": 4, "Z": 2, "Y": 2, "X": 2, "ceil_mode": true}]}}
"""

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

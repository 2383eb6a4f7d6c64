"""A copy of CK that has what changed after 1.2.0: other template parameters, a mended compv4, another list."""

import re
import shutil

import pytest

from support.ck import ck_include
from support.cli import kernelmatrix, results

NAME = "gemm_universal_fp16_rcr_compv4_cshuffle_intrawave_False_False_False_False_64x64x64_2x2x1_32x32x16"
#: By file, patterns and what takes their place. The kernel now chooses the loop, the tail and the store.
CHANGES = {
    "include/ck_tile/ops/gemm/pipeline/gemm_pipeline_problem.hpp": [
        (r".*\b(HasHotLoop_|TailNum_)\b.*\n", "")
    ],
    "include/ck_tile/ops/gemm/pipeline/gemm_pipeline_ag_bg_cr_comp_v4.hpp": [
        ("return num_loop > PrefetchStages;", "return num_loop >= 4;"),
        (r".*Problem::(HasHotLoop|TailNum);\n", ""),
        (
            r"(?s)return PipelineImpl<Scheduler>\{\}.template operator\(\)<HasHotLoop, TailNum>(\(.*?\));",
            r"return Base::TailHandler([&](auto hot, auto tail) { return PipelineImpl<Scheduler>{}.template "
            r"operator()<hot.value, tail.value>\1; }, Base::BlockHasHotloop(num_loop), "
            r"Base::GetBlockLoopTailNum(num_loop));",
        ),
    ],
    "include/ck_tile/ops/epilogue/cshuffle_epilogue.hpp": [
        (r".*MemoryOperation_.*\n", ""),
        (r"= Problem::MemoryOperation", "= memory_operation_enum::set"),
        (
            r"if constexpr\(MemoryOperation == memory_operation_enum::set\)",
            "if constexpr(decltype(out_dram_window.get_bottom_tensor_view())::DstInMemOp == MemoryOperation)",
        ),
    ],
    "include/ck_tile/ops/gemm/kernel/universal_gemm_kernel.hpp": [
        (
            r"(index_t k_batch;)(\n\};\s*/// @brief The Universal GEMM kernel template)",
            r"\1 void* added = nullptr;\2",
        ),
        (
            r"(?s)(auto& c_block_window = gemm_tile_windows.at\(I3\);)",
            r"if (kargs.k_batch > 1) { auto windows = MakeGemmTileWindows(MakeGemmPadViews(MakeGemmTensorViews<"
            r"memory_operation_enum::atomic_add>(as_ptr, bs_ptr, ds_ptr, e_ptr, kargs, "
            r"splitk_batch_offset.splitted_k)), "
            r"block_idx_m, block_idx_n); "
            r"EpiloguePipeline{}(windows.at(I3), c_block_tile, ds_block_window, smem_ptr_0); "
            r"return; } \1",
        ),
    ],
    "tile_engine/ops/commons/validation_utils.py": [(r"2\*\*15", "2**16")],
}


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    copy = tmp_path_factory.mktemp("ck")
    for part in ("include/ck_tile", "tile_engine"):
        shutil.copytree(ck_include().parent / part, copy / part)
    for name, changes in CHANGES.items():
        text = (copy / name).read_text()
        for pattern, new in changes:
            text, times = re.subn(pattern, new, text)
            assert times, pattern
        (copy / name).write_text(text)
    return copy


def options_for(ck):
    return "--operation", "gemm", "--ck-include", ck / "include", "--dtype", "fp16", "--only", NAME


def test_it_compiles_to_one_kernel_and_compv4s_fault_is_gone(newer, tmp_path):
    said = kernelmatrix("test", *options_for(newer), "--no-derived", "-j", 1, "--out", "out", *(
        f"--problem=m=64,n=64,k={k}" for k in (64, 192, 320, "128,split_k=2")), cwd=tmp_path).stdout  # fmt: skip
    assert [row["status"] for row in results(tmp_path / "out")] == ["passed"] * 4
    assert re.search(r"builder lists [\d,]+ instances that we leave out, such as gemm_fp16_", said)


def test_the_checkout_that_our_gate_follows_gets_no_note(tmp_path):
    done = kernelmatrix("list", *options_for(ck_include().parent), cwd=tmp_path)
    assert "note" not in done.stdout + done.stderr


def test_one_that_we_cannot_compile_points_to_the_suite(tmp_path):
    for name in ("core.hpp", "ops/gemm.hpp", "ops/epilogue.hpp"):
        (tmp_path / "include/ck_tile/ops").mkdir(parents=True, exist_ok=True)
        (tmp_path / "include/ck_tile" / name).touch()
    assert "`--suite ck-gemm`" in kernelmatrix("build", *options_for(tmp_path), cwd=tmp_path, expect=1).stdout

"""For each OpenCL extension that adds to the language and needs no image, kernels that use it."""

from typing import NamedTuple

from syclprims._ir.dtypes import C_NAMES


class Use(NamedTuple):
    """The body of a kernel whose one parameter is `global type *x`. `i` is its global id."""

    extension: str
    type: str
    body: str
    options: str = ""

    @property
    def dtype(self):
        return next(
            dtype for dtype, name in C_NAMES.items() if name == self.type.rstrip("0123456789")
        )

    def source(self, sub_group):
        """`sub_group` is the device's least size, which its XMX instructions need."""
        return f"""
            #ifndef {self.extension}
            #error the device reports it
            #endif
            #define WORDS {sub_group == 8:d}
            __attribute__((intel_reqd_sub_group_size({sub_group})))
            kernel void use(global {self.type} *x) {{
                const size_t i = get_global_id(0);
                {self.body};
            }}"""


def _atomic(type, call):
    address = f"(volatile global atomic_{type} *)x"
    body = f"atomic_fetch_{call}_explicit({address}, x[1], memory_order_relaxed)"
    return Use("cl_ext_float_atomics", type, body, "-cl-std=CL3.0")


def _mad(name, wide, narrow, accumulator="int8"):
    """The first matrix has one type in sub-groups of 8, and another in those of 16."""
    call = f"intel_sub_group_{name}"
    body = f"""
        #if WORDS
        x[i] = {call}(({wide})i, ({"uint8" if "u8_matrix" in name else "int8"})1, x[i]);
        #else
        x[i] = {call}(({narrow})i, ({"uint8" if "u8_matrix" in name else "int8"})1, x[i]);
        #endif
    """
    return Use("cl_intel_subgroup_matrix_multiply_accumulate", accumulator, body)


def _block(extension, type, suffix):
    body = f"intel_sub_group_block_write{suffix}2(x + 64, intel_sub_group_block_read{suffix}2(x))"
    return Use(extension, type, body)


_TILE = "x, 256, 32, 256, (int2)(0, 0)"
USES = [
    *(_atomic("float", call) for call in ("add", "sub", "min", "max")),
    _atomic("half", "max"),
    Use("cl_khr_int64_base_atomics", "long", "atom_add(x, 1)"),
    Use("cl_khr_int64_extended_atomics", "long", "atom_max(x, 1)"),
    Use("cl_khr_fp16", "half", "x[i] = exp(x[i])"),
    Use("cl_intel_subgroups", "float", "x[i] = intel_sub_group_shuffle_xor(x[i], 1)"),
    _block("cl_intel_subgroups", "uint", ""),
    _block("cl_intel_subgroups_char", "uchar", "_uc"),
    _block("cl_intel_subgroups_short", "ushort", "_us"),
    _block("cl_intel_subgroups_long", "ulong", "_ul"),
    Use("cl_intel_subgroups_char", "char", "x[i] = intel_sub_group_reduce_add(x[i])"),
    Use("cl_intel_subgroups_short", "short", "x[i] = intel_sub_group_broadcast(x[i], 0)"),
    Use("cl_intel_subgroups_long", "long2", "x[i].x = intel_sub_group_shuffle(x[i].y, 1)"),
    *(
        Use(
            "cl_intel_subgroup_local_block_io",
            type,
            f"""local {type} tile[256]; intel_sub_group_block_write{suffix}(tile, x[i]);
            barrier(CLK_LOCAL_MEM_FENCE); x[i] = intel_sub_group_block_read{suffix}2(tile).y""",
        )
        for type, suffix in {"uint": "", "uchar": "_uc", "ushort": "_us", "ulong": "_ul"}.items()
    ),
    Use("cl_intel_subgroup_buffer_prefetch", "uint", "intel_sub_group_block_prefetch_ui2(x)"),
    Use("cl_khr_subgroups", "int", "x[i] = sub_group_scan_inclusive_add(x[i])"),
    Use("cl_khr_subgroup_extended_types", "short", "x[i] = sub_group_reduce_max(x[i])"),
    Use("cl_khr_subgroup_ballot", "uint", "x[i] = sub_group_ballot(x[i]).x"),
    Use("cl_khr_subgroup_non_uniform_vote", "int", "x[i] = sub_group_elect()"),
    Use(
        "cl_khr_subgroup_non_uniform_arithmetic",
        "int",
        "x[i] = sub_group_non_uniform_reduce_mul(x[i])",
    ),
    Use("cl_khr_subgroup_shuffle", "int", "x[i] = sub_group_shuffle(x[i], 1)"),
    Use("cl_khr_subgroup_shuffle_relative", "int", "x[i] = sub_group_shuffle_up(x[i], 1)"),
    Use(
        "cl_khr_subgroup_clustered_reduce", "int", "x[i] = sub_group_clustered_reduce_add(x[i], 4)"
    ),
    Use("cl_khr_subgroup_rotate", "int", "x[i] = sub_group_rotate(x[i], 1)"),
    Use("cl_khr_kernel_clock", "ulong", "x[i] = clock_read_sub_group()", "-cl-std=CL3.0"),
    Use(
        "cl_khr_expect_assume",
        "int",
        "__builtin_assume(i < 99); if (__builtin_expect(x[i], 0)) x[i]++",
    ),
    Use("cl_khr_extended_bit_ops", "uint", "x[i] = bit_reverse(bitfield_insert(x[i], 1u, 2, 3))"),
    Use(
        "cl_khr_integer_dot_product",
        "int",
        "x[i] = dot_acc_sat(as_char4(x[i]), (char4)2, dot_4x8packed_ss_int(x[i], 3))",
        "-cl-std=CL3.0",
    ),
    Use(
        "cl_intel_split_work_group_barrier",
        "int",
        "intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE); x[i]++;"
        "intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE)",
    ),
    Use(
        "cl_khr_subgroup_named_barrier",
        "int",
        "local NamedBarrier_t *all = named_barrier_init(1); x[i]++;"
        "work_group_named_barrier(all, CLK_LOCAL_MEM_FENCE)",
        "-cl-std=CL3.0",
    ),
    Use(
        "cl_intel_bfloat16_conversions",
        "ushort",
        "x[i] = intel_convert_bfloat16_as_ushort(2 * intel_convert_as_bfloat16_float(x[i]))",
    ),
    Use(
        "cl_intel_bfloat16_conversions",
        "ushort8",
        "x[i] = intel_convert_bfloat168_as_ushort8(2 * intel_convert_as_bfloat168_float8(x[i]))",
    ),
    _mad("i8_i8_matrix_mad_k32", "int8", "short8"),
    _mad("u8_u8_matrix_mad_k32", "uint2", "ushort2", "int2"),
    _mad("i4_i4_matrix_mad_k64", "int", "short", "int"),
    _mad("f16_f16_matrix_mad_k16", "int4", "short4", "float4"),
    _mad("bf16_bf16_matrix_mad_k16", "int8", "short8", "float8"),
    Use(
        "cl_intel_subgroup_split_matrix_multiply_accumulate",
        "float8",
        "x[i] = intel_sub_group_f16_f16_split_matrix_mad_k16((int4)i, (int8)1, x[i])",
    ),
    Use(
        "cl_intel_subgroup_split_matrix_multiply_accumulate",
        "int2",
        "x[i] = intel_sub_group_u8_i8_split_matrix_mad_k32((uint)i, (int8)1, x[i])",
    ),
    Use(
        "cl_intel_subgroup_matrix_multiply_accumulate_tf32",
        "float8",
        "x[i] = intel_sub_group_tf32_tf32_matrix_mad_k8(x[i].lo, x[i], x[i])",
    ),
    Use(
        "cl_intel_subgroup_matrix_multiply_accumulate_tf32",
        "float",
        "x[i] = intel_sub_group_tf32_tf32_matrix_mad_k8(x[i], (float8)1, x[i])",
    ),
    Use(
        "cl_intel_subgroup_2d_block_io",
        "ushort",
        f"""ushort rows[8]; uint packed[8];
        intel_sub_group_2d_block_prefetch_16b_8r16x1c({_TILE});
        intel_sub_group_2d_block_read_16b_8r16x1c({_TILE}, rows);
        intel_sub_group_2d_block_read_transform_16b_16r16x1c({_TILE}, packed); rows[0] += packed[1];
        intel_sub_group_2d_block_read_transpose_32b_16r8x1c({_TILE}, packed); rows[1] += packed[1];
        intel_sub_group_2d_block_write_16b_8r16x1c({_TILE}, rows)""",
    ),
    Use(
        "cl_intel_subgroup_extended_block_read",
        "ushort16",
        f"x[i] = intel_subgroup_block_read_u16_m8k16v2({_TILE})",
    ),
]

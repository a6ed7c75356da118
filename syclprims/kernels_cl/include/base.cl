// Types and macros that every kernel uses.
//
// INDEX_BITS      32 or 64: the width of extents, strides and positions
// GROUP_SIZE      work-items in a work-group
// SUB_GROUP_SIZE  if defined, the sub-group size to require
// FP64            defined only for float64 data, so that all else runs on devices without it
// NATIVE_HALF     defined if the device has cl_khr_fp16
// IN_PIECES       defined if the work is too long for one launch. This is then `p.piece_number` of
//                 `p.piece_count`, whose grids together make the whole

#ifdef FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
// For a CPU. Its vector gathers are slower than scalar loads, on some models by several times.
#define SCALAR_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
// For a CPU's group of one work-item, if no step of the loop depends on another.
#define VECTOR_LOOP _Pragma("clang loop vectorize(assume_safety) unroll(disable)")

// A barrier, even one that nothing waits at, makes a CPU keep a kernel's variables in memory.
#define SHARED_BARRIER(fences) do { if (GROUP_SIZE > 1) barrier(fences); } while (0)

#ifdef SUB_GROUP_SIZE
#define SUB_GROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(SUB_GROUP_SIZE)))
#else
#define SUB_GROUP_ATTRIBUTE
#endif
// A CPU's compiler would spend a third of its time on SIMD lanes that one work-item can't fill.
#if GROUP_SIZE == 1
#define LANES_ATTRIBUTE __attribute__((vec_type_hint(float4)))
#else
#define LANES_ATTRIBUTE
#endif
#define KERNEL                                                                         \
    kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) SUB_GROUP_ATTRIBUTE \
        LANES_ATTRIBUTE void

#if INDEX_BITS == 32
typedef int index_t;
typedef uint uindex_t;
#else
typedef long index_t;
typedef ulong uindex_t;
#endif

// Every scalar argument travels in a slot of 16 bytes. SCALAR reads a slot as `type`.
typedef struct {
    ulong bits[2];
} scalar_t;

#ifdef __cplusplus // with a user's snippets in C++, which defines no type within a cast
#define SCALAR(type, slot) ({ union { scalar_t raw; type value; } both_ = {slot}; both_.value; })
#else
#define SCALAR(type, slot) (((union { scalar_t raw; type value; }){slot}).value)
#endif

// Grid-stride loops. A launch has at most 2^31 - 1 work-items, and an array may need more.
#ifdef IN_PIECES
#define GROUPS_BEFORE(dimension) (p.piece_number * get_num_groups(dimension))
#define OVER_GRID(turn, count, place, size)                                       \
    ROLLED for (index_t turn = p.piece_number * (size) + (place); turn < (count); \
                turn = min(turn + p.piece_count * (long)(size), (long)(count)))
#else
#define GROUPS_BEFORE(dimension) 0
#define OVER_GRID(turn, count, place, size) \
    ROLLED for (index_t turn = place; turn < (count); turn += size)
#endif
#define FOR_EACH_ITEM(item, count) OVER_GRID(item, count, get_global_id(0), get_global_size(0))
#define FOR_EACH_GROUP(group, count) OVER_GRID(group, count, get_group_id(0), get_num_groups(0))

// On a CPU, a group's work-items are the lanes of one SIMD register. This runs `body` for each
// `step` from `first` to `end`, one step in each lane. All lanes take the same branches until the
// tail, so the main loop compiles to vector code without masks.
#define ACROSS_LANES(step, first, end, body)                              \
    do {                                                                  \
        index_t start_ = first;                                           \
        ROLLED for (; start_ + GROUP_SIZE <= end; start_ += GROUP_SIZE) { \
            const index_t step = start_ + get_local_id(0);                \
            body;                                                         \
        }                                                                 \
        const index_t step = start_ + get_local_id(0);                    \
        if (start_ < end && step < end) body;                             \
    } while (0)

// Adds `term` to `sum`. `excess` is how much too large rounding has made the sum.
#define KAHAN_ADD(type, sum, excess, term)                       \
    do {                                                         \
        const type wanted_ = (term) - excess, before_ = sum;     \
        sum = before_ + wanted_;                                 \
        const type error_ = (sum - before_) - wanted_;           \
        excess = fabs(error_) < INFINITY ? error_ : (type)0;     \
    } while (0)

// float16 is stored as ushort and computed as float.
#ifdef NATIVE_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
INLINE float from_half(ushort bits) { return as_half(bits); }
INLINE ushort to_half(float value) { return as_ushort((half)value); }
#else
INLINE float from_half(ushort bits) { return vload_half(0, (const half *)&bits); }
INLINE ushort to_half(float value)
{
    ushort bits;
    vstore_half(value, 0, (half *)&bits);
    return bits;
}
#endif

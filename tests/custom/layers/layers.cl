#ifdef WITH_LEAKY_RELU
#if !defined(INPUT0_FORMAT_BYXF) || !defined(OUTPUT0_FORMAT_YXFB)
#error "not the formats that the XML names"
#endif
__kernel void leaky_relu(__global INPUT0_TYPE *input, __global OUTPUT0_TYPE *output) {
    int x = get_global_id(0), y = get_global_id(1);
    int b = get_global_id(2) / OUTPUT0_DIMS[1], f = get_global_id(2) % OUTPUT0_DIMS[1];
    // Like many real kernels, it takes its input's format on trust.
    INPUT0_TYPE value = input[((b * INPUT0_DIMS[2] + y) * INPUT0_DIMS[3] + x) * INPUT0_DIMS[1] + f];
    output[AT(OUTPUT0, b, f, y, x)] = value < 0 ? value * SLOPE : value;
}
#endif

#ifdef WITH_CHANNEL_RANGE
// The least and the greatest of each biased channel, each times its gain.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void channel_range(__global float *high, __global float *low, __constant float *bias,
                            const __global float *input, __global float *biased) {
    int channel = get_global_id(0), area = INPUT0_DIMS[2] * INPUT0_DIMS[3];
    int b = channel / INPUT0_DIMS[1], f = channel % INPUT0_DIMS[1];
    if (b >= INPUT0_DIMS[0]) return;
    biased += channel * area;
    for (int i = 0; i < area; i++)
        biased[i] = input[AT(INPUT0, b, f, i / INPUT0_DIMS[3], i % INPUT0_DIMS[3])] + bias[f];
    float least = INFINITY, greatest = -INFINITY;
    for (int i = 0; i < area; i++) {
        least = fmin(least, biased[i]);
        greatest = fmax(greatest, biased[i]);
    }
    low[channel] = least * GAINS[0];
    high[channel] = greatest * GAINS[1];
}
#endif

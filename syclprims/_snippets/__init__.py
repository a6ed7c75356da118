"""ElementwiseKernel and ReductionKernel: a user's snippets as the functors of our kernels."""

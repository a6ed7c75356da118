"""ElementwiseKernel and ReductionKernel: a user's snippets as the hooks of the built-in kernels."""

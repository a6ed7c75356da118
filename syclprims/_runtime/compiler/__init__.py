"""OpenCL C to SPIR-V, with Intel's front end. It needs no device."""

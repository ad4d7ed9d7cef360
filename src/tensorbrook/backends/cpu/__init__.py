"""The CPU back end: kernels as LLVM IR with explicit vectors, run by a pool of native threads."""

"""From a graph to fused kernels and a memory plan. Nothing here knows a device; `pipeline` lists the passes."""

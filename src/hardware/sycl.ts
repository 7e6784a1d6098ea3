import { type GpuReport, gpuReport, vendorInName } from "./gpu-report.ts";
import { askTool, type ProbeContext } from "./probe.ts";

// [level_zero:gpu][level_zero:0] Intel(R) Level-Zero, Intel(R) Arc(TM) A770 Graphics 1.3 [1.3.29]
// [opencl:gpu:2] Intel(R) OpenCL Graphics, Intel(R) UHD Graphics 770 OpenCL 3.0 NEO  [24.39.3]
const GPU_LINE = /^\[(\w+):gpu\S* [^,\n]+, (.+?) +(?:OpenCL .*?|\d+\.[\d.]+ *)?\[([^\]]*)\]\s*$/gm;

export async function probeSycl(context: ProbeContext): Promise<GpuReport[]> {
  return (await askTool(context, { name: "sycl-ls" }, [], parseSyclLs)) ?? [];
}

function parseSyclLs(output: string): GpuReport[] {
  const listed = [...output.matchAll(GPU_LINE)].map(([, backend, name = "", driver = null]) => ({
    backend,
    gpu: gpuReport(vendorInName(name), { name, driver, runtime: "SYCL" }),
  }));
  // Each backend lists the same devices again; only the first to list a vendor is used.
  return listed
    .filter(({ backend, gpu }) => {
      return backend === listed.find((other) => other.gpu.vendor === gpu.vendor)?.backend;
    })
    .map(({ gpu }) => gpu);
}

"""BF16 activations with weights of 4 bits, against cuBLAS with weights in BF16."""

from families.gemm import MODELS
from suite.family import Family, Settings
from suite.profiler import Sweep

FORMATS = {
    "INT4": ["--B=s4", "--group_size=128", "--scale_type=bf16"],
    "MXFP4": ["--B=e2m1", "--group_size=32", "--scale_type=ue8m0"],
}


def families(settings: Settings) -> list[Family]:
    def family(form: str, name: str, heights: list[int]) -> Family:
        def sweep(*chosen: int) -> Sweep:
            shapes = settings.sample([(m, n, k) for m in chosen for n, k in MODELS["Llama 3 8B"]])
            flags = ["--operation=gemm", "--A=bf16", *FORMATS[form]]
            shrunk = list(dict.fromkeys(map(settings.shrink, shapes)))
            return Sweep(flags, shrunk, settings, "cuBLAS in BF16", form, counts_output=max(heights) <= 16)

        title = f"{form} weights, M={' and '.join(map(str, heights))}"
        warm_ups = [sweep(m).warm_up for m in heights]
        return Family(name, title, sweep(*heights).rows, warm_ups, [settings.profiler], case_heading="Weights, M×N×K")

    return [
        family("INT4", "int4-few", [1, 16]),
        family("INT4", "int4-128", [128]),
        family("INT4", "int4-4096", [4096]),
        family("MXFP4", "mxfp4-4096", [4096]),
    ]

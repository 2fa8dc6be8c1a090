"""Times torch.compile on the first two cases of quantization.cpp, by the same method. Needs PyTorch and a GPU."""

import statistics
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found, unused-ignore]

ROWS, COLUMNS, BLOCK = 16384, 7168, 128
ROUNDS, LAUNCHES, PAUSE_SECONDS = 9, 17, 0.015  # The launches take about 2 ms.


def convert(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return (x.to(torch.float8_e4m3fn),)


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    blocks = x.view(ROWS, COLUMNS // BLOCK, BLOCK).float()
    scales = blocks.abs().amax(dim=-1, keepdim=True).clamp(min=1e-4) / 448
    return (blocks / scales).to(torch.float8_e4m3fn).view(ROWS, COLUMNS), scales.squeeze(-1)


def median_seconds(launch: Callable[[], object]) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAUNCHES):
            launch()
    samples: list[float] = []
    for _ in range(ROUNDS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        time.sleep(PAUSE_SECONDS)
        graph.replay()  # Untimed, so that the launch latency of the next one is hidden.
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 1e3 / LAUNCHES)
    return statistics.median(samples)


def measure(name: str, function: Callable[[torch.Tensor], tuple[torch.Tensor, ...]], x: torch.Tensor) -> None:
    compiled = torch.compile(function, dynamic=False)
    moved = x.nbytes + sum(output.nbytes for output in compiled(x))
    torch.cuda.synchronize()
    seconds = median_seconds(lambda: compiled(x))
    print(f"{name:<32} {seconds * 1e6:7.1f} us  {moved / seconds / 1e12:.2f} TB/s")


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, {ROWS} x {COLUMNS} bf16, torch.compile {torch.__version__}")
    x = torch.randn(ROWS, COLUMNS, dtype=torch.bfloat16, device="cuda")
    measure("convert to e4m3", convert, x)
    measure("e4m3 1x128", quantize, x)


if __name__ == "__main__":
    main()

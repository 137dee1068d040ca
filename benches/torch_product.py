"""Print the best rate, in operations a second, of PyTorch's matrix products on the CPU.

Usage: torch_product.py bf16|i8 THREADS. The best size, library and run counts, which favours PyTorch.
"""

import sys
import time
from collections.abc import Callable

import torch


def random_matrix(order: int) -> torch.Tensor:
    return torch.randint(-2, 3, (order, order)).float()


def bf16_product(order: int) -> Callable[[], object]:
    left = random_matrix(order).bfloat16()
    right = random_matrix(order).bfloat16()
    return lambda: torch.mm(left, right)


def i8_product(order: int, library: str) -> Callable[[], object]:
    """Uses a quantised layer, because torch._int_mm is a plain loop on a CPU without VNNI."""
    torch.backends.quantized.engine = library
    left = torch.quantize_per_tensor(random_matrix(order), 1.0, 2, torch.quint8)
    right = torch.quantize_per_tensor(random_matrix(order), 1.0, 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(right, None)
    return lambda: torch.ops.quantized.linear(left, packed, 1.0, 0)


def best_rate(multiply: Callable[[], object], order: int) -> float:
    best = 0.0
    end = time.perf_counter() + 0.3
    while (start := time.perf_counter()) < end:
        multiply()
        best = max(best, 2 * order**3 / (time.perf_counter() - start))
    return best


def main() -> None:
    number, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    libraries = {"onednn", "fbgemm"} & set(torch.backends.quantized.supported_engines)
    rates = []
    for order in (512, 1024, 2048):
        if number == "bf16":
            rates.append(best_rate(bf16_product(order), order))
            continue
        for library in libraries:
            rates.append(best_rate(i8_product(order, library), order))
    print(max(rates))


if __name__ == "__main__":
    main()

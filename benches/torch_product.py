"""Print the best rate, in operations a second, of PyTorch's matrix products on the CPU.

Usage: torch_product.py bf16|i8 THREADS. The best of several sizes and runs counts, which favours it.
"""

import sys
import time
from collections.abc import Callable

import torch


def product(number: str, order: int) -> Callable[[], object]:
    left = torch.randint(-2, 3, (order, order))
    right = torch.randint(-2, 3, (order, order))
    if number == "i8":
        left, right = left.to(torch.int8), right.to(torch.int8)
        return lambda: torch._int_mm(left, right)
    left, right = left.to(torch.bfloat16), right.to(torch.bfloat16)
    return lambda: torch.mm(left, right)


def main() -> None:
    number, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    best = 0.0
    for order in (512, 1024, 2048):
        multiply = product(number, order)
        end = time.perf_counter() + 0.5
        while (start := time.perf_counter()) < end:
            multiply()
            best = max(best, 2 * order**3 / (time.perf_counter() - start))
    print(best)


if __name__ == "__main__":
    main()

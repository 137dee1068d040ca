#!/usr/bin/env python3
"""Compare `devtool fit --train` and `--lora` with one step of PyTorch on the CPU: training.py DEVTOOL

The activations are the most that the step allocates, less the gradients that it has made by then.
"""

import itertools
import tempfile
import warnings

import peft
import torch
import transformers
from common import fit
from torch.profiler import ProfilerActivity, profile

TOKENS, RANK, TOLERANCE = 256, 8, 0.15
SIDES = {"hidden_size": 128, "intermediate_size": 448, "num_attention_heads": 4, "num_key_value_heads": 2}
VISION_SIDES = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 4}

# In the first the layers take most of the memory, and in the next two the logits do.
MODELS = [
    ("llama", torch.bfloat16, {"num_hidden_layers": 6, "vocab_size": 512}),
    ("qwen2", torch.float32, {"num_hidden_layers": 3, "vocab_size": 2048}),
    ("qwen3", torch.bfloat16, {"num_hidden_layers": 4, "vocab_size": 4096, "head_dim": 64}),
    ("vit", torch.bfloat16, {"num_hidden_layers": 6}),
    ("dinov2", torch.float32, {"num_hidden_layers": 4, "image_size": 112}),
]


def peak_bytes(model):
    if hasattr(model.config, "image_size"):
        side = model.config.image_size
        inputs = {"pixel_values": torch.rand(2, 3, side, side, dtype=model.dtype), "labels": torch.tensor([0, 1])}
    else:
        tokens = torch.randint(0, 512, (2, TOKENS))
        inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    # Gradients that are there already are added to in place.
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        output = model(**inputs)
        output.loss.backward()
    events = sorted(run.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


def ratio(directory, kind, dtype, more, has_lora, checkpoints):
    takes_text = "vocab_size" in more
    sides = SIDES if takes_text else VISION_SIDES
    task = transformers.AutoModelForCausalLM if takes_text else transformers.AutoModelForImageClassification
    model = task.from_config(transformers.AutoConfig.for_model(kind, **sides, **more), dtype=dtype).train()
    model.save_pretrained(directory)
    if checkpoints:
        model.gradient_checkpointing_enable()
    if has_lora:
        model = peft.get_peft_model(model, peft.LoraConfig(r=RANK, target_modules="all-linear", exclude_modules="classifier"))
    flags = (["--lora", RANK] if has_lora else ["--train"]) + ["--checkpointing"] * checkpoints
    flags += ["--context", TOKENS] * takes_text
    ours = fit(directory, "--batch", 2, *flags)
    assert ours["gradients_bytes"] == sum(parameter.nbytes for parameter in model.parameters() if parameter.requires_grad)
    return ours["activations_bytes"] / peak_bytes(model)


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    # oneDNN's scratch buffers are no activations, and their size depends on the CPU.
    torch.backends.mkldnn.enabled = False
    ratios = {}
    for model, has_lora, checkpoints in itertools.product(MODELS, [False, True], [False, True]):
        with tempfile.TemporaryDirectory() as directory:
            ratios[model[0], has_lora, checkpoints] = ratio(directory, *model, has_lora, checkpoints)
    assert all(abs(one - 1) < TOLERANCE for one in ratios.values()), ratios
    print(f"activations are {min(ratios.values()):.2f} to {max(ratios.values()):.2f} times PyTorch's")


main()

#!/usr/bin/env python3
"""Compare `devtool fit` with Transformers: transformers_check.py DEVTOOL [all | MODEL_TYPE...]

Each model type is built small and run on the CPU. Its cache must hold the bytes that devtool gives,
its parameters must be within 5% of devtool's count, and a config that names only the type must give
the answer of one with every default written out.
"""

import copy
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import transformers
from common import fit
from transformers.models.auto import modeling_auto

QUICK = """llama gpt2 falcon mistral qwen3_moe gemma3_text gemma4_text llama4_text gpt_oss deepseek_v32
    deepseek_v4 qwen3_5_text qwen3_vl_text nemotron_h kimi_linear lfm2 minimax_m2 glm4_moe t5 whisper"""
TOKENS = 46

SMALLER = {
    r"(num_hidden_|n_|num_|decoder_|encoder_|num_decoder_)layers?": 11,
    r"(num_(attention_)?|n_|(de|en)coder_attention_|attention_|swa_num_attention_)heads?": 4,
    r"(swa_)?num_key_value_heads|num_attention_groups": 2,
    r".*intermediate_size(_mlp)?|.*ffn_(dim|hidden_size)|d_?ff|n_inner|share_expert_dim": 160,
    r"(moe_)?num_(local_)?experts|n_routed_experts": 8,
    r"num_experts_per_tok(en)?|moe_(top_?)?k": 2,
    r"n_group|topk_group|num_expert_group|first_k_dense_replace|zero_expert_num": 1,
    r"num_kv_shared_layers|(linear_num(_key)?_heads)|n_groups|index(er)?_n_heads": 2,
    r"linear_num_value_heads|mamba_n(um)?_heads": 4,
    r"(unpadded_|org_)?vocab_size(_per_layer_input)?": 512,
    r"sliding_window(_size)?|attention_chunk_size|(mamba_)?chunk_size": 16,
    r"mamba_d_state|(ssm_)?state_size": 24,
    r"ngram_vocab_size_base": 64,
}
WIDTHS = "hidden_size n_embd d_model embed_dim word_embed_proj_dim embedding_size"

# What some types need, beyond that, to run at all or to use all their kinds of layers.
LATENT = {"num_key_value_heads": 4}
SETTINGS = {
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8}, "ffn_config": {"ffn_hidden_size": 160}},
    "gemma3n_text": {"intermediate_size": 160},
    "kimi_linear": {"linear_num_heads": 2},
    "bamba": {"attn_layer_indices": [1, 5], "mamba_d_head": "auto"},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 5 + ["mamba"], "mamba_d_head": "auto"},
    "falcon_h1": {"mamba_d_head": "auto"},
    "mamba2": {"hidden_size": 128},
    "lfm2": {"full_attn_idxs": [2, 5]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 5 + ["conv"]},
    "qwen2": {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 4},
    "gemma4_text": {"attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "nemotron_h": {"hybrid_override_pattern": "M-M*EM"},
    "nemotron": {"num_key_value_heads": 2},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "dots1": {"n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "hunyuan_v1_dense": {"head_dim": 64},
    "hunyuan_v1_moe": {"head_dim": 64},
    "ministral": {"head_dim": 64},
    "minimax_m3_vl_text": {"layer_types": ["full_attention"] * 3 + ["indexed_attention"] * 8},
    "gpt_neo": {"attention_types": [[["global", "local"], 5], [["global"], 1]]},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 5 + ["mamba"]},
    "step3p5": {"sliding_window": 16},
    "xmod": {"default_language": "en_XX"},
    "glm4v_text": {"partial_rotary_factor": 0.5},
    "glm4v_moe_text": {"head_dim": 128},
    "qwen3_omni_moe_text": {"head_dim": 128},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense"] + ["sparse"] * 10, "num_experts_per_tok": 2},
}


# Text models, alone or within a model that also sees.
ALL = [*modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES, "t5", "mt5"]


def small_config(kind, usual):
    cls, written = type(usual), json.loads(usual.to_json_string(use_diff=False))
    given = {key: 0 for key in written if re.search(r"(pad|bos|eos|start|sep)_token_id", key) and written[key] is not None}
    for key, value in written.items():
        for pattern, smaller in SMALLER.items():
            if type(value) is int and value > 0 and re.fullmatch(pattern, key) and key in cls.__dataclass_fields__:
                given[key] = smaller
    # Heads keep their width, on which the rotary settings depend.
    heads = getattr(usual, "num_attention_heads", None)
    width = 4 * (usual.hidden_size // heads // 8 * 8) if heads else 256
    given |= {key: width for key in WIDTHS.split() if key in written}
    if "kv_lora_rank" in written and "num_key_value_heads" in written:
        given |= LATENT
    if "is_decoder" in written and not usual.is_encoder_decoder:
        given["is_decoder"] = True
    given |= SETTINGS.get(kind, {})
    return cls(**given), given


def build(config):
    if config.model_type == "whisper":
        return transformers.AutoModelForSpeechSeq2Seq.from_config(config, dtype=torch.bfloat16)
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16)
    if type(config) in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    module = __import__(type(config).__module__.replace("configuration", "modeling"), fromlist=["*"])
    classes = [value for name, value in vars(module).items() if re.search("(?<!PreTrained)Model$", name)]
    found = next(cls for cls in classes if getattr(cls, "config_class", None) is type(config))
    model = found._from_config(config, dtype=torch.bfloat16)
    if not getattr(config, "tie_word_embeddings", False):
        model.lm_head = torch.nn.Linear(config.hidden_size, config.vocab_size, bias=False)
    return model


def tensors(value, seen):
    if id(value) in seen or isinstance(value, (type, transformers.PreTrainedConfig)):
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple, dict)) or hasattr(value, "__dict__"):
        inside = value if isinstance(value, (list, tuple, dict)) else vars(value)
        for one in inside.values() if isinstance(inside, dict) else inside:
            yield from tensors(one, seen)


def cached_bytes(model):
    """After a prompt. A sliding layer then lacks one token of its window: the next one."""
    tokens = torch.ones(1, TOKENS, dtype=torch.long)
    inputs = {"input_ids": tokens}
    if model.config.model_type == "whisper":
        inputs = {"input_features": torch.zeros(1, model.config.num_mel_bins, 3000, dtype=torch.bfloat16)}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens
    with torch.no_grad():
        output = model.eval()(use_cache=True, **inputs)
    cache = [value for name, value in output.items() if re.search("cache|past|mems|^state$", name)]
    held = sum(tensor.nbytes for tensor in tensors(cache, set()) if tensor.is_floating_point() and tensor.dim() > 0)
    for layer in getattr(cache[0], "layers", []) if cache else []:
        if getattr(layer, "is_sliding", False) and layer.keys is not None and layer.keys.shape[-2] < TOKENS:
            held += layer.keys[:, :, 0].nbytes + layer.values[:, :, 0].nbytes
    return held


def answer(directory, config, *arguments):
    """For a config beside some weights, and for one alone."""
    text = json.dumps(config) if isinstance(config, dict) else config.to_json_string(use_diff=False)
    for name in ("with", "alone"):
        (directory / name / "config.json").write_text(text)
    alone = fit(directory / "alone", "--dtype", "bf16")
    return fit(directory / "with/model.safetensors", *arguments)["kv_cache_bytes"], alone and alone["parameters"]


def count_faults(what, ours, model):
    theirs = sum(parameter.numel() for parameter in model.parameters())
    return [f"{what} has {theirs} parameters, not {ours}"] if ours and abs(ours / theirs - 1) > 0.05 else []


def check(kind, usual, directory):
    """What became of the cache, and what is wrong."""
    faults, is_counted = [], False
    written, sparse = (answer(directory, config, "--context", 100_000) for config in (usual, {"model_type": kind}))
    if sparse[0] not in (None, written[0]) or sparse[1] and written[1] and abs(sparse[1] / written[1] - 1) > 0.03:
        faults.append(f"the defaults give {sparse}, and written out {written}")
    try:
        with torch.device("meta"):
            faults += count_faults("the default", written[1], build(copy.deepcopy(usual)))
        is_counted = True
    except (TypeError, ValueError, KeyError, AttributeError, AssertionError, StopIteration):
        pass  # Some types' defaults make no model.
    try:
        config, given = small_config(kind, usual)
        with torch.device("meta"):
            assert sum(parameter.numel() for parameter in build(copy.deepcopy(config)).parameters()) < 9e8, "too large"
        model = build(copy.deepcopy(config))
        held = cached_bytes(model)
    except Exception as cause:
        print(f"{kind} does not run small: {str(cause)[:100]!r}")
        return "not run", faults
    if not held:
        return "without a cache", faults
    ours, parameters = answer(directory, config, "--context", TOKENS)
    # As older versions saved it, without the lists that follow from the rest.
    by_rule, _ = answer(directory, given | {"model_type": kind}, "--context", TOKENS)
    faults += [f"its cache holds {held} bytes, not {one}" for one in {ours, by_rule} - {None, held}]
    # Parts that do not shrink, such as indices and routers, weigh too much in a small model.
    faults += [] if is_counted else count_faults("the small model", parameters, model)
    return "right" if ours == held else "unknown", faults


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)
    asked = sys.argv[2:] or QUICK.split()
    outcomes, faults = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        for name in ("with", "alone"):
            (directory / name).mkdir()
        (directory / "with/model.safetensors").symlink_to(Path(__file__).resolve().parents[1] / "fixtures/tiny.safetensors")
        for name in ALL if asked == ["all"] else asked:
            try:
                whole = transformers.AutoConfig.for_model(name)
                usual = type(whole if whole.is_encoder_decoder and not whole.sub_configs else whole.get_text_config(decoder=True))()
            except Exception:
                assert asked == ["all"], name
                continue
            if usual.model_type not in outcomes:
                outcomes[usual.model_type], found = check(usual.model_type, usual, directory)
                faults += [f"{usual.model_type}: {fault}" for fault in found]
    kinds = {outcome: [kind for kind in outcomes if outcomes[kind] == outcome] for outcome in outcomes.values()}
    for outcome, names in kinds.items():
        print(f"{len(names)} {outcome}", *names if outcome != "right" else [])
    assert not faults, "\n" + "\n".join(faults)
    right = len(kinds.get("right", []))
    assert right >= (0.9 * (right + len(kinds.get("unknown", []))) if asked == ["all"] else len(outcomes))


main()

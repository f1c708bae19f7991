"""Downloads a SmolLM2 model and writes it as Q8_0 GGUF, since llama.cpp's conda package ships no converter."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (Teaches numpy the bfloat16 that the weights are stored in.)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name on Hugging Face")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    # The output appears only once it is whole, so that make never takes half a file for a finished one.
    with TemporaryDirectory(dir=arguments.output.parent) as scratch:
        source = Path(snapshot_download(arguments.model, allow_patterns=FILES, local_dir=scratch))
        convert(source, source / "model.gguf")
        (source / "model.gguf").replace(arguments.output)


def convert(source: Path, output: Path) -> None:
    config = read_json(source / "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, config, read_json(source / "tokenizer.json"))
    writer.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])
    add_weights(writer, config, load_file(source / "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def head_size(config: dict[str, Any]) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    settings = {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }
    for key, add in settings.items():
        add(config[key])
    writer.add_rope_dimension_count(head_size(config))


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    spellings = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(spellings)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([spellings[number] for number in range(len(spellings))])
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The chat template writes its own.


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    gguf_names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in tensors.items():
        layer = name.removesuffix(".weight")
        weights = stored.astype(np.float32)
        if layer.endswith(("q_proj", "k_proj")):
            weights = weights[rotary_order(len(weights), head_size(config))]
        kind = QUANTIZATION if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{gguf_names[layer]}.weight", gguf.quantize(weights, kind), raw_dtype=kind)


def rotary_order(rows: int, size: int) -> list[int]:
    """Hugging Face rotates each row of a head with the one half a head away; llama.cpp rotates neighbours."""
    half = size // 2
    return [head + row + partner for head in range(0, rows, size) for row in range(half) for partner in (0, half)]


if __name__ == "__main__":
    main()

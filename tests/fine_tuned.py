"""Tiny classifiers and decoders, and what transformers makes of them."""

import json
import shutil

import numpy as np
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

from helpers import GOLDEN
from readvec.models.source import weight_files
from readvec.models.tensor_files import load_tensors

EXACT = {"precision": "fp32", "output_dtype": "float32", "device": "cpu"}
DECODER_SIZE = {
    "vocab_size": 4096,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 300,
    "pad_token_id": 3,
    "initializer_range": 0.2,
}


def tensors_of(folder):
    return {
        name: own.contiguous().clone()
        for file in weight_files(folder)
        for name, own in load_tensors(file).items()
    }


def configure(folder, file="config.json", **settings):
    path = folder / file
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def with_tensors(source, target, tensors):
    """A copy of a checkpoint with these tensors added or replaced."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.safetensors", "*.bin*"))
    save_file(tensors_of(source) | tensors, target / "model.safetensors", {"format": "pt"})
    return target


def with_head(source, target, labels=("virus", "other"), **config):
    """A classifier from the checkpoint of an encoder."""
    width, rng = (
        json.loads((source / "config.json").read_text())["hidden_size"],
        torch.Generator().manual_seed(0),
    )
    is_esm = (source / "vocab.txt").exists()
    dense, out = (
        ("classifier.dense", "classifier.out_proj") if is_esm else ("bert.pooler.dense", "classifier")
    )
    tensors = {}
    for name, rows, gain in ((dense, width, 1), (out, len(labels), 3)):
        tensors[f"{name}.weight"] = gain * torch.randn(rows, width, generator=rng) / width**0.5
        tensors[f"{name}.bias"] = torch.randn(rows, generator=rng) / 10
    configure(with_tensors(source, target, tensors), id2label=dict(enumerate(labels)), **config)
    return target


def save_decoder(folder, kind="Llama", task="CausalLM", template="[CLS] $A [SEP]", **config):
    """Returns the model as transformers runs it, and the function from a read to its ids."""
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}For{task}")(
        getattr(transformers, f"{kind}Config")(**DECODER_SIZE | config)
    )
    for tensor in model.parameters():
        if tensor.ndim == 1:  # transformers starts them at 1 or 0, which would hide a missing one
            tensor.data += torch.randn(len(tensor)) / 5
    model.save_pretrained(folder)
    backend = tokenizers.Tokenizer.from_file(str(GOLDEN / "dnabert-2/model/tokenizer.json"))
    specials = [("[CLS]", 1), ("[SEP]", 2)]
    backend.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=specials)
    backend.no_truncation()
    backend.no_padding()
    backend.save(str(folder / "tokenizer.json"))
    return model.eval(), lambda read: backend.encode(read).ids


@torch.no_grad()
def states_of(model, all_ids, layer=-1):
    outputs = (model(torch.tensor([ids]), output_hidden_states=True) for ids in all_ids)
    return [output.hidden_states[layer][0].float().numpy() for output in outputs]


@torch.no_grad()
def logits_of(model, all_ids):
    inputs = (torch.tensor([ids]) for ids in all_ids)
    return torch.cat([model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits for ids in inputs])


def ids_by(embedder, reads):
    """The tokenizers have tests of their own."""
    plans = (embedder.plan_for([read]) for read in reads)
    return [plan.ids.astype(np.int64).tolist() for plan in plans]

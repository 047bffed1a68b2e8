"""The peers' side of encoders.py: answers each line of inputs with a line of outputs.

An output is P(entailment), or an embedding's first number, so that the engines can be seen to agree.
Each engine imports only what it needs, because start-up and memory are measured too.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

Scorer = Callable[[list[list[str]], int], list[float]]


def entailment_index(config) -> int:
    return next(index for index, label in config.id2label.items() if label.lower() == "entailment")


def pytorch(role: str, name: str, threads: int) -> Scorer:
    import torch
    from sentence_transformers import CrossEncoder, SentenceTransformer

    torch.set_num_threads(threads)
    if role == "embedder":
        embedder = SentenceTransformer(name)
        return lambda inputs, batch: embedder.encode([text for (text,) in inputs], batch_size=batch)[:, 0].tolist()
    model = CrossEncoder(name, max_length=512, model_kwargs={"dtype": torch.float32})
    column = entailment_index(model.config)
    return lambda inputs, batch: model.predict(inputs, batch_size=batch, apply_softmax=True)[:, column].tolist()


def export(role: str, name: str, folder: Path) -> None:
    """Writes the model, with its softmax or pooling, as ONNX, and its tokenizer beside it."""
    import torch
    from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

    kind = AutoModel if role == "embedder" else AutoModelForSequenceClassification
    model = kind.from_pretrained(name, dtype=torch.float32, attn_implementation="eager").eval()

    class Whole(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            output = self.model(input_ids=ids, attention_mask=mask)[0]
            if role == "embedder":
                return torch.nn.functional.normalize((output * mask[..., None]).sum(1))[:, 0]
            return output.softmax(-1)[:, entailment_index(model.config)]

    tokenizer = AutoTokenizer.from_pretrained(name)
    example = tokenizer(["One example.", "And a somewhat longer one."], padding=True, return_tensors="pt")
    folder.mkdir(parents=True, exist_ok=True)
    axes = {argument: {0: "batch", 1: "tokens"} for argument in ("ids", "mask")}
    arguments = (example.input_ids, example.attention_mask)
    path = folder / "model.onnx"
    torch.onnx.export(Whole().eval(), arguments, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def onnx(role: str, folder: str, threads: int) -> Scorer:
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.enable_truncation(256 if role == "embedder" else 512)
    tokenizer.no_padding()

    def score(inputs: list[list[str]], batch: int) -> list[float]:
        texts = [texts[0] if role == "embedder" else tuple(texts) for texts in inputs]
        sequences = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        # Sorted by length, so that batches hold little padding.
        order = np.argsort([len(ids) for ids in sequences])
        outputs = np.zeros(len(inputs))
        for start in range(0, len(order), batch):
            chosen = order[start : start + batch]
            ids, mask = np.zeros((2, len(chosen), len(sequences[chosen[-1]])), np.int64)
            for row, index in enumerate(chosen):
                length = len(sequences[index])
                ids[row, :length], mask[row, :length] = sequences[index], 1
            outputs[chosen] = session.run(None, {"ids": ids, "mask": mask})[0]
        return outputs.tolist()

    return score


if __name__ == "__main__":
    engine, role, name, last = sys.argv[1:]
    if engine == "export":
        export(role, name, Path(last))
    else:
        scorer = {"pytorch": pytorch, "onnx": onnx}[engine](role, name, int(last))
        for request in map(json.loads, sys.stdin):
            print(json.dumps(scorer(request["inputs"], request["batch"])), flush=True)

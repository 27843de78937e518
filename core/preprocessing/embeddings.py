"""Sentence embeddings, from the `embeddings` extra."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from core.arrays import Floats
from core.errors import InvalidError, UnavailableError
from core.kernels.encoding import to_unit_length
from core.kernels.pool import run_each
from core.plain import Plain
from core.preprocessing.options import EmbeddingModel

_REPOSITORIES = {"all-MiniLM-L6-v2": ("Xenova/all-MiniLM-L6-v2", 384)}
_MOST_TOKENS = 256
_BATCH = 32


class Embedding(Plain):
    kind: Literal["embedding"] = "embedding"
    model: EmbeddingModel

    @property
    def width(self) -> int:
        return _REPOSITORIES[self.model][1]

    def vectors(self, texts: Sequence[str]) -> Floats:
        """(texts, width): the mean of each text's token vectors, at unit length."""
        tokenizer, session = _load(_REPOSITORIES[self.model][0])
        tokens = [tokenizer.encode(text).ids for text in texts]
        # Texts of one length need no padding, so a text's vector does not depend on its batch.
        by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens):
            by_length.setdefault(len(ids), []).append(row)
        batches = [
            rows[at : at + _BATCH]
            for rows in by_length.values()
            for at in range(0, len(rows), _BATCH)
        ]
        vectors = np.empty((len(texts), self.width))

        def embed(rows: list[int]) -> None:
            ids = np.array([tokens[row] for row in rows], np.int64)
            feed = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": 0 * ids,
            }
            vectors[rows] = session.run(None, feed)[0].mean(axis=1)

        run_each(embed, batches, np.inf)
        to_unit_length(vectors)
        return vectors


@cache
def _load(repository: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer, Truncation
    except ImportError:
        detail = "Embeddings need the `embeddings` extra, which this server lacks."
        remedy = 'Install it with `pip install ".[embeddings]"`, or use the default TF-IDF.'
        raise InvalidError("missing_extra", f"{detail} {remedy}") from None
    try:
        vocabulary, weights = (
            hf_hub_download(repository, name) for name in ("tokenizer.json", "onnx/model.onnx")
        )
    except OSError as error:
        detail = (
            f"The model {repository} could not be fetched from huggingface.co: "
            f"{type(error).__name__}."
        )
        remedy = "Try again, or copy it into the folder that `HF_HOME` names."
        raise UnavailableError("embedding_unavailable", f"{detail} {remedy}") from None
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.truncation, tokenizer.padding = Truncation(_MOST_TOKENS), None
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(
        weights, settings, ["CPUExecutionProvider"]
    )

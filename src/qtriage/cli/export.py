from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import ModelArgument
from qtriage.cli.startup import needing
from qtriage.cli.terminal import show


def export(
    model: ModelArgument,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
) -> None:
    """Write a DQN, sharded or not, as one ONNX graph: encoding, network and operating point.

    It is written only if onnxruntime gives the scores that `predict` gives.

    Example: `qtriage export model --onnx model.onnx`
    """
    from qtriage.files import refuse_overwriting, writing
    from qtriage.models.file import model_file, read_model

    with needing("onnx"):
        from qtriage.export.checking import checked_export

    refuse_overwriting(onnx, [model_file(model)])
    exported = checked_export(read_model(model))
    with writing(onnx) as file:
        file.write(exported.data)
    show(
        f"Wrote {onnx}. On {exported.rows:,} made-up rows, onnxruntime gave the same verdicts, "
        f"and probabilities within {exported.difference:.1e}."
    )

from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import ModelArgument
from qtriage.cli.specification import OverrideOptions
from qtriage.cli.startup import needing
from qtriage.cli.terminal import show


def export(
    model: ModelArgument,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    override: OverrideOptions,
) -> None:
    """Write a model as one ONNX graph: encoding, networks, trees and operating point.

    It is written only if onnxruntime gives the scores that `predict` gives.

    Example: `qtriage export model --onnx model.onnx`
    """
    from qtriage.files import refuse_overwriting, writing
    from qtriage.models.file import model_file, read_model

    with needing("onnx"):
        from qtriage.export.checking import checked_export

    refuse_overwriting(onnx, [model_file(model)])
    exported = checked_export(override.checked(read_model(model)))
    with writing(onnx) as file:
        file.write(exported.data)
    show(
        f"Wrote {onnx}. On {exported.rows:,} made-up rows, onnxruntime gave the same verdicts, "
        f"and probabilities within {exported.difference:.1e}."
    )

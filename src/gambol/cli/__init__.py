"""The `gambol` command: a thin shell over the API. Heavy imports wait until a command runs."""

import io
import sys

import typer

from gambol.cli import motion, research
from gambol.errors import GambolError

_EXTRA_OF_MODULE = {
    **dict.fromkeys(
        ("torch", "accelerate", "onnx", "transformers", "joblib", "tensorboard", "scipy"), "train"
    ),
    **dict.fromkeys(("fastapi", "uvicorn", "motionmcp", "pydantic", "starlette"), "studio"),
    **dict.fromkeys(("av", "PIL"), "video"),
}

app = typer.Typer(
    help="Turn a sentence into character animation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(motion.app)
app.add_typer(research.app)


def main() -> None:
    # A file name that the console cannot show is no error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="gambol")
    except GambolError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory"
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if not extra:
            raise
        message = f"this needs {error.name}; install gambol with its [{extra}] extra"
    sys.exit("error: " + " ".join(message.split()))
